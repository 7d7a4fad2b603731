<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 16 equal hosts. After two minutes, node-3 drops to a tenth of its speed. -->
<platform version="4.1">
  <cluster id="site" prefix="node-" suffix="" radical="0-15" speed="1Gf" bw="125MBps" lat="50us">
    <prop id="reference_speed" value="1Gf"/>
  </cluster>
  <trace id="overheating" periodicity="-1">
    0 1
    120 0.1
  </trace>
  <trace_connect kind="SPEED" trace="overheating" element="node-3"/>
</platform>
