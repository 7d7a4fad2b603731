"""The things that a worker waits for, in a form that the master can stop."""

from collections.abc import Iterator, Sequence
from typing import Any

import simgrid

from simsched.platform.model import Host
from simsched.simulation.world import World


class Stopped(Exception):
    """Raised in the worker when the master has stopped its attempt."""


class Attempt:
    world: World
    stopped = False
    _activities: Sequence[Any] = ()
    _alarm: Any = None

    def stop(self) -> None:
        self.stopped = True
        for activity in list(self._activities):
            activity.cancel()
        if self._alarm is not None:
            self._alarm.release()

    def new_exec(self, host: Host, flops: float) -> Any:
        """It starts when it is waited for."""
        execution = simgrid.this_actor.exec_init(flops)
        execution.host = self.world.hosts[host]
        return execution

    def parallel_task(self, hosts: list[Host], flops: list[float], traffic: list[float]) -> None:
        """Computing and talking at one pace, which the scarcest host or link sets."""
        for position, size in enumerate(traffic):
            if size:
                self.world.require_route(
                    hosts[position // len(hosts)], hosts[position % len(hosts)]
                )
        if any(flops) or any(traffic):
            places = [self.world.hosts[host] for host in hosts]
            self.wait(simgrid.this_actor.exec_init(places, flops, traffic))

    def transfer(self, source: Host, target: Host, size: float) -> None:
        self.world.require_route(source, target)
        hosts = self.world.hosts
        transfer = simgrid.Comm.sendto_async(hosts[source], hosts[target], round(size))
        if self.stopped:  # while it was starting
            transfer.cancel()
        self.wait(transfer)

    def sleep(self, duration: float) -> None:
        if duration > 0 and not self.stopped:
            self._alarm = simgrid.Semaphore(0)
            self._alarm.acquire_timeout(duration)
            self._alarm = None
        if self.stopped:
            raise Stopped

    def wait(self, activity: Any) -> None:
        if self.stopped:
            raise Stopped
        self._activities = (activity,)
        try:
            activity.wait()
        except (simgrid.CancelException, simgrid.NetworkFailureException):
            if not self.stopped:
                raise
        finally:
            self._activities = ()
        if self.stopped:
            raise Stopped

    def as_they_end(self, executions: Sequence[Any]) -> Iterator[int]:
        """Wait for several execs, and yield the position of each as it ends."""
        positions = {id(execution): position for position, execution in enumerate(executions)}
        pending = simgrid.ActivitySet([execution.start() for execution in executions])
        self._activities = running = list(executions)
        if self.stopped:
            self.stop()
        try:
            while running and not self.stopped:
                ended = pending.wait_any()
                running.remove(ended)
                yield positions[id(ended)]
        except simgrid.CancelException:
            if not self.stopped:
                raise
        finally:
            self._activities = ()
        if self.stopped:
            raise Stopped
