"""What a run keeps track of in each job or task, and in each worker."""

from enum import Enum, IntEnum, auto


class State(IntEnum):
    """A failure sends a job or a task back to WAITING. An attempt has only the last three."""

    HELD = auto()  # it has arrived, but may not start yet
    WAITING = auto()  # for the policy to choose it
    STARTING = auto()  # it has its place, and waits for its order, its inputs or its turn
    RUNNING = auto()
    ENDED = auto()


class PowerState(Enum):
    """A host that has failed counts as awake here, since that is how it returns."""

    AWAKE = "awake"
    SHUTTING_DOWN = "shutting_down"
    ASLEEP = "asleep"
    BOOTING = "booting"


# A time, the processors of some hosts as ranges, and the value of their new PowerState.
PowerChange = tuple[float, str, str]

# By a host's name: dates, and the mean share of its nominal speed that it had from each on.
SpeedReadings = dict[str, list[tuple[float, float]]]

# The workers that a run found slow. For each: when it was first flagged, and on what evidence.
Flags = dict[int, tuple[float, str]]
