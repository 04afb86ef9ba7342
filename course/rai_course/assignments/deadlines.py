"""Moments as staff write and read them. None is guessed at."""

import functools
import math
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from rai_shared.models.assignments import Assignment

_EXAMPLE = "2027-02-01 23:59 America/Chicago"
_DATE = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
_MOMENT = re.compile(
    rf"(?P<date>{_DATE})(?:,? +|T)"
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:\.[0-9]+)?)?"
    r" *(?:(?P<half>[ap])\.?m\b\.?)? *(?P<zone>\S*)",
    re.IGNORECASE,
)


def parse_moment(text: str, usual_zone: str | None = None) -> tuple[float, str]:
    """Seconds since the epoch, and the zone's name."""
    if not (parts := _MOMENT.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a date with a time; write it like {_EXAMPLE}")
    if not (zone := parts["zone"] or usual_zone):
        raise ValueError(f"{text!r} has no time zone; write it like {_EXAMPLE}")
    hour, minute, second = int(parts["hour"]), int(parts["minute"]), int(parts["second"] or 0)
    if parts["half"] and 1 <= hour <= 12:
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    year, month, day = map(int, re.split("[-/.]", parts["date"]))
    place = _zone_named(zone)
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=place)
    except ValueError as error:
        raise ValueError(f"there is no {text}: {error}") from None
    if not 2000 <= year < 3000:
        raise ValueError(f"{text!r} is not of this millennium; check the year")
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(f"the clocks change around {text}; choose another time, or give an offset such as -05:00")
    return moment.timestamp(), str(place)


def parse_extension(text: str, assignment: Assignment) -> float:
    """A date alone keeps the deadline's time of day."""
    if assignment.deadline and re.fullmatch(_DATE, text.strip()):
        text += f" {datetime.fromtimestamp(assignment.deadline, _zone_named(assignment.zone)):%H:%M:%S}"
    return parse_moment(text, assignment.zone)[0]


def moment_text(seconds: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(seconds, _zone_named(zone)):%Y-%m-%d %H:%M:%S} {zone}"


def due_text(assignment: Assignment) -> str:
    return f"due {moment_text(assignment.deadline, assignment.zone)}" if assignment.deadline else "without a deadline"


def iso_text(seconds: float, zone: str) -> str:
    return datetime.fromtimestamp(seconds, _zone_named(zone)).isoformat(" ", "seconds")


def days_later(seconds: float, zone: str, days: int) -> float:
    """At the same time on that zone's clocks, also across a change to summer time."""
    return (datetime.fromtimestamp(seconds, _zone_named(zone)) + timedelta(days=days)).timestamp()


def days_begun(start: float, end: float, zone: str) -> int:
    """By that zone's clocks, so that each day ends at the time of day of `start`."""
    first, last = (datetime.fromtimestamp(each, _zone_named(zone)) for each in (start, end))
    return max(math.ceil((last - first) / timedelta(days=1)), 1)


@functools.cache
def _zone_named(name: str) -> tzinfo:
    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?([-+])([01]?[0-9])(?::?([0-5][0-9]))?", name, re.IGNORECASE):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    # Not CST and its kin: each means several places, and none follows summer time.
    places = {each.lower(): each for each in available_timezones() if "/" in each}
    if name.lower() not in places:
        raise ValueError(
            f"{name!r} is not a time zone; name a place such as America/Chicago, or an offset such as -06:00"
        )
    return ZoneInfo(places[name.lower()])
