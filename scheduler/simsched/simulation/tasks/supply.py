"""Getting a task's order and inputs to its host."""

from simsched.policy.tasks.dispatcher import Dispatcher
from simsched.policy.tasks.estimates import MASTER
from simsched.policy.tasks.roster import Roster
from simsched.simulation.tasks.crew import Crew, TaskRun
from simsched.simulation.tasks.plan import TasksPlan


class _Parcels:
    """Inputs that were sent to a task's planned host before the task was."""

    def __init__(self, host: int) -> None:
        self.host = host
        self.under_way = 0
        self.arrived = 0.0
        self.run: TaskRun | None = None


class Supply:
    def __init__(self, plan: TasksPlan, crew: Crew, roster: Roster, dispatcher: Dispatcher) -> None:
        self._plan = plan
        self._crew = crew
        self._roster = roster
        self._dispatcher = dispatcher
        self._master = crew.world.platform.master
        self._parcels: dict[int, _Parcels] = {}

    def send_ahead(self, task: int, source: int, size: float) -> None:
        """Under a plan, an input leaves as soon as it exists, as the planner assumed."""
        host = self._dispatcher.planned_host(task)
        if host is None or host == source:
            return
        parcels, crew = self._parcels.setdefault(task, _Parcels(host)), self._crew

        def arrived() -> None:
            parcels.under_way -= 1
            parcels.arrived += size
            if parcels.run and not parcels.run.stopped:
                crew.received(parcels.run, size)

        parcels.under_way += 1
        crew.deliver([(crew.hosts[source], size)], crew.hosts[host], arrived)

    def provide(self, run: TaskRun) -> None:
        crew, host = self._crew, self._crew.hosts[run.given.host]
        size = self._plan.options.dispatch_bytes
        if size is None or host is self._master:
            self._fetch(run)
            return

        def ordered() -> None:
            if not run.stopped:
                crew.received(run, 0)
                self._fetch(run)

        run.missing += 1
        crew.deliver([(self._master, size)], host, ordered)

    def _fetch(self, run: TaskRun) -> None:
        task, host = run.given.task, run.given.host
        inputs = self._roster.inputs(task)
        if not inputs:
            return
        parcels = self._parcels.pop(task, None)
        if parcels and parcels.host == host:
            parcels.run = run
            run.missing += parcels.under_way
            run.bytes_fetched += parcels.arrived
            inputs = inputs[-1:] if self._plan.graph.tasks[task].input_bytes else []
        hosts = self._crew.hosts
        if remote := [
            (self._master if s == MASTER else hosts[s], n) for s, n in inputs if s != host
        ]:
            self._crew.fetch(run, remote)
