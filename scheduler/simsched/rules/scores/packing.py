"""The scores of Nomad, OpenStack Nova and Tetris. They prefer the highest, so they are negated."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simsched import Hosts, InputError, Task, rng

Column = Any  # a numpy array, with a row for each host

NOMAD_MOST_SKIPPED = 3  # hosts with no points, which it leaves until last


def is_stated(capacity: Column) -> Column:
    return (capacity > 0) & (capacity < np.inf)


def share_of(amount: Column, capacity: Column) -> Column:
    """It is 0 where the host does not state the resource."""
    return np.divide(amount, capacity, out=np.zeros(len(capacity)), where=is_stated(capacity))


def nomad_total(hosts: Hosts) -> Column:
    total = np.zeros(len(hosts))
    for name in ("cores", "memory"):
        left = share_of(np.maximum(hosts[f"spare_{name}"], 0), hosts[name])
        total += 10**left * is_stated(hosts[name])
    return total


class NomadScore:
    """Nomad takes the best of a few random hosts with room: two for a batch job."""

    assumes_room = True

    def __init__(self, sample: int | str = 2) -> None:
        """`sample` is a number of hosts, `service` for as many as a service gets, or `all`."""
        self.sample = str(sample).lower()
        is_a_count = self.sample.isdecimal() and int(self.sample) > 0
        if not is_a_count and self.sample not in ("service", "all"):
            raise InputError(f"cannot use the sample {sample!r}; expected a count, service or all")

    def before_run(self, hosts: Hosts, tasks: Sequence[Task]) -> None:
        if self.sample == "service":
            self.sample = str(max(2, math.ceil(math.log2(len(hosts)))))

    def score(self, hosts: Hosts, task: Task) -> Column:
        points = self.points(hosts)
        if self.sample == "all":
            return -points
        in_turn = rng.permutation(len(hosts))
        put_off = np.flatnonzero(points[in_turn] <= 0)[:NOMAD_MOST_SKIPPED]
        in_turn = np.append(np.delete(in_turn, put_off), in_turn[put_off])
        turns = in_turn.argsort()
        return np.where(turns < int(self.sample), -points, np.inf), turns

    def points(self, hosts: Hosts) -> Column:
        raise NotImplementedError


class NomadBinpack(NomadScore):
    def points(self, hosts: Hosts) -> Column:
        return np.clip(20 - nomad_total(hosts), 0, 18)


class NomadSpread(NomadScore):
    def points(self, hosts: Hosts) -> Column:
        return np.clip(nomad_total(hosts) - 2, 0, 18)


class Nova:
    """Positive multipliers spread, and negative ones pack."""

    assumes_room = True

    def __init__(self, memory: float = 1, cores: float = 1) -> None:
        self.multipliers = {"memory": memory, "cores": cores}

    def score(self, hosts: Hosts, task: Task) -> Column:
        total = np.zeros(len(hosts))
        for name, multiplier in self.multipliers.items():
            free = np.where(is_stated(hosts[name]), hosts[f"free_{name}"], 0)
            total += multiplier * free / (free.max() or 1)
        return -total


class Tetris:
    """How well the task's request lines up with what is free."""

    assumes_room = True

    def score(self, hosts: Hosts, task: Task) -> Column:
        alignment = np.zeros(len(hosts))
        for name in ("cores", "memory", "gpus", "fpgas"):
            request = hosts[f"needed_{name}"]
            free = hosts[f"free_{name}"]
            alignment += share_of(request, hosts[name]) * share_of(free, hosts[name])
        return -alignment.round(12)  # so that rounding does not settle ties
