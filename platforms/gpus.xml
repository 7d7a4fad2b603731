<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Hosts that offer different things, for tasks with requirements. -->
<platform version="4.1">
  <zone id="site" routing="Floyd">
    <prop id="reference_speed" value="2Gf"/>
    <cluster id="head" prefix="head-" suffix="" radical="0" speed="2Gf" core="4"
             bw="1.25GBps" lat="10us" router_id="head-router">
      <prop id="role" value="master"/>
    </cluster>
    <cluster id="cpu" prefix="cpu-" suffix="" radical="0-4" speed="3Gf" core="16"
             bw="1.25GBps" lat="10us" router_id="cpu-router">
      <prop id="architecture" value="x86_64"/>
      <prop id="os" value="linux"/>
      <prop id="memory" value="64GB"/>
      <prop id="queues" value="batch,debug"/>
    </cluster>
    <cluster id="gpu" prefix="gpu-" suffix="" radical="0-1" speed="2.5Gf" core="8"
             bw="1.25GBps" lat="10us" router_id="gpu-router">
      <prop id="architecture" value="x86_64"/>
      <prop id="os" value="linux"/>
      <prop id="memory" value="128GB"/>
      <prop id="gpus" value="2"/>
      <prop id="gpu_memory" value="16GB"/>
      <prop id="software" value="cuda,paraver"/>
    </cluster>
    <cluster id="arm" prefix="arm-" suffix="" radical="0-3" speed="2Gf" core="32"
             bw="1.25GBps" lat="10us" router_id="arm-router">
      <prop id="architecture" value="arm"/>
      <prop id="os" value="linux"/>
      <prop id="memory" value="32GB"/>
      <prop id="queues" value="batch"/>
    </cluster>
    <cluster id="fpga" prefix="fpga-" suffix="" radical="0" speed="2Gf" core="4"
             bw="1.25GBps" lat="10us" router_id="fpga-router">
      <prop id="architecture" value="x86_64"/>
      <prop id="os" value="linux"/>
      <prop id="memory" value="16GB"/>
      <prop id="fpgas" value="1"/>
    </cluster>
    <link id="cpu-uplink" bandwidth="1.25GBps" latency="50us"/>
    <link id="gpu-uplink" bandwidth="1.25GBps" latency="50us"/>
    <link id="arm-uplink" bandwidth="1.25GBps" latency="50us"/>
    <link id="fpga-uplink" bandwidth="1.25GBps" latency="50us"/>
    <zoneRoute src="cpu" dst="head" gw_src="cpu-router" gw_dst="head-router">
      <link_ctn id="cpu-uplink"/>
    </zoneRoute>
    <zoneRoute src="gpu" dst="head" gw_src="gpu-router" gw_dst="head-router">
      <link_ctn id="gpu-uplink"/>
    </zoneRoute>
    <zoneRoute src="arm" dst="head" gw_src="arm-router" gw_dst="head-router">
      <link_ctn id="arm-uplink"/>
    </zoneRoute>
    <zoneRoute src="fpga" dst="head" gw_src="fpga-router" gw_dst="head-router">
      <link_ctn id="fpga-uplink"/>
    </zoneRoute>
  </zone>
</platform>
