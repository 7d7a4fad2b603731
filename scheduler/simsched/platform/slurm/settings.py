"""The scheduler's settings, from slurm.conf and from `--slurm`. The defaults are Slurm's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from simsched.common import units
from simsched.common.errors import InputError, choices_hint, located
from simsched.common.slurm_text import slurm_time
from simsched.options.declare import OneOf
from simsched.platform.slurm.config import SlurmConfig


@dataclass
class SlurmSettings:
    backfills: bool = True
    bf_interval: float = 30.0
    bf_window: float = 86400.0
    bf_max_job_test: int = 500
    is_multifactor: bool = True
    gives_whole_nodes: bool = False
    age_weight: int = 0
    fair_share_weight: int = 0
    job_size_weight: int = 0
    partition_weight: int = 0
    qos_weight: int = 0
    favors_small: bool = False
    max_age: float = 7 * 86400.0
    half_life: float = 7 * 86400.0  # 0 is no decay
    calc_period: float = 300.0
    suspend_time: float = math.inf
    suspend_timeout: float = 30.0
    resume_timeout: float = 60.0
    cluster: str = ""
    partition_priorities: dict[str, float] = field(default_factory=dict)
    qos_priorities: dict[str, float] = field(default_factory=dict)
    not_modelled: dict[str, None] = field(default_factory=dict)

    @property
    def has_weights(self) -> bool:
        of_the_job = self.age_weight or self.job_size_weight
        return bool(
            of_the_job or self.fair_share_weight or self.partition_weight or self.qos_weight
        )


def _is(wanted: str, *others: str) -> Callable[[str], bool]:
    return lambda text: OneOf((wanted, *others))(text) == wanted


def _period(text: str) -> float:
    if not 0 < (seconds := slurm_time(text)) < math.inf:
        raise InputError(f"cannot use {text!r}; expected a time above 0")
    return seconds


def _suspend_time(text: str) -> float:
    is_off = text.lower() in ("-1", "none", "infinite", "unlimited")
    return math.inf if is_off else units.whole(text)


# For each of Slurm's keys, our field and how its value is read.
_KEYS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "SchedulerType": ("backfills", _is("sched/backfill", "sched/builtin")),
    "bf_interval": ("bf_interval", lambda text: math.inf if text == "-1" else units.count(text)),
    "bf_window": ("bf_window", lambda text: 60.0 * units.count(text)),
    "bf_max_job_test": ("bf_max_job_test", units.count),
    "SelectType": ("gives_whole_nodes", lambda text: text.lower() == "select/linear"),
    "PriorityType": ("is_multifactor", _is("priority/multifactor", "priority/basic")),
    "PriorityWeightAge": ("age_weight", units.whole),
    "PriorityWeightFairshare": ("fair_share_weight", units.whole),
    "PriorityWeightJobSize": ("job_size_weight", units.whole),
    "PriorityWeightPartition": ("partition_weight", units.whole),
    "PriorityWeightQOS": ("qos_weight", units.whole),
    "PriorityFavorSmall": ("favors_small", _is("yes", "no")),
    "PriorityMaxAge": ("max_age", _period),
    "PriorityDecayHalfLife": ("half_life", slurm_time),
    "PriorityCalcPeriod": ("calc_period", _period),
    "SuspendTime": ("suspend_time", _suspend_time),
    "SuspendTimeout": ("suspend_timeout", units.whole),
    "ResumeTimeout": ("resume_timeout", units.whole),
    "ClusterName": ("cluster", str),
}
_BY_LOWER_CASE = {key.lower(): key for key in _KEYS}
# These take a name after a dot. Slurm keeps a QOS's priority in its database.
_BY_NAME = {"priorityjobfactor": "partition_priorities", "qospriority": "qos_priorities"}
_OTHERS_THAT_MATTER = (
    *("preempttype", "priorityflags", "priorityweighttres", "priorityweightassoc", "overtimelimit"),
    *("priorityusageresetperiod", "topologyplugin", "licenses", "defmempercpu"),
    *("defmempernode", "maxmempercpu", "maxmempernode", "jobsubmitplugins", "completewait"),
    *("suspendexcnodes", "suspendexcparts", "suspendexcstates", "suspendrate", "resumerate"),
    *("defmempergpu", "defcpupergpu"),
)
_AS_IF_UNSET = ("", "0", "-1", "none", "preempt/none", "topology/none", "infinite", "unlimited")


def settings_of(config: SlurmConfig | None, overrides: Sequence[str]) -> SlurmSettings:
    settings = SlurmSettings()
    if config:
        settings.partition_priorities = {n: p.job_factor for n, p in config.partitions.items()}
        settings.not_modelled |= config.not_modelled
        for line in config.settings:
            with located(line.place):
                for key, value in line.pairs.items():
                    _set_from_the_file(settings, line.spelling[key], value)
    with located("--slurm"):
        for override in overrides:
            for key, value in _taken_apart(*override.split("=", 1)):
                if not _set(settings, key, value):
                    known = [*_KEYS, "PriorityJobFactor.PARTITION", "QOSPriority.NAME"]
                    raise InputError(
                        f"{key} is not a setting that is modelled; {choices_hint(key, known)}"
                    )
    return settings


def overridden_fields(overrides: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each key of `--slurm` as it was typed, and the field that it sets."""
    for override in overrides:
        for key, _ in _taken_apart(*override.split("=", 1)):
            prefix = key.partition(".")[0].lower()
            yield key, _BY_NAME.get(prefix) or _KEYS[_BY_LOWER_CASE[prefix]][0]


def _set_from_the_file(settings: SlurmSettings, written: str, text: str) -> None:
    is_a_parameter = written.lower() == "schedulerparameters"
    for key, value in _taken_apart(written, text):
        if _set(settings, key, value):
            continue
        if is_a_parameter:
            settings.not_modelled[key] = None
        elif _affects_scheduling(key.lower(), value.lower()):
            settings.not_modelled[f"{key}={value}"] = None


def _affects_scheduling(key: str, value: str) -> bool:
    if key == "accountingstorageenforce":
        return any(word in value for word in ("limits", "qos", "safe", "all"))
    if key == "selecttypeparameters":
        return "memory" not in value
    return key in _OTHERS_THAT_MATTER and value not in _AS_IF_UNSET


def _taken_apart(key: str, value: str) -> Iterator[tuple[str, str]]:
    """SchedulerParameters holds a list of settings."""
    is_a_list = key.strip().lower() == "schedulerparameters"
    for item in value.split(",") if is_a_list else [f"{key}={value}"]:
        name, _, setting = item.partition("=")
        if name.strip():
            yield name.strip(), setting.strip()


def _set(settings: SlurmSettings, key: str, value: str) -> bool:
    """False if the key is not one that is modelled."""
    prefix, dot, name = key.partition(".")
    with located(key):
        if dot and prefix.lower() in _BY_NAME:
            getattr(settings, _BY_NAME[prefix.lower()])[name] = units.whole(value)
        elif key.lower() in _BY_LOWER_CASE:
            our_name, read = _KEYS[_BY_LOWER_CASE[key.lower()]]
            setattr(settings, our_name, read(value))
        else:
            return False
    return True
