<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 5 racks of 20 hosts with 4 cores. An uplink is only twice as wide as one host's link. -->
<platform version="4.1">
  <zone id="site" routing="Floyd">
    <prop id="reference_speed" value="1Gf"/>
    <zone id="site-core" routing="Full"><router id="site-router"/></zone>
    <cluster id="site-0" prefix="node-" suffix="" radical="0-19" speed="1Gf" core="4" bw="125MBps" lat="50us" router_id="site-0-router"/>
    <cluster id="site-1" prefix="node-" suffix="" radical="20-39" speed="1Gf" core="4" bw="125MBps" lat="50us" router_id="site-1-router"/>
    <cluster id="site-2" prefix="node-" suffix="" radical="40-59" speed="1Gf" core="4" bw="125MBps" lat="50us" router_id="site-2-router"/>
    <cluster id="site-3" prefix="node-" suffix="" radical="60-79" speed="1Gf" core="4" bw="125MBps" lat="50us" router_id="site-3-router"/>
    <cluster id="site-4" prefix="node-" suffix="" radical="80-99" speed="1Gf" core="4" bw="125MBps" lat="50us" router_id="site-4-router"/>
    <link id="site-0-uplink" bandwidth="250MBps" latency="50us" sharing_policy="SPLITDUPLEX"/>
    <link id="site-1-uplink" bandwidth="250MBps" latency="50us" sharing_policy="SPLITDUPLEX"/>
    <link id="site-2-uplink" bandwidth="250MBps" latency="50us" sharing_policy="SPLITDUPLEX"/>
    <link id="site-3-uplink" bandwidth="250MBps" latency="50us" sharing_policy="SPLITDUPLEX"/>
    <link id="site-4-uplink" bandwidth="250MBps" latency="50us" sharing_policy="SPLITDUPLEX"/>
    <zoneRoute src="site-0" dst="site-core" gw_src="site-0-router" gw_dst="site-router"><link_ctn id="site-0-uplink" direction="UP"/></zoneRoute>
    <zoneRoute src="site-1" dst="site-core" gw_src="site-1-router" gw_dst="site-router"><link_ctn id="site-1-uplink" direction="UP"/></zoneRoute>
    <zoneRoute src="site-2" dst="site-core" gw_src="site-2-router" gw_dst="site-router"><link_ctn id="site-2-uplink" direction="UP"/></zoneRoute>
    <zoneRoute src="site-3" dst="site-core" gw_src="site-3-router" gw_dst="site-router"><link_ctn id="site-3-uplink" direction="UP"/></zoneRoute>
    <zoneRoute src="site-4" dst="site-core" gw_src="site-4-router" gw_dst="site-router"><link_ctn id="site-4-uplink" direction="UP"/></zoneRoute>
  </zone>
</platform>
