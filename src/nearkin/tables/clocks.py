"""Times of day and durations as people type them, read as seconds."""

import math
import re

DAY = 86_400

CLOCK = r"(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))(?: ?([ap])\.?m\.?)?"
_CLOCK = re.compile(CLOCK, re.IGNORECASE)

_SECONDS = {
    r"w(?:ee)?ks?|w": 7 * DAY,
    r"days?|d": DAY,
    r"h(?:ou)?rs?|h": 3600,
    r"min(?:ute)?s?|m": 60,
    r"sec(?:ond)?s?|s": 1,
}
_DURATION = re.compile(
    r"(-?)(?:P(?=\d+D|T))?"
    + "".join(rf"(?:T?(\d+(?:\.\d+)?) ?(?:{unit}),? ?(?:and )?)?" for unit in _SECONDS)
    + r"(?:(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?))?",
    re.IGNORECASE,
)


def parse_clock(text: str) -> float:
    """Seconds since midnight, or NaN if the cell is no time of day."""
    if not (match := _CLOCK.fullmatch(text)):
        return math.nan
    hour, minute, second = (float(part.replace(",", ".")) for part in match.groups("0")[:3])
    if match[4]:
        hour = hour % 12 + 12 * (match[4].lower() == "p")
    seconds = 3600 * hour + 60 * minute + second
    return seconds if minute < 60 and second < 61 and seconds <= DAY else math.nan


def parse_duration(text: str) -> float:
    """The seconds in `2h 50m`, `PT2H50M`, `2:50:00` or `170:00`, or NaN."""
    if not (match := _DURATION.fullmatch(text)) or not any(match.groups()[1:]):
        return math.nan
    sign, *parts = match.groups("0")
    sizes = zip(parts, [*_SECONDS.values(), 3600, 60, 1], strict=True)
    return (-1 if sign else 1) * sum(float(part.replace(",", ".")) * size for part, size in sizes)


def clock_text(seconds: float) -> str:
    minutes, second = divmod(round(seconds) % DAY, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + f":{second:02}" * (second > 0)


def duration_text(seconds: float) -> str:
    minutes, second = divmod(round(abs(seconds)), 60)
    return f"{'-' * int(seconds < 0)}{minutes // 60}:{minutes % 60:02}:{second:02}"
