"""Dates and durations, as tables and accounting logs write them."""

import math
import re
from datetime import UTC, datetime

from simsched.common import units
from simsched.common.errors import InputError

_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")


def moment(value: object) -> float:
    """Seconds, or ISO 8601. A date with no zone is taken as UTC."""
    text = str(value).strip()
    try:
        if not re.match(r"\d{4}-\d\d-\d\d", text):
            return units.seconds(text)
        date = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"cannot read {text!r}; expected seconds from 0 up, or a date as in 2024-05-31T14:00:00"
        ) from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


def duration(value: object) -> float:
    """Seconds, a quantity, or [D-]HH:MM:SS."""
    text = str(value).strip()
    if text.lower() in ("unlimited", "infinite"):
        return math.inf
    if ":" not in text:
        return units.seconds(text)
    if not (match := _CLOCK.fullmatch(text)):
        raise InputError(f"cannot read {text!r}; write hours, minutes and seconds, as in 01:30:00")
    return ((int(match[1] or 0) * 24 + int(match[2])) * 60 + int(match[3])) * 60 + float(match[4])
