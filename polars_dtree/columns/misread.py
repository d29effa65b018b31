"""Recognises numbers and dates that arrived as text, and words the call that converts them.

Nothing is converted here: "1.234" and "01/02/2024" each have two readings.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import polars as pl

_SAMPLED = 200
# A tree loses little by treating this few whole numbers as levels.
_FEW_INTEGERS = 10
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(zip|fips|id)|code|postal)($|[\W_])")
_HAS_DIGIT, _WHOLE, _ZERO_PADDED = map(re.compile, (r"\d", r"\D*\d+\D*", r"\s*0\d+"))
_NEGATIVES = {"[(−]": 'str.replace("[(−]", "-")', r"\d-": 'str.replace("(.+)-", "-$1")'}


class _Spelling(NamedTuple):
    holds: str
    pattern: re.Pattern[str]
    call: str
    point: str  # The decimal mark, if the call needs all else but digits and signs taken out.


def _spelling(holds: str, pattern: str, call: str, point: str = "") -> _Spelling:
    return _Spelling(holds, re.compile(pattern), call, point)


def _amount(group: str, point: str) -> str:
    """A number with its thousands grouped, perhaps with a currency or a unit, or in brackets."""
    group = rf"[{group}'’\s]"
    digits = rf"([0-9]{{1,3}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+)([{point}][0-9]+)?"
    return rf"\s*[-+−(]?([$€£¥₹]\s?-?)?{digits}[-)]?(\s?(?P<unit>[$€£¥₹%°]|°?[^\W\d_]{{1,8}}))?\s*"


_PLAIN = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_TO_FLOAT = "cast(pl.Float64, strict=False)"
_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_LOCAL_DAY = (
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
)
# Among spellings that fit equally well, the first is taken.
_SPELLINGS = (
    _spelling("numbers", _PLAIN, _TO_FLOAT),
    _spelling("numbers", _amount(",", "."), _TO_FLOAT, "."),
    _spelling("numbers", _amount(".", ","), f'str.replace(",", ".").{_TO_FLOAT}', ","),
    _spelling("dates", _DAY, 'str.to_date("%Y-%m-%d", strict=False)'),
    _spelling("timestamps", f"{_DAY}[T ]{_CLOCK}", "str.to_datetime(strict=False)"),
    _spelling(
        "timestamps",
        rf"{_DAY}[T ]{_CLOCK}(Z|[-+]\d\d:?\d\d)",
        'str.to_datetime(time_zone="UTC", strict=False)',
    ),
    _spelling("times of day", r"\d\d:\d\d:\d\d(\.\d+)?", "str.to_time(strict=False)"),
    _spelling(
        "dates",
        rf"\s*({_LOCAL_DAY})([T ]{_CLOCK}( ?[AP]M)?)?\s*",
        "str.to_datetime(format, strict=False)",
    ),
)


class Misread(NamedTuple):
    name: str
    spelling: _Spelling
    matched: list[str]
    others: list[str]  # Such as "NA", which the call makes null.

    @property
    def is_codes(self) -> bool:
        """Whether the values may well be labels, or are too few for their order to matter."""
        if not all(map(_WHOLE.fullmatch, self.matched)):
            return len(self.matched) <= 2
        return (
            len(self.matched) <= _FEW_INTEGERS
            or any(map(_ZERO_PADDED.fullmatch, self.matched))
            or bool(_CODE_NAME.search(self.name))
        )

    @property
    def cause(self) -> str:
        return f"holds {self.spelling.holds} as text, such as {max(self.matched, key=len)!r}"

    @property
    def mend(self) -> str:
        calls = ".".join([*self._cleaning(), self.spelling.call])
        mend = f"Convert it: with_columns(pl.col({self.name!r}).{calls})"
        if "format" in self.spelling.call:
            mend += ', with a format such as "%d/%m/%Y"'
        return f"{mend}. Values like {self.others[:3]} become null" if self.others else mend

    def _cleaning(self) -> list[str]:
        """Only marks that were seen are taken out, so that "#DIV/0!" does not become 0."""
        if not self.spelling.point:
            return []
        text = "".join(value + "+" for value in self.matched)
        calls = [call for sign, call in _NEGATIVES.items() if re.search(sign, text)]
        if marks := "".join(sorted({*text} - {*"0123456789+-−(", self.spelling.point})):
            calls.insert(0, f'str.replace_all({f"[{marks}]"!r}, "")')
        return calls


def misread(name: str, levels: pl.Series) -> Misread | None:
    """What distinct texts really hold, judged from a sample of them."""
    count = len(levels)
    if not count or not any(_HAS_DIGIT.search(levels[count * k // 4]) for k in (1, 2, 3)):
        return None
    # If the levels are sorted, words and blanks are at the two ends.
    places = {0, count - 1, *range(0, count, count // _SAMPLED + 1)}
    sample: list[str] = levels.gather(sorted(places)).to_list()
    digits = [value for value in sample if _HAS_DIGIT.search(value)]
    glance = digits[:: len(digits) // 5 + 1]
    possible = [own for own in _SPELLINGS if any(map(own.pattern.fullmatch, glance))]
    if not possible:
        return None
    fits = [(own, [*filter(own.pattern.fullmatch, digits)]) for own in possible]
    spelling, matched = max(fits, key=lambda fit: len(fit[1]))
    units = {spelling.pattern.sub(r"\g<unit>", value) for value in matched if spelling.point}
    if len(matched) < max(0.9 * len(digits), len(sample) / 2) or len(units - {""}) > 1:
        return None
    return Misread(name, spelling, matched, sorted({*sample} - {*matched}))


def conversion_of(series: pl.Series, otherwise: str) -> str:
    """For an error message: how to make numbers or dates of this column."""
    if series.dtype != pl.String:
        return otherwise
    found = misread(series.name, series.drop_nulls().unique().sort())
    return otherwise if found is None else f"It {found.cause}. {found.mend}"
