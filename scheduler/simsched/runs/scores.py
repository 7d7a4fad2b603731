"""The built-in scores, by name."""

import inspect
from collections.abc import Callable

from simsched.base import units
from simsched.base.errors import InputError
from simsched.core.tasks.task_views import described
from simsched.files.rules import from_text
from simsched.options.declare import file
from simsched.rules.scores import basic, gpu_sharing, kubernetes, packing
from simsched.workload.tasks.load import read_requests


def built_in_scores() -> dict[str, Callable[..., object]]:
    return {
        "load-speed": lambda: basic.load_speed,
        "load-capacity": lambda: basic.load_capacity,
        "least-loaded": lambda: basic.least_loaded,
        "fastest": lambda: basic.fastest,
        "earliest-finish": lambda: basic.earliest_finish,
        "data-local": lambda: basic.data_local,
        "best-fit": lambda: basic.best_fit,
        "least-energy": lambda: basic.least_energy,
        "round-robin": basic.RoundRobin,
        "random": basic.Random,
        "two-choices": basic.TwoChoices,
        "kube": _with_numbers(kubernetes.Kube),
        "least-allocated": _with_numbers(kubernetes.LeastAllocated),
        "most-allocated": _with_numbers(kubernetes.MostAllocated),
        "balanced-allocation": _with_numbers(kubernetes.BalancedAllocation),
        "capacity-ratio": _with_numbers(kubernetes.CapacityRatio),
        "nomad-binpack": packing.NomadBinpack,
        "nomad-spread": packing.NomadSpread,
        "nova": _with_numbers(packing.Nova),
        "tetris": packing.Tetris,
        "gpu-best-fit": _with_numbers(gpu_sharing.GpuBestFit),
        "gpu-packing": gpu_sharing.GpuPacking,
        "fgd": _fgd,
    }


def _with_numbers(score: Callable[..., object]) -> Callable[..., object]:
    by_type: dict[type, Callable[[str], object]] = {
        float: units.signed(units.factor),
        bool: one_or_zero,
    }
    parameters = inspect.signature(score).parameters.values()
    readers = {p.name: by_type[p.annotation] for p in parameters if p.annotation in by_type}
    return from_text(score, readers)


def one_or_zero(text: str) -> bool:
    if text.lower() not in ("0", "1", "false", "true"):
        raise InputError(f"cannot use {text!r}; expected 1 or 0")
    return text.lower() in ("1", "true")


def _fgd(classes: str | None = None) -> gpu_sharing.Fgd:
    typical = read_requests(file(classes)).tasks if classes is not None else []
    return gpu_sharing.Fgd([described(task, task.implementations[0]) for task in typical])
