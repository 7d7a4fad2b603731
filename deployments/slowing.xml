<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- For platforms/slowing.xml: a master that runs no work, and 15 workers. -->
<platform version="4.1">
  <actor host="node-0" function="master"/>
  <actor host="node-1" function="worker"/>
  <actor host="node-2" function="worker"/>
  <actor host="node-3" function="worker"/>
  <actor host="node-4" function="worker"/>
  <actor host="node-5" function="worker"/>
  <actor host="node-6" function="worker"/>
  <actor host="node-7" function="worker"/>
  <actor host="node-8" function="worker"/>
  <actor host="node-9" function="worker"/>
  <actor host="node-10" function="worker"/>
  <actor host="node-11" function="worker"/>
  <actor host="node-12" function="worker"/>
  <actor host="node-13" function="worker"/>
  <actor host="node-14" function="worker"/>
  <actor host="node-15" function="worker"/>
</platform>
