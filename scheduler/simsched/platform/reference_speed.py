"""The speed at which a workload's recorded run times hold."""

from simsched.base import units
from simsched.base.errors import InputError, listing
from simsched.base.notes import note
from simsched.files.xmlfile import Element, attribute, fault
from simsched.platform.model import Platform

PROPERTY = "reference_speed"
_PLACEHOLDER = 1e9  # the speed that hosts are given where nobody knows theirs


def take_stated_speed(root: Element) -> float | None:
    """The property belongs to the whole platform, so it is taken out of whatever holds it."""
    stated = None
    for prop in root.findall(f".//prop[@id='{PROPERTY}']"):
        speed = attribute(prop, "value", units.flops.positive)
        if stated not in (None, speed):
            raise fault(prop, f"{PROPERTY} differs from an earlier one; keep one for the platform")
        stated = speed
        holder = prop.getparent()
        assert holder is not None
        holder.remove(prop)
    return stated


def worker_speeds(platform: Platform) -> list[float]:
    """The different ones, from the slowest."""
    return sorted({host.stated_speed for host in platform.workers})


def mean_speed(platform: Platform) -> float:
    """That of the workers' cores."""
    speeds = worker_speeds(platform)
    if len(speeds) == 1:
        return speeds[0]
    flops = sum(host.stated_speed * host.cores for host in platform.workers)
    return flops / sum(host.cores for host in platform.workers)


def speed_of_a_log(platform: Platform) -> float:
    """Only the user knows which of several machines a log is from."""
    if platform.reference_speed:
        return platform.reference_speed
    speeds = worker_speeds(platform)
    names = [units.with_prefix(speed, "f") for speed in speeds]
    if len(speeds) > 1:
        raise InputError(
            f"{platform.path}: the workers' speeds differ ({listing(names)}), and nothing says at "
            "which the recorded run times hold; give --reference-speed, or add "
            f'<prop id="{PROPERTY}" value="SPEED"/> to a zone, a cluster or a host'
        )
    if speeds[0] != _PLACEHOLDER:
        note(
            f"Recorded run times are taken to hold at the workers' own speed, {names[0]}, so that "
            "speed does not change them. --reference-speed gives that of the recorded machine."
        )
    return speeds[0]


def speed_of_a_generator(platform: Platform) -> float:
    """Its run times were recorded nowhere, so they can hold at the platform's mean speed."""
    if platform.reference_speed:
        return platform.reference_speed
    speed = mean_speed(platform)
    if len(worker_speeds(platform)) > 1:
        name = units.with_prefix(speed, "f")
        note(f"The generator's run times hold at the mean speed of the workers' cores, {name}.")
    return speed
