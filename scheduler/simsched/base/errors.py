"""The exceptions that simsched raises on purpose."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class SimschedError(Exception):
    """Something went wrong, and the message says what to do about it."""


class InputError(SimschedError, ValueError):
    """A file or an option is wrong. The message gives the place and the remedy."""


class SimulationError(SimschedError):
    """The simulation could not be set up or could not finish."""


class PolicyError(SimulationError):
    """A user's rule raised an exception or made an impossible decision."""


def choices_hint(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among the known ones."""
    from difflib import get_close_matches

    names = list(known)
    if close := get_close_matches(name, names, 1) or get_close_matches(name.lower(), names, 1):
        return f"did you mean {close[0]!r}?"
    return f"expected one of {listing(names, 12)}" if names else "there are none"


def listing(names: Iterable[object], most: int = 5) -> str:
    items = list(names)
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
