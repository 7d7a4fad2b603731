"""The scheduler's settings, from slurm.conf and from `--slurm`. The defaults are Slurm's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from simsched.base import units
from simsched.base.errors import InputError, choices_hint, located
from simsched.files.slurm_text import slurm_count, slurm_time, whole_minutes
from simsched.options.declare import OneOf
from simsched.platform.slurm.config import SlurmConfig, default_memory, is_yes


@dataclass
class SlurmSettings:
    backfills: bool = True
    bf_interval: float = 30.0
    bf_window: float = 86400.0
    bf_max_job_test: int = 500
    is_multifactor: bool = True
    gives_whole_nodes: bool = False
    consumable: str = "core_memory"  # what follows CR_ in SelectTypeParameters
    memory_per_cpu: float = 0.0  # the defaults for a job, in bytes
    memory_per_node: float = 0.0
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
    cluster: str = ""
    partition_priorities: dict[str, float] = field(default_factory=dict)
    qos_priorities: dict[str, float] = field(default_factory=dict)
    max_times: dict[str, float] = field(default_factory=dict)  # of partitions, from --slurm
    stated: set[str] = field(default_factory=set)  # the fields that do not rest on a default
    obsolete_key: str = ""  # one that shows the file to be from before Slurm 23.11

    @property
    def has_weights(self) -> bool:
        of_the_job = self.age_weight or self.job_size_weight
        return bool(
            of_the_job or self.fair_share_weight or self.partition_weight or self.qos_weight
        )

    @property
    def counts_memory(self) -> bool:
        return self.consumable.endswith("memory")


def _plugin(kind: str, wanted: str, *others: str) -> Callable[[str], bool]:
    """Whether the value is this plugin of its kind, such as sched/backfill."""
    known = OneOf(tuple(f"{kind}/{name}" for name in (wanted, *others)))
    return lambda text: known(text if "/" in text else f"{kind}/{text}") == known.names[0]


def _consumable(text: str) -> str:
    """The other flags in the list do not say what is given out."""
    known = ("cpu", "core", "socket", "memory", "cpu_memory", "core_memory", "socket_memory")
    flags = [flag.strip().lower().removeprefix("cr_") for flag in text.split(",")]
    return next((flag for flag in flags if flag in known), "core")


def _period(text: str) -> float:
    if not 0 < (seconds := slurm_time(text)) < math.inf:
        raise InputError(f"cannot use {text!r}; expected a time above 0")
    return seconds


def _suspend_time(text: str) -> float:
    is_off = text.lower() in ("-1", "none", "infinite", "unlimited")
    return math.inf if is_off else units.whole(text)


_SELECT_PLUGINS = ("linear", "cons_tres", "cons_res", "cray_aries", "cray", "serial")
# For each of Slurm's keys, our field and how its value is read.
_KEYS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "SchedulerType": ("backfills", _plugin("sched", "backfill", "builtin")),
    "bf_interval": ("bf_interval", lambda text: math.inf if text == "-1" else units.count(text)),
    "bf_window": ("bf_window", lambda text: 60.0 * units.count(text)),
    "bf_max_job_test": ("bf_max_job_test", units.count),
    "SelectType": ("gives_whole_nodes", _plugin("select", *_SELECT_PLUGINS)),
    "SelectTypeParameters": ("consumable", _consumable),
    "DefMemPerCPU": ("memory_per_cpu", default_memory),
    "DefMemPerNode": ("memory_per_node", default_memory),
    "PriorityType": ("is_multifactor", _plugin("priority", "multifactor", "basic")),
    "PriorityWeightAge": ("age_weight", slurm_count),
    "PriorityWeightFairshare": ("fair_share_weight", slurm_count),
    "PriorityWeightJobSize": ("job_size_weight", slurm_count),
    "PriorityWeightPartition": ("partition_weight", slurm_count),
    "PriorityWeightQOS": ("qos_weight", slurm_count),
    "PriorityFavorSmall": ("favors_small", is_yes),
    "PriorityMaxAge": ("max_age", _period),
    "PriorityDecayHalfLife": ("half_life", slurm_time),
    "PriorityCalcPeriod": ("calc_period", _period),
    "SuspendTime": ("suspend_time", _suspend_time),
    "SuspendTimeout": ("suspend_timeout", units.whole),
    "ClusterName": ("cluster", str),
}
# These take a name after a dot. Slurm keeps a QOS's priority in its database.
_KEYS_WITH_A_NAME: dict[str, tuple[str, Callable[[str], Any]]] = {
    "PriorityJobFactor.PARTITION": ("partition_priorities", units.whole),
    "MaxTime.PARTITION": ("max_times", whole_minutes),
    "QOSPriority.NAME": ("qos_priorities", units.whole),
}
_BY_LOWER_CASE = {key.lower(): entry for key, entry in _KEYS.items()}
_BY_PREFIX = {key.lower().partition(".")[0]: entry for key, entry in _KEYS_WITH_A_NAME.items()}
# Slurm had dropped these by 23.11, the version that changed two defaults.
_OBSOLETE_KEYS = (
    "fastschedule",
    "cachegroups",
    "checkpointtype",
    "jobcheckpointdir",
    "cryptotype",
    "accountingstorageloc",
    "accountingstorejobcomment",
    "memlimitenforce",
    "chosloc",
    "sallocdefaultcommand",
    "schedulerport",
    "schedulerauth",
    "schedulerrootfilter",
    "defaultstoragetype",
    "defaultstoragehost",
    "defaultstorageloc",
    "msgaggregationparams",
)


def settings_of(config: SlurmConfig | None, overrides: Sequence[str]) -> SlurmSettings:
    settings = SlurmSettings()
    if config:
        _take_the_file(settings, config)
    with located("--slurm"):
        for key, value in _overridden(overrides):
            if not _set(settings, key, value):
                hint = choices_hint(key, [*_KEYS, *_KEYS_WITH_A_NAME])
                raise InputError(f"{key} is not a setting that is modelled; {hint}")
    return settings


def overridden_fields(overrides: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each key of `--slurm` as it was typed, and the field that it sets."""
    for key, _ in _overridden(overrides):
        prefix, dot, _ = key.lower().partition(".")
        yield key, (_BY_PREFIX if dot else _BY_LOWER_CASE)[prefix][0]


def pairs_of(config: SlurmConfig) -> Iterator[tuple[str, str, str]]:
    """The place, the key and the value of each setting, those in SchedulerParameters too."""
    for line in config.settings:
        for key, text in line.pairs.items():
            for name, value in _taken_apart(line.spelling[key], text):
                yield line.place, name, value


def _take_the_file(settings: SlurmSettings, config: SlurmConfig) -> None:
    settings.partition_priorities = {n: p.job_factor for n, p in config.partitions.items()}
    for _, key, value in pairs_of(config):
        if key.lower() in _OBSOLETE_KEYS:
            settings.obsolete_key = key
        elif value.lower() == "select/cons_res":
            settings.obsolete_key = f"{key}={value}"
    if settings.obsolete_key:
        settings.is_multifactor = False
        settings.gives_whole_nodes = True
    for place, key, value in pairs_of(config):
        with located(place):
            _set(settings, key, value)


def _overridden(overrides: Sequence[str]) -> Iterator[tuple[str, str]]:
    for override in overrides:
        yield from _taken_apart(*override.split("=", 1))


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
    if not (entry := (_BY_PREFIX if dot else _BY_LOWER_CASE).get(prefix.lower())):
        return False
    our_name, read = entry
    with located(key):
        if dot:
            getattr(settings, our_name)[name] = read(value)
        else:
            setattr(settings, our_name, read(value))
    settings.stated.add(our_name)
    return True
