"""Dates and times as people spell them."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import cast

from django.utils import timezone

from throughline_site.core.markdown import clip
from throughline_site.core.refusals import Invalid

_LONGEST, _EARLIEST_YEAR, _LATEST_YEAR = 80, 1970, 9000
_UNIT_MINUTES = {
    **dict.fromkeys(("m", "min", "minute"), 1),
    **dict.fromkeys(("h", "hr", "hour"), 60),
    **dict.fromkeys(("d", "day"), 1440),
    **dict.fromkeys(("w", "wk", "week"), 7 * 1440),
    **dict.fromkeys(("mo", "month"), 30 * 1440),
    **dict.fromkeys(("y", "yr", "year"), 365 * 1440),
}
_COUNTS = {"": 1, "a": 1, "an": 1} | {
    word: count for count, word in enumerate(("one", "two", "three", "four", "five", "six", "seven"), 1)
}
_PART = re.compile(
    rf"({'|'.join(_COUNTS)}|[0-9]{{1,6}}(?:\.[0-9]+)?)\s*({'|'.join(_UNIT_MINUTES)})s?(?![a-z])[ ,]*(?:and )?"
)
_TIME = re.compile(r"(at )?[0-9]{1,2}(?=:| ?[ap]m)[0-9:]* ?([ap]m)? ?(utc|z|[+-][0-9:]+)?")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def read_date(text: str, zone: tzinfo = UTC, today: datetime | None = None) -> datetime:
    """Raises ValueError, with words that follow the text. With `today`, the year or the day may be left out."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _spelled(text, today)
    if not _EARLIEST_YEAR <= moment.year <= _LATEST_YEAR:
        raise ValueError(f"is not between the years {_EARLIEST_YEAR} and {_LATEST_YEAR}")
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def _spelled(text: str, today: datetime | None) -> datetime:
    from dateutil import parser

    if len(text) > _LONGEST or text.isdecimal():
        raise ValueError("is not a date")
    text = re.sub(r"(?i)(GMT|UTC)(?=[+-])", "", text)  # dateutil would turn the sign round
    year_first = re.match(r"[0-9]{4}\D", text)
    try:
        with warnings.catch_warnings(action="error"):  # an unknown time zone would be dropped
            one, other = (
                parser.parse(text, default=today or datetime(year, 1, 1), dayfirst=day_first and not year_first)
                for day_first, year in ((False, 4), (True, 8))
            )
    except (ValueError, OverflowError, Warning):
        raise ValueError("is not a date") from None
    if one != other:
        raise ValueError("can be read as two dates")
    return cast(datetime, one)


def start_of(since: str, now: datetime) -> datetime:
    """The moment that a duration, a day's name or a date points back to. By default, the last working day's start."""
    now = timezone.localtime(now)
    midnight = datetime.combine(now, time())
    text = re.sub(r"^(since )?(the )?(last |past )?| ago$", "", " ".join(since.lower().split()))
    days_back = {"": {0: 3, 6: 2}.get(now.weekday(), 1), "today": 0, "yesterday": 1, "this week": now.weekday()}
    days_back |= {"this month": now.day - 1}
    for number, name in enumerate(_WEEKDAYS):
        days_back[name] = days_back[name[:3]] = (now.weekday() - number) % 7 or 7 * ("last" in since.lower())
    if text in days_back:
        return timezone.make_aware(midnight - timedelta(days_back[text])).astimezone(UTC)
    if len(text) <= _LONGEST and not _PART.sub("", text):
        parts = _PART.findall(text)
        minutes = sum((_COUNTS.get(count) or float(count)) * _UNIT_MINUTES[unit] for count, unit in parts)
        return now.astimezone(UTC) - timedelta(minutes=min(minutes, now.timestamp() / 60))
    day, _, rest = text.partition(" ")
    if day in days_back and _TIME.fullmatch(rest):  # "yesterday 17:00"
        midnight, text = midnight - timedelta(days_back[day]), rest
    try:
        zone = timezone.get_current_timezone()
        is_a_time = _TIME.fullmatch(text)
        moment = read_date(text.upper(), zone, midnight if is_a_time else midnight.replace(day=1))
        if moment > now and not (is_a_time or re.search("[0-9]{4}", text)):  # "24 Dec", said in January
            with suppress(ValueError):
                moment = moment.replace(year=moment.year - 1)
        if moment > now:
            raise ValueError("is in the future")
    except ValueError as error:
        raise Invalid(
            f"`since` ({clip(since, _LONGEST)}) {error}; write it like 12h, 3 days, yesterday, monday or {now:%F}."
        ) from None
    return moment
