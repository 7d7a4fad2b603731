"""The [tune] table: the values that each key may take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from simsched.base import units
from simsched.base.errors import InputError, choices_hint, located
from simsched.base.private_paths import distinct_names, without_folders
from simsched.files.rules import RuleKind
from simsched.options.declare import as_json, file, switch
from simsched.runs.kinds import KINDS
from simsched.study.axes import label, with_dotted_keys
from simsched.study.keys import Keys, table_of, with_paths
from simsched.study.model import INPUTS, Study
from simsched.study.parameters import check_parameter, is_parameter, owner

if TYPE_CHECKING:
    from optuna import Trial

_OF_A_RANGE = ("low", "high", "log", "step")
_FIGURES = 4


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False
    step: float | None = None

    @property
    def extremes(self) -> list[Any]:
        return [self._tidy(self.low), self._tidy(self.high)]

    def draw(self, trial: "Trial", name: str) -> Any:
        if self._is_whole:
            low, high, step = int(self.low), int(self.high), int(self.step or 1)
            return trial.suggest_int(name, low, high, step=step, log=self.log)
        return self._tidy(
            trial.suggest_float(name, self.low, self.high, step=self.step, log=self.log)
        )

    def recorded(self, value: float) -> float:
        return value

    def summary(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def _is_whole(self) -> bool:
        return self.step is not None and self.step % 1 == self.low % 1 == 0

    def _tidy(self, value: float) -> float:
        """Few digits, so that the value that is reported is the very one that ran."""
        if self._is_whole:
            return int(value)
        span = self.step or min(self.high - self.low, value if self.log else math.inf)
        return min(
            max(round(value, _FIGURES - 1 - math.floor(math.log10(span))), self.low), self.high
        )


@dataclass(frozen=True)
class Choices:
    extremes: list[Any]  # any of them could be the one that a rule refuses

    def draw(self, trial: "Trial", name: str) -> Any:
        return self.extremes[trial.suggest_categorical(name, range(len(self.extremes)))]

    def recorded(self, value: Any) -> Any:
        """In JSON, with only the folders that tell it from the other choices."""
        if isinstance(plain := as_json(value), str):
            return distinct_names(map(label, self.extremes))[plain]
        return without_folders(plain)

    def summary(self) -> dict[str, Any]:
        return {"extremes": list(map(self.recorded, self.extremes))}


def read_ranges(keys: Keys, study: Study) -> dict[str, Range | Choices]:
    table = with_dotted_keys(study.kind, table_of("tune", keys.values))
    if not table:
        raise InputError(
            'there is nothing to tune; add [tune], and below it, say, "score.a" = [0, 5]'
        )
    ranges: dict[str, Range | Choices] = {}
    for name, given in table.items():
        with located(f"tune: {name}"):
            _check_name(name, study)
            ranges[name] = _read(given)
            if isinstance(choices := ranges[name], Choices):
                move = (keys.folder_of("tune").absolute()).joinpath
                ranges[name] = Choices(
                    [with_paths(study.kind, name, v, move) for v in choices.extremes]
                )
            if not is_parameter(name):
                _check_option(name, study.kind, ranges[name])
    return ranges


def _check_name(name: str, study: Study) -> None:
    declared = KINDS[study.kind].options.declared()
    if owner(name) in (*INPUTS, "seed", "window"):
        raise InputError(
            "it is a part of the problem, not of its solution; tune a rule or an option"
        )
    if is_parameter(name):
        check_parameter(study.kind, name)
    elif name not in declared:
        raise InputError(f"there is no such option; {choices_hint(name, declared)}")
    if name in study.within or owner(name) in study.within:
        raise InputError("it is also an axis of within; keep one of the two")


def _check_option(name: str, kind: str, values: Range | Choices) -> None:
    options = KINDS[kind].options
    convert = options.declared()[name].convert
    if isinstance(values, Range) and (convert is file or isinstance(convert, RuleKind)):
        raise InputError(f'it takes no number; tune one of its parameters, as in "{name}.a"')
    converted = [options.convert({name: value}).get(name) for value in values.extremes]
    if isinstance(values, Range) and not values.step and convert in (units.count, units.whole):
        raise InputError(
            "it takes whole numbers; "
            f"write {{ low = {converted[0]}, high = {converted[1]}, step = 1 }}"
        )


def _read(given: Any) -> Range | Choices:
    if isinstance(given, Mapping):
        return _range(given)
    if not isinstance(given, list | tuple) or len(given) < 2:
        raise InputError(f"cannot use {given!r}; expected [LOW, HIGH], or a list of choices")
    if len(given) == 2 and all(isinstance(v, Real) and not isinstance(v, bool) for v in given):
        return _range({"low": given[0], "high": given[1]})
    if len(set(map(label, given))) < len(given):
        raise InputError("two of the choices have one name; drop one")
    return Choices(list(given))


def _range(table: Mapping[str, Any]) -> Range:
    for key in table:
        if key not in _OF_A_RANGE:
            raise InputError(f"unknown key {key!r}; {choices_hint(key, _OF_A_RANGE)}")
    if "low" not in table or "high" not in table:
        raise InputError("a range needs both ends; write { low = 0, high = 5 }")
    low, high = (units.signed(units.number)(str(table[end])) for end in ("low", "high"))
    log = switch(table.get("log", False))
    step = units.number.positive(table["step"]) if "step" in table else None
    if low >= high:
        raise InputError(f"{low:g} is not under {high:g}; give the low end first")
    if log and (low <= 0 or (step and (step != 1 or low % 1))):
        raise InputError("with log, start above 0, and give no step but 1, for whole numbers")
    if step and not math.isclose(steps := (high - low) / step, round(steps)):
        raise InputError(f"steps of {step:g} from {low:g} miss {high:g}; change one of the three")
    return Range(low, high, log, step)
