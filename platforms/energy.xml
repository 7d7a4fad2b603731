<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 16 four-core hosts with wattages and sleep states. The figures are made up.
     pstate 0: full speed     2: asleep
            1: 70% of it      3: shutting down, for 1 / 0.1 = 10 s
                              4: booting, for 1 / 0.008 = 125 s -->
<platform version="4.1">
  <cluster id="site" prefix="node-" suffix="" radical="0-15" speed="1Gf, 700Mf, 1f, 0.1f, 0.008f" core="4" bw="1.25GBps" lat="10us">
    <prop id="reference_speed" value="1Gf"/>
    <prop id="wattage_per_state" value="100:120:220, 95:105:160, 10:10, 110:110, 150:150"/>
    <prop id="wattage_off" value="5"/>
    <prop id="sleep_pstates" value="2:3:4"/>
  </cluster>
</platform>
