"""The options of `simsched platform make`."""

from simsched.base import units
from simsched.options.declare import option, several
from simsched.options.power import SleepStateOptions


def _speed_and_share(value: object) -> tuple[float, float]:
    speed, _, share = str(value).partition(":")
    return units.flops.positive(speed), units.number.positive(share or 1)


class MakeOptions(SleepStateOptions):
    hosts: int = option(64, units.count, "N", "The number of hosts.")
    cores: int = option(1, units.count, "N", "The cores of each host.")
    memory: float | None = option(None, units.whole_bytes, "SIZE", "The memory of each host.")
    gpus: int | None = option(None, units.whole, "N", "The GPUs of each host.")
    gpu_model: str | None = option(None, str, "NAME", "The model of the hosts' GPUs.")
    speeds: tuple[tuple[float, float], ...] = option(
        ((1e9, 1.0),),
        several(_speed_and_share),
        "SPEED[:SHARE],...",
        "The speeds, and their shares of the hosts, such as 1Gf:3,4Gf:1. Default: 1Gf.",
    )
    reference_speed: float | None = option(
        None,
        units.flops.positive,
        "SPEED",
        "The speed at which recorded run times hold. Default: that of the most hosts.",
    )
    fanout: tuple[int, ...] = option(
        (),
        several(units.count),
        "N,...",
        "For a tree, the children of a switch at each level, from the top. Default: 2,2.",
    )
    bandwidth: float = option(
        1.25e9, units.bandwidth.positive, "RATE", "The bandwidth of a host's link."
    )
    uplink: float = option(
        1.25e9, units.bandwidth.positive, "RATE", "The bandwidth of a link between switches."
    )
    latency: float = option(1e-5, units.seconds, "TIME", "The latency of every link.")
