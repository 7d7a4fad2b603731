"""The allocation file of Hadoop's Fair Scheduler, usually `fair-scheduler.xml`.

YARN's has a tree of queues, with shares in memory and vcores. Hadoop 1's has pools, with shares in
map and reduce slots. Only what bears on the pools that jobs are in is used or refused.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from simsched.base import units
from simsched.base.errors import InputError
from simsched.base.notes import note, note_unused
from simsched.files.xmlfile import Element, attribute, fault, setting, text_of, value_or
from simsched.options.declare import OneOf
from simsched.workload.mapreduce.model import MapReduceRecord
from simsched.workload.mapreduce.pools import Assignment, Pool, Unusable

CONTAINER_MB = 1024  # with one vcore, Hadoop's default for a map or a reduce

_NUMBER = r"(\d+(?:\.\d*)?)\s*(%?)"
_AMOUNT_FIRST = re.compile(rf"{_NUMBER}\s*(mb|memory|vcores|cpu)\b")  # 2048 mb, or 50% cpu
_NAME_FIRST = re.compile(rf"(memory-mb|vcores)\s*=\s*{_NUMBER}\s*(?=,|$)")


class SlotCounts(NamedTuple):
    """How many each resource would hold. It is None if it is not stated."""

    by_memory: float | None = None
    by_vcores: float | None = None

    @property
    def most(self) -> float:
        """A container needs room in both."""
        stated = [math.floor(count) for count in self if count is not None]
        return min(stated, default=math.inf)


def containers(text: str, slots: int) -> SlotCounts:
    """A percentage is of the cluster's `slots`."""
    text = text.lower()
    if whole := re.fullmatch(r"(\d+(?:\.\d*)?)\s*%", text):
        return SlotCounts(float(whole[1]) * slots / 100, float(whole[1]) * slots / 100)
    parts = [(name, amount, percent) for amount, percent, name in _AMOUNT_FIRST.findall(text)]
    parts += _NAME_FIRST.findall(text)
    if not parts or len(parts) < len(re.findall(r"[\d.]+", text)):
        raise InputError(f"cannot read {text!r}; expected a form such as 4096 mb, 4 vcores")
    counts = {}
    for name, amount, percent in parts:
        is_memory = name not in ("vcores", "cpu")
        if percent:
            counts[is_memory] = float(amount) * slots / 100
        else:
            counts[is_memory] = float(amount) / (CONTAINER_MB if is_memory else 1)
    return SlotCounts(counts.get(True), counts.get(False))


_QUEUES = ("queue", "pool")
_POLICY = ("schedulingPolicy", "schedulingMode")
_DEFAULT_POLICY = ("defaultQueueSchedulingPolicy", "defaultPoolSchedulingMode")
_MOST_JOBS = ("maxRunningApps", "maxRunningJobs")
_DEFAULT_MOST_JOBS = ("queueMaxAppsDefault", "poolMaxJobsDefault")
_PREEMPTION = (
    "minSharePreemptionTimeout",
    "fairSharePreemptionTimeout",
    "defaultMinSharePreemptionTimeout",
    "defaultFairSharePreemptionTimeout",
)
_READ = {*_QUEUES, *_POLICY, *_DEFAULT_POLICY, *_MOST_JOBS, *_DEFAULT_MOST_JOBS, *_PREEMPTION}
_READ |= {"weight", "minMaps", "maxMaps", "minReduces", "maxReduces", "queuePlacementPolicy"}
_READ |= {"minResources", "maxResources", "maxChildResources", "queueMaxResourcesDefault"}
_OF_USERS = {"user", "userMaxAppsDefault", "userMaxJobsDefault", "aclSubmitApps"}
_SPARK_HAS_TOO = {"pool", "weight", "schedulingMode"}

HadoopQueue = tuple[str, ...]  # the names on the way down from the root, which is ()
_OWN: HadoopQueue = ("",)  # stands for the pools that jobs have to themselves


class _Limit(NamedTuple):
    amount: float
    element: Element


def is_hadoops(root: Element, path: Path) -> bool:
    """Spark's file has the same root, and a simple one can be valid for both."""
    tags = {element.tag for element in root.iter("*")}
    if tags & ((_READ | _OF_USERS) - _SPARK_HAS_TOO):
        return True
    has_fractions = any("." in (weight.text or "") for weight in root.iter("weight"))
    return "minShare" not in tags and (has_fractions or path.name.startswith("fair-scheduler"))


class HadoopPools:
    def __init__(self, root: Element, path: Path, slots: int, has_one_kind_of_slot: bool) -> None:
        """`slots` is how many maps the cluster can run at once."""
        self._root = root
        self._path = path
        self._slots = slots
        self._has_one_kind_of_slot = has_one_kind_of_slot
        self._declared: dict[HadoopQueue, Element] = {}
        self._jobs_under: dict[HadoopQueue, list[MapReduceRecord]] = defaultdict(list)
        self._leaves_under: dict[HadoopQueue, set[HadoopQueue]] = defaultdict(set)
        self._unusable: list[Unusable] = []
        self._declare(root, ())

    def assign(self, jobs: list[MapReduceRecord]) -> Assignment:
        queue_named = {name: self._queue_named(name) for name in {job.pool for job in jobs}}
        for job in jobs:
            for queue in _from_the_root(queue_named[job.pool]):
                self._jobs_under[queue].append(job)
                self._leaves_under[queue].add(queue_named[job.pool])
        pools = {leaf: self._pool(leaf) for leaf in sorted(self._leaves_under[()])}
        if len(pools) > 1 or (_OWN in pools and len(jobs) > 1):
            self._check_preemption()
        self._note_what_is_not_used()
        return Assignment(
            pool_named={name: pools[queue] for name, queue in queue_named.items()},
            undeclared={_name(leaf) for leaf in pools if leaf not in self._declared},
            idle={_name(queue) for queue in self._declared if queue not in self._jobs_under},
            unusable=list(dict.fromkeys(self._unusable)),
        )

    def _declare(self, parent: Element, above: HadoopQueue) -> None:
        for element in parent.iterchildren(*_QUEUES):
            name = attribute(element, "name", str.strip)
            queue = (*above, name) if above else _queue(name)
            if self._declared.setdefault(queue, element) is not element:
                raise fault(element, f"queue {name!r} is declared twice; keep one")
            self._declare(element, queue)

    def _queue_named(self, name: str) -> HadoopQueue:
        """A job's pool is where it was placed. The file's rules place only the other jobs."""
        queue = _queue(name) if name else self._queue_by_the_rules()
        parent = self._declared.get(queue)
        if parent is not None and parent.xpath("queue | pool | @type[. = 'parent']"):
            raise fault(parent, f"jobs are in {name!r}, a parent; give them a queue inside it")
        return queue

    def _queue_by_the_rules(self) -> HadoopQueue:
        """Hadoop's default is the user's queue. A pool of the job's own stands for that."""
        for rule in self._root.iterfind("queuePlacementPolicy/rule"):
            name = rule.get("name")
            if name == "default":
                return _queue(rule.get("queue", "default"))
            if name == "user" and rule.get("create") != "false":
                break
            if name != "specified":
                self._cannot_use(
                    rule, "jobs have no user or group to be placed by; give each a pool"
                )
                break
        return _OWN

    def _pool(self, leaf: HadoopQueue) -> Pool:
        most_slots = self._least_limit(leaf, self._most_slots, self._slots)
        most_jobs = self._least_limit(leaf, self._most_jobs, len(self._jobs_under[()]))
        if leaf == _OWN:
            return Pool()
        rival = self._rival(leaf)
        return Pool(
            _name(leaf),
            weight=value_or(self._setting(rival, ["weight"]), units.number.positive, 1.0),
            min_share=int(min(self._least_slots(rival), most_slots)),
            max_share=most_slots,
            order="fifo" if self._policy(leaf) == "fifo" else "fair",
            max_jobs=most_jobs,
        )

    def _rival(self, leaf: HadoopQueue) -> HadoopQueue:
        """The queue whose weight and minimum count: the leaf's side of where the pools part."""
        everyone = self._leaves_under[()]
        for queue in _from_the_root(leaf):
            if self._leaves_under[queue] == {leaf} and queue and len(everyone) > 1:
                return queue
            if self._leaves_under[queue] != everyone:
                self._cannot_use(
                    self._declared.get(queue, self._root),
                    f"the queues in {_name(queue)!r} share its share, and shares within shares "
                    "are not modelled; move them to the top",
                )
                break
        return leaf

    def _least_limit(
        self, leaf: HadoopQueue, limit_of: Callable[[HadoopQueue], _Limit | None], plenty: int
    ) -> float:
        """Of the leaf and the queues around it. A limit of `plenty` or more never binds."""
        least = math.inf
        for queue in _from_the_root(leaf):
            limit = limit_of(queue)
            if limit is None or limit.amount >= plenty:
                continue
            if limit.amount < 1:
                self._cannot_use(limit.element, "it lets nothing run; raise it")
            elif leaf == _OWN:
                self._cannot_use(limit.element, "it limits jobs that have no pool; give each one")
            elif len(self._leaves_under[queue]) > 1:
                self._cannot_use(
                    limit.element, "a limit on several pools together is not modelled; divide it"
                )
            else:
                least = min(least, limit.amount)
        return least

    def _most_jobs(self, queue: HadoopQueue) -> _Limit | None:
        element = self._setting(queue, _MOST_JOBS, _DEFAULT_MOST_JOBS)
        if element is None or queue == _OWN:
            return None
        limit = _Limit(text_of(element, units.whole), element)
        return limit if limit.amount < len(self._jobs_under[queue]) else None

    def _most_slots(self, queue: HadoopQueue) -> _Limit | None:
        element = self._setting(queue, ["maxResources"], ["queueMaxResourcesDefault"])
        if queue not in self._declared:
            of_children = self._setting(queue[:-1], ["maxChildResources"])
            element = element if of_children is None else of_children
        if element is None:
            most = self._slots_of_each_kind(queue, "maxMaps", "maxReduces", math.inf)
            return _Limit(most, self._declared[queue]) if most < math.inf else None
        most = self._containers(element).most
        if most < self._slots and self._has_reduces(queue) and not self._has_one_kind_of_slot:
            self._cannot_use(
                element, "it limits maps and reduces together; give --slots, so that they share"
            )
        return _Limit(most, element)

    def _least_slots(self, queue: HadoopQueue) -> float:
        element = self._setting(queue, ["minResources"])
        if element is None:
            return self._slots_of_each_kind(queue, "minMaps", "minReduces", 0)
        by_memory, by_vcores = (math.ceil(count or 0) for count in self._containers(element))
        if self._policy(queue[:-1]) == "drf" and by_memory != by_vcores:
            self._cannot_use(
                element,
                f"it is {by_memory} slots by memory and {by_vcores} by vcores, and drf may count "
                "either; make them agree",
            )
        return by_memory  # the policy fair counts nothing else

    def _slots_of_each_kind(
        self, queue: HadoopQueue, maps: str, reduces: str, default: float
    ) -> float:
        of_maps = value_or(self._setting(queue, [maps]), units.whole, default)
        of_reduces = value_or(self._setting(queue, [reduces]), units.whole, default)
        if of_maps != of_reduces and self._has_reduces(queue):
            self._cannot_use(
                self._declared[queue],
                f"{maps} and {reduces} differ, and a pool has one share for both; make them agree",
            )
        return of_maps

    def _has_reduces(self, queue: HadoopQueue) -> bool:
        return any(job.reduces for job in self._jobs_under[queue])

    def _containers(self, element: Element) -> SlotCounts:
        note(
            f"a slot is taken for {CONTAINER_MB:,} MB and one vcore, as Hadoop's tasks have by "
            "default. Pools in TOML count the slots themselves.",
            self._path,
        )
        return text_of(element, partial(containers, slots=self._slots))

    def _policy(self, queue: HadoopQueue) -> str:
        element = self._setting(queue, _POLICY)
        if element is None:
            element = setting(self._root, _DEFAULT_POLICY)
        return value_or(element, lambda text: OneOf(("fair", "fifo", "drf"))(text.lower()), "fair")

    def _setting(
        self, queue: HadoopQueue, tags: Sequence[str], defaults: Sequence[str] = ()
    ) -> Element | None:
        """The queue's own, or else the file's default for the queues below the root."""
        own = setting(self._declared[queue], tags) if queue in self._declared else None
        return setting(self._root, defaults) if own is None and queue else own

    def _check_preemption(self) -> None:
        used = (element for queue, element in self._declared.items() if queue in self._jobs_under)
        for holder in (self._root, *used):
            for timeout in holder.iterchildren(*_PREEMPTION):
                self._cannot_use(timeout, "no task is preempted here; delete it")

    def _cannot_use(self, element: Element, reason: str) -> None:
        self._unusable.append(Unusable(f"line {element.sourceline}: <{element.tag}>", reason))

    def _note_what_is_not_used(self) -> None:
        note("it is read as Hadoop's, so a pool's jobs share it fairly by default.", self._path)
        parts = (part for holder in (self._root, *self._declared.values()) for part in holder)
        note_unused(self._path, "elements", (f"<{p.tag}>" for p in parts if p.tag not in _READ))


def _queue(name: str) -> HadoopQueue:
    """The root need not be named."""
    parts = tuple(name.split("."))
    return parts[1:] if parts[0] == "root" else parts


def _name(queue: HadoopQueue) -> str:
    return ".".join(queue)


def _from_the_root(leaf: HadoopQueue) -> list[HadoopQueue]:
    return [leaf[:depth] for depth in range(len(leaf) + 1)]
