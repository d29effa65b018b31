"""Measures and wraps text without a font at hand."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from polars_dtree.export.text import legible

# Helvetica's and Arial's widths, in ems.
_ASCII = {
    0.22: "'ijl",
    0.28: " !,./:;I[\\]ft|·",
    0.34: '"()-`r{}*',
    0.50: "Jcksvxyz^",
    0.556: "#$0123456789?L_abdeghnopqu",
    0.60: "+<=>FTZ~",
    0.67: "&ABEKPSVXY",
    0.72: "CDHNRUw",
    0.78: "GOQ",
    0.85: "%Mm",
    1.0: "@W…",
}
_EMS = {char: width for width, chars in _ASCII.items() for char in chars}
_BOLD = 1.07
# A line may break after a space, unless that would part a sign from what it applies to.
_WORD = re.compile(r"(?:(?:[<>!]?=|[<>]|not in|in|or) )?[^ ]+ *| +")
_PART_OF_WORD = re.compile(r"[^_/-]+[_/-]*|[_/-]+")


@cache
def _ems(char: str) -> float:
    if unicodedata.category(char) in ("Mn", "Me", "Cf"):
        return 0.0
    if unicodedata.east_asian_width(char) in "WF":
        return 1.0
    unaccented = unicodedata.normalize("NFD", char)[0]
    return _EMS.get(unaccented, 0.7 if char.isupper() else 0.58)


class Font(NamedTuple):
    style: str  # Its class in the style sheet.
    size: int
    is_bold: bool = False

    @property
    def line_height(self) -> int:
        return round(self.size * 1.25)

    def width(self, text: str) -> float:
        return sum(map(_ems, text)) * self.size * (_BOLD if self.is_bold else 1)


TITLE = Font("strong", 17, is_bold=True)
OUTCOME = Font("strong", 13, is_bold=True)
BODY = Font("plain", 13)
SMALL = Font("muted", 11)


class Paragraph(NamedTuple):
    lines: list[str]
    font: Font

    @property
    def width(self) -> float:
        return max(map(self.font.width, self.lines), default=0)

    @property
    def height(self) -> int:
        return len(self.lines) * self.font.line_height


def wrap(text: str, font: Font, width: float, most_lines: int, snug: float = 0) -> Paragraph:
    """Lines of up to `width`, or of about `snug` if two of those are enough.

    Text that is too long loses its middle, as a condition's end says where nulls go.
    """
    pieces = _pieces(legible(text), font, width)
    lines = _fill(pieces, font, snug or width)
    if snug and len(lines) > 2:
        lines = _fill(pieces, font, width)
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = [f"… {lines[-1]}"]
    return Paragraph(lines, font)


def _fill(pieces: list[str], font: Font, width: float) -> list[str]:
    lines: list[str] = []
    room = 0.0
    for piece in pieces:
        if not lines or font.width(piece.rstrip(" ")) > room:
            lines.append("")
            room = width
        lines[-1] += piece
        room -= font.width(piece)
    return [line.rstrip(" ") for line in lines]


def _pieces(text: str, font: Font, width: float) -> list[str]:
    """Words, or parts of those that are wider than a line, or failing that their characters."""
    pieces = _WORD.findall(text)
    for divide in (_PART_OF_WORD.findall, list):
        pieces = [
            part
            for piece in pieces
            for part in (divide(piece) if font.width(piece.rstrip(" ")) > width else [piece])
        ]
    return pieces
