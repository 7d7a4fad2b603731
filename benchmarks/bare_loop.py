"""Print the seconds that N jobs cost on Python actors, with no policy, input or output.

Each job is one order from the master, one exec on a worker, and one report. Each actor is a
thread, as in SimGrid's bindings as published, so that the unit does not depend on our patches.
"""

import os
import random
import sys
import time

from simsched.engine.launch import ensure_simgrid


def time_round_trips(jobs: int, workers: int = 32) -> None:
    sys.path.insert(0, str(ensure_simgrid()))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    import simgrid

    engine = simgrid.Engine(
        ["bare-loop", "--log=root.thres:error", "--cfg=contexts/factory:thread"]
    )
    zone = engine.netzone_root
    head, *nodes = [zone.add_host(f"node-{number}", 1e9) for number in range(workers + 1)]
    zone.seal()
    reports, idle, draw = simgrid.Semaphore(0), [], random.Random(0).uniform

    def serve() -> None:
        order = simgrid.Semaphore(0)
        while True:
            simgrid.this_actor.execute(draw(0, 1e11))
            idle.append(order)
            reports.release()
            order.acquire()

    def dispatch() -> None:
        start = time.perf_counter()
        for _ in range(jobs):
            reports.acquire()
            idle.pop().release()
        print(time.perf_counter() - start, flush=True)
        os._exit(0)

    for node in nodes:
        node.add_actor("worker", serve)
    head.add_actor("master", dispatch)
    engine.run()


if __name__ == "__main__":
    time_round_trips(int(sys.argv[1]))
