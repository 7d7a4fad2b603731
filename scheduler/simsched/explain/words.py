"""Times and lists, as a story tells them."""

from collections.abc import Iterable

from simsched.base.errors import InputError, choices_hint, listing
from simsched.base.readable import LONGEST_IN_SECONDS, duration_text, moment_text
from simsched.base.units import plain


def at(time: float) -> str:
    """In seconds, as the tables have it, and as the report's charts have it."""
    return _both(time, moment_text(time))


def lasting(seconds: float) -> str:
    return _both(seconds, duration_text(seconds))


def _both(seconds: float, readable: str) -> str:
    return f"{plain(seconds)} s" + (f" ({readable})" if seconds >= LONGEST_IN_SECONDS else "")


def some(noun: str, ids: Iterable[str]) -> str:
    """Such as "job 3" or "jobs 3, 4"."""
    names = dict.fromkeys(ids)
    return f"{noun}{'s' if len(names) > 1 else ''} {listing(names, 6)}"


def unknown(noun: str, name: str, ids: Iterable[str]) -> InputError:
    return InputError(
        f"the result has no {noun} {name!r}; {choices_hint(name, dict.fromkeys(ids))}"
    )
