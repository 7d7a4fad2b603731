<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="site" prefix="node-" suffix="" radical="0-7" speed="1Gf" core="1" bw="1.25GBps" lat="10us" router_id="site-router"/>
</platform>
