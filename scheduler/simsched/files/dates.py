"""Dates and durations, as tables and accounting logs write them."""

import math
import re
from datetime import UTC, datetime
from functools import cached_property

from simsched.base import units
from simsched.base.bounds import clock_origin
from simsched.base.errors import InputError

_SERIAL_DATES = 36_526, 54_789  # the years 2000 to 2050, as a spreadsheet counts days
_CLOCK = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)\b(.*)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?! \d:)")
_MONTH_NAMED = re.compile(r"(\d\d?)[ -]([A-Za-z]{3})[a-z]*[ -](\d{4})\b(.*)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_LAST = re.compile(r"(?<![\d./-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?![\d./-])")
_TIME_OF_DAY = re.compile(r"[ ,T]*(?:(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([AP]M)?)?", re.I)
_ISO_REMEDY = "write dates as in 2024-05-31T14:00:00"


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


def is_written_as_a_date(time: object) -> bool:
    """For a time that has been read without fault."""
    try:
        units.seconds(str(time).replace(",", "."))
    except InputError:
        return True
    return False


def on_the_clock(time: float, origin: float) -> float:
    """A time from outside the workload. On a workload with dates, seconds count from `origin`."""
    if not clock_origin(time):
        return origin + time
    if not origin:
        raise InputError(
            f"{time:.15g} s is a date, but the workload's times are not; "
            "give seconds on the workload's clock"
        )
    return time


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


def could_be_serial_dates(times: list[float]) -> bool:
    """Whether a spreadsheet may have saved dates as these numbers."""
    first, last = _SERIAL_DATES
    return bool(times) and first < min(times) and max(times) < last


class Calendar:
    """Reads the times of one table, which a spreadsheet may have saved as 3/14/2024 9:00."""

    def __init__(self, table: str) -> None:
        self._table = table

    def moment(self, text: str) -> float:
        if _ISO_DATE.match(text):
            return moment(text)
        if match := _YEAR_FIRST.match(text):
            return _timestamp(text, int(match[1]), int(match[2]), int(match[3]), match[4])
        if (match := _MONTH_NAMED.match(text)) and match[2].lower() in _MONTHS:
            month = _MONTHS.index(match[2].lower()) + 1
            return _timestamp(text, int(match[3]), month, int(match[1]), match[4])
        if not (match := _YEAR_LAST.match(text)):
            return moment(text)
        first, second, year = int(match[1]), int(match[3]), match[4]
        # Nobody writes the month first with dots.
        day_first = match[2] == "." or (first != second and self._is_day_first(text))
        if len(year) == 2 and day_first and match[2] != ".":
            raise InputError(f"{text!r} may begin with the day or the year; {_ISO_REMEDY}")
        day, month = (first, second) if day_first else (second, first)
        full_year = int(year) if len(year) == 4 else datetime.strptime(year, "%y").year
        return _timestamp(text, full_year, month, day, text[match.end() :])

    def _is_day_first(self, text: str) -> bool:
        if len(self._places_of_days) != 1:
            raise InputError(
                f"the file's dates do not show whether {text!r} has the day or the month first; "
                + _ISO_REMEDY
            )
        return 1 in self._places_of_days

    @cached_property
    def _places_of_days(self) -> set[int]:
        """A number over 12 can only be a day."""
        dates = (date for date in _YEAR_LAST.finditer(self._table) if date[2] != ".")
        return {place for date in dates for place in (1, 3) if int(date[place]) > 12}


def _timestamp(text: str, year: int, month: int, day: int, time_of_day: str) -> float:
    try:
        if not (clock := _TIME_OF_DAY.fullmatch(time_of_day)):
            raise ValueError
        hour, minute, second = int(clock[1] or 0), int(clock[2] or 0), float(clock[3] or 0)
        if clock[4]:
            hour = hour % 12 + (12 if clock[4].upper() == "PM" else 0)
        return datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp() + second
    except ValueError:
        raise InputError(f"cannot read {text!r}; {_ISO_REMEDY}") from None
