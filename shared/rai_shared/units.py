"""Sizes and durations, as people write and read them."""

import re

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MINUTE, HOUR, DAY = 60, 3600, 86400

_NUMBER = r"[0-9]{1,19}(?:\.[0-9]{1,9})?"
_SIZE = re.compile(rf"({_NUMBER})\s*(?:([kmgt])i?)?b?")
_SPAN = re.compile(rf"({_NUMBER})\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*")
_CLOCK = re.compile(r"([0-9]{1,4}):([0-5][0-9]):([0-5][0-9])")
_LARGEST_SIZE = 1 << 60  # past every limit, and within the integers that a database holds
_LONGEST = 1000 * 365 * DAY  # past every limit, and still exact to the millisecond
_SECONDS_IN = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}


def parse_size(text: str) -> int:
    """Bytes. As in Docker, `G`, `GB` and `GiB` are all powers of 1024."""
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size; write it like 512MiB or 4GiB")
    return min(round(float(match[1]) * (1 << 10 * " kmgt".index(match[2] or " "))), _LARGEST_SIZE)


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `90s`, `1h30m` or `1:30:00`."""
    return round(min(_seconds_in(text), _LONGEST), 3)


def _seconds_in(text: str) -> float:
    spelled = text.strip().lower()
    if re.fullmatch(_NUMBER, spelled):
        return float(spelled)
    if clock := _CLOCK.fullmatch(spelled):
        return int(clock[1]) * HOUR + int(clock[2]) * MINUTE + int(clock[3])
    if not re.fullmatch(f"(?:{_SPAN.pattern})+", spelled):
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 10m or 1h30m")
    return sum(float(count) * _SECONDS_IN[unit[0]] for count, unit in _SPAN.findall(spelled))


def size_text(size: float) -> str:
    for unit, factor in (("TiB", 1 << 40), ("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if size >= factor:
            return f"{round(size / factor, 2):.15g}{unit}"
    return f"{size:g}B"


def exact_size_text(size: int) -> str:
    """Reads back as the same size."""
    return size_text(size) if parse_size(size_text(size)) == size else f"{size}B"


def duration_text(seconds: float) -> str:
    hours, rest = divmod(round(seconds, 3), HOUR)
    parts = zip((hours, *divmod(rest, MINUTE)), "hms", strict=True)
    return "".join(f"{round(count, 3):.15g}{unit}" for count, unit in parts if count) or "0s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
