<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 2 rooms of 4 racks of 8 hosts. An uplink is no wider than one host's link. -->
<platform version="4.1">
  <zone id="site" routing="Floyd">
    <prop id="reference_speed" value="1Gf"/>
    <zone id="site-core" routing="Full"><router id="site-router"/></zone>
    <zone id="site-0" routing="Floyd">
      <zone id="site-0-core" routing="Full"><router id="site-0-router"/></zone>
      <cluster id="site-0-0" prefix="node-" suffix="" radical="0-7" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-0-0-router"/>
      <cluster id="site-0-1" prefix="node-" suffix="" radical="8-15" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-0-1-router"/>
      <cluster id="site-0-2" prefix="node-" suffix="" radical="16-23" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-0-2-router"/>
      <cluster id="site-0-3" prefix="node-" suffix="" radical="24-31" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-0-3-router"/>
      <link id="site-0-0-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <link id="site-0-1-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <link id="site-0-2-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <link id="site-0-3-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <zoneRoute src="site-0-0" dst="site-0-core" gw_src="site-0-0-router" gw_dst="site-0-router"><link_ctn id="site-0-0-uplink" direction="UP"/></zoneRoute>
      <zoneRoute src="site-0-1" dst="site-0-core" gw_src="site-0-1-router" gw_dst="site-0-router"><link_ctn id="site-0-1-uplink" direction="UP"/></zoneRoute>
      <zoneRoute src="site-0-2" dst="site-0-core" gw_src="site-0-2-router" gw_dst="site-0-router"><link_ctn id="site-0-2-uplink" direction="UP"/></zoneRoute>
      <zoneRoute src="site-0-3" dst="site-0-core" gw_src="site-0-3-router" gw_dst="site-0-router"><link_ctn id="site-0-3-uplink" direction="UP"/></zoneRoute>
    </zone>
    <zone id="site-1" routing="Floyd">
      <zone id="site-1-core" routing="Full"><router id="site-1-router"/></zone>
      <cluster id="site-1-0" prefix="node-" suffix="" radical="32-39" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-1-0-router"/>
      <cluster id="site-1-1" prefix="node-" suffix="" radical="40-47" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-1-1-router"/>
      <cluster id="site-1-2" prefix="node-" suffix="" radical="48-55" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-1-2-router"/>
      <cluster id="site-1-3" prefix="node-" suffix="" radical="56-63" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-1-3-router"/>
      <link id="site-1-0-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <link id="site-1-1-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <link id="site-1-2-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <link id="site-1-3-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
      <zoneRoute src="site-1-0" dst="site-1-core" gw_src="site-1-0-router" gw_dst="site-1-router"><link_ctn id="site-1-0-uplink" direction="UP"/></zoneRoute>
      <zoneRoute src="site-1-1" dst="site-1-core" gw_src="site-1-1-router" gw_dst="site-1-router"><link_ctn id="site-1-1-uplink" direction="UP"/></zoneRoute>
      <zoneRoute src="site-1-2" dst="site-1-core" gw_src="site-1-2-router" gw_dst="site-1-router"><link_ctn id="site-1-2-uplink" direction="UP"/></zoneRoute>
      <zoneRoute src="site-1-3" dst="site-1-core" gw_src="site-1-3-router" gw_dst="site-1-router"><link_ctn id="site-1-3-uplink" direction="UP"/></zoneRoute>
    </zone>
    <link id="site-0-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
    <link id="site-1-uplink" bandwidth="1.25GBps" latency="10us" sharing_policy="SPLITDUPLEX"/>
    <zoneRoute src="site-0" dst="site-core" gw_src="site-0-router" gw_dst="site-router"><link_ctn id="site-0-uplink" direction="UP"/></zoneRoute>
    <zoneRoute src="site-1" dst="site-core" gw_src="site-1-router" gw_dst="site-router"><link_ctn id="site-1-uplink" direction="UP"/></zoneRoute>
  </zone>
</platform>
