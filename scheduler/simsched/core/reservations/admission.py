"""Admitting requests in turn: the agents, the quotas, and the plan that they fill."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from simsched.base.errors import InputError
from simsched.base.tables import Column
from simsched.core.reservations.ledger import Block, Ledger
from simsched.core.reservations.planner import PlannedStage, Refusal, RequestPlanner
from simsched.core.reservations.shortage import at
from simsched.workload.reservations import Request

MEGABYTE = 2**20
_MEGABYTES_PER_CORE = 1024  # on a host that states no memory


@dataclass
class Verdict:
    request: Request
    stages: list[PlannedStage]
    agent: str | None = None  # the one that planned it, if it is accepted
    reason: str | None = None
    replaced: bool = False  # by a later request with the same id

    @property
    def in_force(self) -> bool:
        return self.agent is not None and not self.replaced

    @property
    def blocks(self) -> list[Block]:
        return [block for stage in self.stages for block in stage.blocks]


# It may raise Refusal. It is given the new verdict, and the one that this would replace.
LastWord = Callable[[Verdict, Verdict | None], None]


class AdmissionRules(NamedTuple):
    agents: tuple[str, ...]  # they are tried in turn
    step: float  # seconds
    max_share: float  # percent of the capacity, for one user at any time
    average_share: float  # the same, on average over any quota window
    quota_window: float  # seconds


class Admission:
    def __init__(self, resources: Mapping[str, Column], rules: AdmissionRules) -> None:
        cores = resources["cores"]
        stated = resources["memory"] / MEGABYTE
        memory = np.where(np.isinf(stated), cores * _MEGABYTES_PER_CORE, stated).astype(np.int64)
        self.capacity = int(memory.sum()), int(cores.sum())
        self.total = Ledger(self.capacity)
        self._rules = rules
        step = round(rules.step * 1000)
        self._window = round(rules.quota_window * 1000) // step * step
        if not self._window and rules.average_share < 100:
            raise InputError("--quota-window is shorter than --step; lengthen it")
        quota = [int(Fraction(str(rules.max_share)) * amount / 100) for amount in self.capacity]
        largest = int(memory.max()), int(cores.max())
        self._planner = RequestPlanner(self.capacity, largest, step)
        self._has_quotas = min(rules.max_share, rules.average_share) < 100
        self._by_user = defaultdict[str, Ledger](lambda: Ledger((quota[0], quota[1])))
        self._by_id: dict[str, Verdict] = {}

    def submit(self, request: Request, last_word: LastWord | None = None) -> Verdict:
        """A repeated id is an update, planned as if the old were absent. Failure keeps the old."""
        old = self._by_id.get(request.id)
        if old:
            for plan in self._plans_of(old.request.user):
                plan.remove(old.blocks)
        verdict = self._plan(request, old, last_word)
        if standing := verdict if verdict.agent else old:
            self.commit(standing.request.user, standing.blocks)
            self._by_id[request.id] = standing
        if old and verdict.agent:
            old.replaced = True
        return verdict

    def commit(self, user: str, blocks: list[Block]) -> None:
        for plan in self._plans_of(user):
            plan.add(blocks)

    def _plans_of(self, user: str) -> list[Ledger]:
        return [self.total, self._by_user[user]] if self._has_quotas else [self.total]

    def _plan(self, request: Request, old: Verdict | None, last_word: LastWord | None) -> Verdict:
        plans = self._plans_of(request.user)
        reason = ""
        for agent in self._rules.agents:
            try:
                self._planner.check(request)
                verdict = Verdict(request, self._planner.plan(request, agent, plans), agent)
                if self._rules.average_share < 100:
                    self._check_average(self._by_user[request.user], verdict.blocks)
                if last_word:
                    last_word(verdict, old)
                return verdict
            except Refusal as refusal:
                reason = str(refusal)
        return Verdict(request, [PlannedStage(stage) for stage in request.stages], reason=reason)

    def _check_average(self, own: Ledger, blocks: list[Block]) -> None:
        """The allocators have kept to the capacity and to the instantaneous quota already."""
        window = self._window
        step = self._planner.step
        first = min(b[0] for b in blocks) - window
        last = max(b[1] for b in blocks)
        own.add(blocks)
        load = own.load(first, last + window)
        own.remove(blocks)
        # The sum over a window is greatest where one of its ends meets a change.
        starts = np.append(load.times, load.times - window).clip(first, last)
        sums = [
            load.area_until(starts + window, step, r) - load.area_until(starts, step, r)
            for r in (0, 1)
        ]
        worst = np.lexsort(sums[::-1])[-1]
        share = Fraction(str(self._rules.average_share)) / 100
        if [Fraction(int(s[worst])) for s in sums] > [
            share * amount * (window // step) for amount in self.capacity
        ]:
            raise Refusal(
                f"the user would hold over {self._rules.average_share:g}% of the capacity "
                f"on average from {at(starts[worst])} to {at(starts[worst] + window)}"
            )
