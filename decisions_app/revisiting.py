"""When a decision is to be looked at again: a date, a period or both, as people spell them."""

import re
from calendar import monthrange
from datetime import date, timedelta
from typing import NamedTuple

HOW_TO_WRITE = "a date, as YYYY-MM-DD or like 1 June 2027, or a period such as 6 months"
_LONGEST = 120
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_UNITS = {"d": (1, "day"), "w": (1, "week"), "m": (1, "month"), "q": (3, "month"), "y": (1, "year")}
_ADVERBS = {"daily": "d", "weekly": "w", "monthly": "m", "quarterly": "q", "yearly": "y", "annually": "y"}
_PERIOD = re.compile(
    rf"\b(?:p?(?P<short>[0-9]{{1,3}}) ?(?P<letter>d|w|wks?|m|mos?|y|yrs?)|(?P<adverb>{'|'.join(_ADVERBS)})"
    rf"|(?:(?P<count>[0-9]{{1,3}}|{'|'.join(_COUNTS)})[ -]?|(?:an?|every|each) )"
    r"(?P<unit>day|week|month|quarter|year)s?)\b"
)
_FILLER = re.compile(r"\b(?:on|by|in|at|the|of|then|and|every|each|after|from)\b|(?<=[0-9])(?:st|nd|rd|th)\b|[,;]")
_WEEKDAY_OR_TIME = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b|[t ][0-9]{2}:[0-9:.]+ ?(?:z|utc|[+-][0-9:]+)?"
)


class Period(NamedTuple):
    length: int
    unit: str

    def __str__(self) -> str:
        return f"every {self.unit}" if self.length == 1 else f"every {self.length} {self.unit}s"

    def after(self, start: date) -> date:
        if self.unit in ("day", "week"):
            return start + timedelta(self.length * (7 if self.unit == "week" else 1))
        years, month = divmod(start.month - 1 + self.length * (12 if self.unit == "year" else 1), 12)
        year = start.year + years
        return date(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))


class Rule(NamedTuple):
    first: date | None = None
    period: Period | None = None

    def __str__(self) -> str:
        return ", then ".join(str(part) for part in self if part)

    def due(self, start: date | None) -> date | None:
        """A period runs from `start`, the day on which the decision began to bind."""
        return self.first or (self.period.after(start) if self.period and start else None)


def read_rule(text: str) -> Rule:
    """Raises ValueError for what it cannot read, and for a date that could be either of two."""
    if len(text) > _LONGEST:
        raise ValueError("it is too long")
    plain = " ".join(re.sub(r"\([^()]*\)|[*_`]", " ", text.lower()).split()).rstrip(".")
    if plain in ("", "-", "—", "none", "never", "n/a"):
        return Rule()
    if not (found := _PERIOD.search(plain)):
        return Rule(read_date(plain))
    count = found["short"] or found["count"] or "1"
    times, unit = _UNITS[_ADVERBS.get(found["adverb"]) or (found["letter"] or found["unit"])[0]]
    if not (length := times * (int(count) if count.isdecimal() else _COUNTS.index(count) + 1)):
        raise ValueError("a period cannot be zero")
    rest = _FILLER.sub(" ", plain.replace(found[0], " ", 1)).strip()
    return Rule(read_date(rest) if rest else None, Period(length, unit))


def read_date(text: str) -> date:
    """A month or a quarter stands for its first day."""
    plain = _FILLER.sub(" ", _WEEKDAY_OR_TIME.sub(" ", text[:_LONGEST].lower()))
    words = re.findall(r"q[1-4]\b|[^\W\d_]+|[0-9]+", plain)
    years = [word for word in words if re.fullmatch(r"(19|2[0-9])[0-9]{2}", word)]
    rest = [word for word in words if word not in years]
    numbers = [int(word) for word in rest if word.isdecimal()]
    named = [_month_named(word) for word in rest if not word.isdecimal()]
    if len(years) != 1 or len(named) > 1 or len(rest) not in (1, 2) or 0 in named or max(numbers, default=0) > 31:
        raise ValueError("it is neither a date nor a period")
    month, day = [*named, *numbers, 1][:2]
    if len(numbers) == 2 and words[0] != years[0]:
        if "." in plain or month > 12:  # wherever dates have dots, the day is first
            month, day = day, month
        elif day <= 12 and day != month:
            raise ValueError("its day and its month could be either way round")
    return date(int(years[0]), month, day)


def _month_named(word: str) -> int:
    if re.fullmatch("q[1-4]", word):
        return int(word[1]) * 3 - 2
    return next((number for number, name in enumerate(_MONTHS, 1) if len(word) > 2 and name.startswith(word)), 0)
