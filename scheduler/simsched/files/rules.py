"""Turning `NAME:key=value`, `file.py:Name:key=value` or an object into something to call."""

import inspect
import os
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any

from simsched.base.errors import InputError, PolicyError, SimschedError, choices_hint, located
from simsched.files.disk import read_bytes

_PACKAGE = str(Path(__file__).parents[1]) + os.sep
_IN_FILE = re.compile(r"(.+?\.py)(?::([^:=]*))?(?::(.*))?")
_FILE_VALUES = {"fgd": "classes"}  # for a built-in rule whose first value names a file


@dataclass(frozen=True)
class Spec:
    """A rule's name taken apart. The values are still text."""

    file: Path | None
    name: str
    positional: tuple[Any, ...]
    named: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Spec":
        if match := _IN_FILE.fullmatch(text.strip()):
            file, name, values = Path(match[1]).expanduser(), match[2] or "", match[3] or ""
        else:
            file, (name, _, values) = None, text.strip().partition(":")
        pairs = [item.partition("=") for item in values.split(",") if item.strip()]
        positional = tuple(key.strip() for key, equals, _ in pairs if not equals)
        named = {k.strip().replace("-", "_"): v.strip() for k, equals, v in pairs if equals}
        return cls(file, name, positional, named)

    def __str__(self) -> str:
        values = [*self.positional, *(f"{key}={value}" for key, value in self.named.items())]
        return ":".join(filter(None, [str(self.file or ""), self.name, ",".join(values)]))

    def file_read(self) -> Path | None:
        """The user's own file, or else the one that a built-in rule is given."""
        if self.file or self.name not in _FILE_VALUES:
            return self.file
        given = self.named.get(_FILE_VALUES[self.name]) or "".join(self.positional[:1])
        return Path(given).expanduser() if given else None

    def build(self, factories: Mapping[str, Callable[..., Any]]) -> Any:
        """Call the built-in factory of this name. It converts its own values."""
        if self.name not in factories:
            several = set(self.name.split(",")) <= set(factories)
            hint = (
                "give one; in a study, repeat --vary"
                if several
                else choices_hint(self.name, factories)
            )
            raise InputError(f"unknown name {self.name!r}; {hint}")
        factory = factories[self.name]
        _check_arguments(self, factory, 0)
        with located(self.name):
            return factory(*self.positional, **self.named)


def load_rule(
    rule: object,
    method: str,
    arity: int,
    built_in: Mapping[str, Callable[..., Any]],
    *,
    optional: str = "",
    settings: Mapping[str, object] | None = None,
) -> Any:
    """The callable for a rule: a function of `arity` arguments, or an object's `method`.

    With `optional`, the callable takes one more. A user's rule gets it only if it has that name.
    A user's class gets those of the `settings` that it has a parameter for, unless it is given one.
    """
    spec = Spec(None, describe(rule), (), {})
    if isinstance(rule, str | os.PathLike):
        spec = Spec.parse(os.fspath(rule))
        if spec.file is None:
            made = spec.build(built_in)
            return getattr(made, method, made)
        rule = _find_in_file(spec.file, spec.name or method)
    positional = [_literal(text) for text in spec.positional]
    named = {key: _literal(text) for key, text in spec.named.items()}
    if isinstance(rule, partial) and isinstance(rule.func, type):
        positional, named, rule = list(rule.args), rule.keywords, rule.func
        spec = Spec(None, describe(rule), tuple(positional), named)
    taken = {}
    if isinstance(rule, type):
        still_open = list(inspect.signature(rule).parameters)[len(positional) :]
        for name, value in (settings or {}).items():
            if name in still_open and name not in named:
                taken[name] = value
        _check_arguments(replace(spec, named=spec.named | taken), rule, 0)
        with users_code(spec.name):
            rule = rule(*positional, **named, **taken)
        spec, positional, named = Spec(None, spec.name, (), {}), [], {}
    function = getattr(rule, method, rule)
    if not callable(function):
        raise InputError(f"{spec.name} is neither a function nor an object with a {method} method")
    beyond_the_usual = list(inspect.signature(function).parameters.values())[arity:]
    wanted = {p.name: None for p in beyond_the_usual if p.name == optional}
    _check_arguments(replace(spec, named=spec.named | wanted), function, arity)

    def with_optional(*arguments: Any) -> Any:
        last = dict.fromkeys(wanted, arguments[-1])
        return _call_with(function, positional, named | last, *arguments[:-1])

    bound = with_optional if optional else partial(_call_with, function, positional, named)
    bound.__dict__["rule"] = rule
    bound.__dict__["settings"] = taken
    return bound


def from_text(
    make: Callable[..., object], readers: Mapping[str, Callable[[str], object]]
) -> Callable[..., object]:
    """A factory that takes the same values as text. Those that have a reader are read by it."""
    signature = inspect.signature(make)

    def make_from_text(*positional: str, **named: str) -> object:
        values: dict[str, Any] = signature.bind(*positional, **named).arguments
        for name in [name for name in values if name in readers]:
            with located(name):
                values[name] = readers[name](values[name])
        return make(**values)

    make_from_text.__dict__["__signature__"] = signature
    return make_from_text


def owner_of(loaded: Callable[..., Any]) -> object:
    """The function or object behind what `load_rule` returned."""
    return getattr(loaded, "rule", None) or getattr(loaded, "__self__", loaded)


def declared_by(loaded: Callable[..., Any], name: str) -> Any:
    """An attribute of a rule, or None. The rule may be a `partial` or a method of what has it."""
    rule = owner_of(loaded)
    while rule is not None and not hasattr(rule, name):
        rule = rule.func if isinstance(rule, partial) else getattr(rule, "__self__", None)
    return getattr(rule, name, None)


def settings_taken_by(loaded: Callable[..., Any]) -> frozenset[str]:
    """The names of the settings that `load_rule` gave to a user's class."""
    return frozenset(getattr(loaded, "settings", ()))


def optional_hook(loaded: Callable[..., Any] | None, name: str, arity: int) -> Any:
    """Another method of a loaded rule, or None if it has none of that name."""
    method = getattr(owner_of(loaded), name, None) if loaded else None
    if not callable(method):
        return None
    _check_arguments(Spec(None, name, (), {}), method, arity)
    return partial(_call_with, method, [], {})


def items_of(answer: object) -> Iterable[Any]:
    """Of a rule that should give several things, and may have given None, or one by mistake."""
    if isinstance(answer, Iterable):
        return answer
    return [answer] if answer else []


def is_users(rule: object) -> bool:
    if isinstance(rule, str):
        return Spec.parse(rule).file is not None
    return rule is not None


def describe(rule: object) -> str:
    if isinstance(rule, str | os.PathLike):
        return os.fspath(rule)
    if isinstance(rule, partial):
        named = {key: _as_typed(value) for key, value in rule.keywords.items()}
        return str(Spec(None, describe(rule.func), tuple(map(_as_typed, rule.args)), named))
    return str(getattr(rule, "__name__", type(rule).__name__))


def _as_typed(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"[{' '.join(map(_as_typed, value))}]"
    return str(value) if value is None or isinstance(value, Number) else describe(value)


@contextmanager
def users_code(name: str) -> Iterator[None]:
    try:
        yield
    except SimschedError:
        raise
    except (Exception, SystemExit) as error:
        raise blame_user(name, error) from None


def blame_user(name: str, error: BaseException) -> PolicyError:
    """An error that shows the user's own frames, and none of ours."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        frame
        for frame in frames
        if not frame.filename.startswith(_PACKAGE) and not frame.filename.endswith("contextlib.py")
    ]
    lines = [*traceback.format_list(theirs), *traceback.format_exception_only(error)]
    return PolicyError(f"{name} failed\nTraceback (most recent call last):\n{''.join(lines)[:-1]}")


def _call_with(
    function: Callable[..., Any], positional: list[Any], named: dict[str, Any], *arguments: Any
) -> Any:
    try:
        result = function(*arguments, *positional, **named)
    except SimschedError:
        raise
    except (Exception, SystemExit) as error:
        raise blame_user(describe(function), error) from None
    return _guarded(describe(function), result) if isinstance(result, Iterator) else result


def _guarded(name: str, items: Iterator[Any]) -> Iterator[Any]:
    with users_code(name):
        yield from items


def _find_in_file(file: Path, name: str) -> object:
    source = read_bytes(file)
    module = types.ModuleType(f"simsched_rule_{file.stem}")
    module.__file__ = str(file.absolute())
    sys.modules[module.__name__] = module  # dataclasses look their module up
    folder = str(file.absolute().parent)
    sys.path.append(folder)  # for the modules beside it
    known = set(sys.modules)
    try:
        with users_code(str(file)):
            exec(compile(source, module.__file__, "exec"), vars(module))
    finally:
        sys.path.remove(folder)
        for new in set(sys.modules) - known:  # another rule may have its own of these names
            top = Path(folder, new.partition(".")[0])
            if top.is_dir() or top.with_suffix(".py").is_file():
                del sys.modules[new]
    if not hasattr(module, name):
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise InputError(
            f"{file} defines no {name!r}, as in {file}:NAME; {choices_hint(name, own)}"
        )
    return getattr(module, name)


def _check_arguments(spec: Spec, function: Callable[..., Any], arity: int) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind(*[None] * arity, *spec.positional, **spec.named)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "no values"
        given = f", and is called with {arity} arguments" if arity else ""
        raise InputError(f"{spec.name}: {error}; it takes {takes}{given}") from None


def _literal(text: str) -> object:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            pass
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
