"""What hosts draw and how they sleep, from SimGrid's and Batsim's properties."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from simsched.base import units
from simsched.base.errors import InputError, located
from simsched.base.notes import counted, note
from simsched.platform.model import NO_WATTAGE, Host, SleepStates, Wattage

_OLD_NAMES = ("watt_per_state", "watt_off")  # before SimGrid 3.28
POWER_PROPERTIES = {"wattage_per_state", "wattage_off", "sleep_pstates", *_OLD_NAMES}


def read_power(hosts: Sequence[Host], path: Path) -> None:
    """Give each host the wattage of its pstate, and its sleep states."""
    for alike in _by_element(hosts):
        host = alike[0]
        with located(f"{path}, line {host.line}: host {host.name!r}"):
            wattages = _wattages(host)
            sleep_states = _sleep_states(host, wattages)
        for each in alike:
            each.wattage = wattages[host.pstate] if wattages else None
            each.sleep_states = sleep_states
    if any(_has_only_the_old_name(host) for host in hosts):
        note("watt_per_state is read as SimGrid did before 3.28; today's SimGrid ignores it.", path)


def run_at_pstate(workers: Sequence[Host], pstate: int, path: Path) -> None:
    for alike in _by_element(workers):
        host = alike[0]
        with located(f"--pstate: {path}, line {host.line}: host {host.name!r}"):
            for_computing = [
                number
                for number, speed in enumerate(host.speeds)
                if speed and not any(number in triple for triple in _sleep_pstates(host))
            ]
            if pstate not in for_computing:
                fault = "cannot compute in" if pstate < len(host.speeds) else "has no"
                choices = ", ".join(map(str, for_computing))
                raise InputError(f"it {fault} pstate {pstate}; expected one of {choices}")
        for each in alike:
            each.pstate = pstate
            each.speed = host.speeds[pstate]
    read_power(workers, path)


def usual_sleep_states(wattage: Wattage | None) -> SleepStates:
    """The figures that are assumed where only a boot time is given."""
    _, _, full, off = wattage or NO_WATTAGE
    return SleepStates(off, shutdown_time=0, shutdown_watts=full, boot_time=0, boot_watts=full)


def _by_element(hosts: Sequence[Host]) -> Iterable[list[Host]]:
    """The hosts of one <cluster> share their properties, which are read once."""
    groups: dict[int, list[Host]] = {}
    for host in hosts:
        groups.setdefault(id(host.properties), []).append(host)
    return groups.values()


def _has_only_the_old_name(host: Host) -> bool:
    return "watt_per_state" in host.properties and "wattage_per_state" not in host.properties


def _wattages(host: Host) -> list[Wattage]:
    """One for each pstate, or none."""
    properties = host.properties
    is_old = _has_only_the_old_name(host)
    name = "watt_per_state" if is_old else "wattage_per_state"
    if name not in properties:
        return []
    with located("property wattage_off"):
        off = units.watts(properties.get("wattage_off", properties.get("watt_off", 0)))
    with located(f"property {name}"):
        entries = properties[name].strip().removesuffix(",").split(",")
        if len(entries) != len(host.speeds):
            raise InputError(
                f"it lists {counted(len(entries), 'pstate')}, but the speed lists "
                f"{len(host.speeds)}; give IDLE:EPSILON:FULL for each, with commas between them"
            )
        wattages = [Wattage(*units.wattage(entry), off) for entry in entries]
    if not is_old:
        return wattages
    return [
        _from_one_core(wattage, host.cores) if entry.count(":") == 2 else wattage
        for wattage, entry in zip(wattages, entries, strict=True)
    ]


def _from_one_core(old: Wattage, cores: int) -> Wattage:
    """The middle value of an old triple is the power with one core busy."""
    if cores == 1:
        return old._replace(epsilon=old.full)
    return old._replace(epsilon=old.epsilon - (old.full - old.epsilon) / (cores - 1))


def _sleep_pstates(host: Host) -> list[list[int]]:
    """Each is the pstates for sleeping, shutting down and booting."""
    text = host.properties.get("sleep_pstates", "")
    triples = [list(map(units.whole, part.split(":"))) for part in text.split(",") if part.strip()]
    for triple in triples:
        if len(triple) != 3:
            raise InputError(f"cannot read {text!r}; expected SLEEP:SHUTDOWN:BOOT, such as 1:2:3")
        if max(triple) >= len(host.speeds):
            raise InputError(
                f"pstate {max(triple)} does not exist; the speed lists {len(host.speeds)}, "
                "and they count from 0"
            )
        if host.pstate in triple:
            raise InputError(f"the host computes in pstate {host.pstate}; name three others")
    return triples


def _sleep_states(host: Host, wattages: list[Wattage]) -> SleepStates | None:
    with located("property sleep_pstates"):
        if not (triples := _sleep_pstates(host)):
            return None
        sleep, shutdown, boot = triples[0]
        if not (host.speeds[shutdown] and host.speeds[boot]):
            raise InputError("a transition lasts 1 / its pstate's speed; give it a speed above 0")
    wattages = wattages or [NO_WATTAGE] * len(host.speeds)
    return SleepStates(
        sleep_watts=wattages[sleep].idle,
        shutdown_time=round(1 / host.speeds[shutdown], 9),
        shutdown_watts=wattages[shutdown].full,
        boot_time=round(1 / host.speeds[boot], 9),
        boot_watts=wattages[boot].full,
    )
