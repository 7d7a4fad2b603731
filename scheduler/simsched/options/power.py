"""The options for energy and for sleeping hosts."""

from simsched.base import units
from simsched.options.declare import Options, option
from simsched.options.needs import Need

NEVER = "never"


def _wattage(value: object) -> str:
    return ":".join(f"{watts:.12g}" for watts in units.wattage(value))


def _idle_timeout(value: object) -> float | str:
    is_never = str(value).strip().lower() in (NEVER, "none", "off", "inf", "infinite")
    return NEVER if is_never else units.seconds(value)


class WattsOptions(Options):
    watts: str | None = option(
        None,
        _wattage,
        "IDLE:FULL",
        "What each host draws when idle, and when fully loaded.",
        needs=[Need.REAL_TIMES],
    )


class SleepStateOptions(WattsOptions):
    boot_time: float | None = option(
        None, units.seconds, "TIME", "How long a host takes to boot.", needs=[Need.SLEEP]
    )
    boot_watts: float | None = option(
        None,
        units.watts,
        "W",
        "What a host draws while it boots.",
        needs=[Need.SLEEP, Need.WATTAGES, Need.BOOT_TIME],
    )
    shutdown_time: float | None = option(
        None, units.seconds, "TIME", "How long a host takes to shut down.", needs=[Need.SLEEP]
    )
    shutdown_watts: float | None = option(
        None,
        units.watts,
        "W",
        "What a host draws while it shuts down.",
        needs=[Need.SLEEP, Need.WATTAGES, Need.SHUTDOWN_TIME],
    )
    sleep_watts: float | None = option(
        None,
        units.watts,
        "W",
        "What a host draws while it sleeps.",
        needs=[Need.SLEEP, Need.WATTAGES],
    )

    def sleep_figures(self) -> dict[str, float]:
        """Those that were given, by the names of their fields in `SleepStates`."""
        names = SleepStateOptions.declared().keys() - WattsOptions.declared().keys()
        return {name: v for name in sorted(names) if (v := getattr(self, name)) is not None}


class SleepOptions(SleepStateOptions):
    idle_timeout: float | str | None = option(
        None,
        _idle_timeout,
        "TIME|never",
        "Shut a host down when it has been idle this long. Default: SuspendTime in a slurm.conf, "
        "or else never.",
        needs=[Need.REAL_TIMES],
    )
