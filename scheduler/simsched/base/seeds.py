"""Making rules repeatable: `simsched.rng`, and the generators of `random` and `numpy.random`."""

import random
from typing import Any

import numpy as np


class _RunsGenerator(np.random.Generator):
    def __reduce__(self) -> Any:
        """A rule that is sent to another process must use that process's generator, not a copy."""
        return "rng"


rng: np.random.Generator = _RunsGenerator(np.random.PCG64(0))


def seed_for_loading(seed: int) -> None:
    """For a rule's module and constructor. They must not repeat the run's first draws."""
    random.seed(f"loading {seed}")
    np.random.seed([seed % 2**32, 1])
    rng.bit_generator.state = np.random.PCG64([seed, 2, 1]).state


def seed_for_running(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    rng.bit_generator.state = _state_for_running(seed)


def has_been_drawn_from(seed: int) -> bool:
    """Whether a rule has used `rng` since the run began."""
    return bool(rng.bit_generator.state != _state_for_running(seed))


def _state_for_running(seed: int) -> Any:
    return np.random.PCG64([seed, 2]).state
