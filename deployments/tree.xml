<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- For platforms/tree.xml: the first room works, and the master sits in the second. -->
<platform version="4.1">
  <actor host="node-32" function="master"/>
  <actor host="node-0" function="worker"/>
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
  <actor host="node-16" function="worker"/>
  <actor host="node-17" function="worker"/>
  <actor host="node-18" function="worker"/>
  <actor host="node-19" function="worker"/>
  <actor host="node-20" function="worker"/>
  <actor host="node-21" function="worker"/>
  <actor host="node-22" function="worker"/>
  <actor host="node-23" function="worker"/>
  <actor host="node-24" function="worker"/>
  <actor host="node-25" function="worker"/>
  <actor host="node-26" function="worker"/>
  <actor host="node-27" function="worker"/>
  <actor host="node-28" function="worker"/>
  <actor host="node-29" function="worker"/>
  <actor host="node-30" function="worker"/>
  <actor host="node-31" function="worker"/>
</platform>
