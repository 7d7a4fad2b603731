"""Keys such as "score.a", which set one parameter of a rule or of a generator."""

from dataclasses import replace
from functools import partial
from typing import Any

from simsched.base.errors import InputError, choices_hint, located
from simsched.base.rules import Spec, describe
from simsched.files.rules import RuleKind
from simsched.options.declare import assignments
from simsched.runs.kinds import KINDS
from simsched.workload.source import is_generator


def owner(name: str) -> str:
    """The option that a key sets, in whole or in part."""
    return name.partition(".")[0]


def is_parameter(name: str) -> bool:
    return "." in name


def options_with_parameters(kind: str) -> list[str]:
    declared = KINDS[kind].options.declared()
    rules = [name for name in declared if isinstance(declared[name].convert, RuleKind)]
    return ["workload", *rules, *declared.keys() & {"slurm"}]


def check_parameter(kind: str, name: str) -> None:
    if owner(name) not in (known := options_with_parameters(kind)):
        hint = choices_hint(owner(name), known)
        raise InputError(f"{name}: only a rule or a generator has parameters; {hint}")


def with_parameters(kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The same settings, with each parameter put into its rule. None leaves the rule's default."""
    whole = {name: value for name, value in settings.items() if not is_parameter(name)}
    for name, value in settings.items():
        if is_parameter(name) and value is not None:
            option, _, parameter = name.partition(".")
            rule = whole.get(option) or KINDS[kind].options.declared()[option].default
            if option == "policy":
                rule = rule or "easy"  # of the two defaults, only it has parameters of its own
            with located(name):
                if option == "workload" and not is_generator(rule, KINDS[kind].generators):
                    raise InputError(f"{rule} is a file, and has no parameters; use a generator")
                if option == "slurm":
                    whole[option] = (*assignments(rule), f"{parameter}={value}")
                else:
                    whole[option] = _with_parameter(rule, parameter, value)
    return whole


def _with_parameter(rule: Any, parameter: str, value: Any) -> Any:
    if rule is None:
        raise InputError("no rule is named that could take it; name one")
    if isinstance(rule, str):
        if "," in str(value):
            raise InputError(f"cannot use {value!r}; a parameter is one value, with no comma")
        spec = Spec.parse(rule)
        return str(replace(spec, named=spec.named | {parameter: value}))
    if not callable(rule):
        raise InputError(f"this {describe(rule)} is made already; give its class instead")
    bound = partial(rule, **{parameter: value})
    if not isinstance(rule, type):
        vars(bound).update(getattr(rule, "__dict__", {}))  # such as `fixed_keys`
    return bound
