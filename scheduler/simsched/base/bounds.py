"""How large an input may be."""

from simsched.base.errors import InputError

MAX_HOSTS = 1_000_000
MAX_PROCESSORS = 20_000_000
MAX_JOBS = 10_000_000
MAX_TASKS = 5_000_000
MAX_FILE_BYTES = 2**30
MAX_BYTES = 1e19  # of one transfer: SimGrid counts them in 64 bits
MAX_SECONDS = 1e12  # 31,000 years


def clock_origin(first_arrival: float) -> float:
    """The time on a workload's clock at which the platform's profiles start."""
    is_calendar_time = first_arrival >= 5e8  # 1985 as a Unix time, and longer than any log
    return first_arrival if is_calendar_time else 0.0


def check_end(seconds: float, what: str) -> None:
    """`seconds` is the earliest at which it could end."""
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{what} would end after {MAX_SECONDS:g} s, the limit, even on the fastest worker; "
            "check the units of its work and of the speeds"
        )


def check_count(count: int, most: int, what: str) -> None:
    if count > most:
        shown = f"{count:,}" if count < 10**15 else "that number of"
        raise InputError(f"{shown} {what} is over the limit of {most:,}; use fewer")
