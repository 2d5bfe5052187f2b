"""When a line of a log was printed, as far as the line itself says."""

import re
from datetime import datetime, timedelta

# ISO 8601 as far as it is known: 2026-12-30T10:00:01.5+01:00, --12-30T10:00:01, T10:00:01.
_TIME = re.compile(r"(?:(\d{4}|-)-(\d\d)-(\d\d))?T(\d\d):(\d\d):(\d\d(?:\.\d{1,9})?)(Z|[+-]\d\d:?\d\d)?", re.ASCII)
_ANY_LEAP_YEAR, _DAY = 2000, 86400


def seconds_between(first: str, second: str) -> float | None:
    """Positive if `second` is later. Only what both say counts: a year, a date or a zone that one lacks is left out."""
    one, other = _TIME.fullmatch(first), _TIME.fullmatch(second)
    if not one or not other:
        return None
    dated, zoned = bool(one[2] and other[2]), bool(one[7] and other[7])
    with_year = dated and "-" not in (one[1], other[1])

    def moment(time: re.Match[str]) -> datetime:
        year, month, day = time[1] if with_year else _ANY_LEAP_YEAR, time[2] if dated else 1, time[3] if dated else 1
        east = 0 if not zoned or time[7] == "Z" else int(time[7][:3]) * 60 + int(time[7][0] + time[7][-2:])
        clock = timedelta(hours=int(time[4]), minutes=int(time[5]) - east, seconds=float(time[6]))
        return datetime(int(year), int(month), int(day)) + clock

    try:
        gap = (moment(other) - moment(one)).total_seconds()
    except (ValueError, OverflowError):  # no such date
        return None
    # With no date, 00:01 follows 23:59. Likewise January follows December.
    period = None if with_year else 366 * _DAY if dated else _DAY
    return gap if period is None else (gap + period / 2) % period - period / 2
