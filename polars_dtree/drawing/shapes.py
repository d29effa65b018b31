"""The SVG elements that cards and the key are made of. ElementTree escapes all text."""

from __future__ import annotations

from xml.etree.ElementTree import Element, tostring

from polars_dtree.drawing.typesetting import Font, Paragraph
from polars_dtree.export.null_routes import NullRoute
from polars_dtree.export.palette import Paint

_NULL_MARKS = {
    NullRoute.DIRECT: "null direct",
    NullRoute.LAST_RESORT: "null last-resort",
    NullRoute.BLENDED: "null blended",
}
_TEXTURES = {
    "stripes": "M-1 1l2-2M0 4l4-4M3 5l2-2",
    "dots": "M1.2 2h1.6M2 1.2v1.6",
    "bars": "M2 0v4",
}


def number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def element(tag: str, style: str = "", **attributes: str | float) -> Element:
    """One of the class `style`. An underscore in an attribute's name stands for a hyphen."""
    made = Element(tag, {"class": style} if style else {})
    for name, value in attributes.items():
        made.set(name.replace("_", "-"), value if isinstance(value, str) else number(value))
    return made


def add(parent: Element, tag: str, style: str = "", **attributes: str | float) -> Element:
    parent.append(child := element(tag, style, **attributes))
    return child


def markup(root: Element) -> str:
    return tostring(root, encoding="unicode")


def shift(x: float, y: float) -> str:
    return f"translate({number(x)} {number(y)})"


def add_line(parent: Element, text: str, font: Font, x: float, top: float) -> float:
    """One line of text, held to its estimated width so that it fits in any font. Gives its end."""
    width, baseline = font.width(text), top + font.line_height / 2 + 0.35 * font.size
    fit = {"textLength": number(width), "lengthAdjust": "spacingAndGlyphs"}
    add(parent, "text", font.style, x=x, y=baseline, font_size=font.size, **fit).text = text
    return x + width


def add_paragraph(parent: Element, paragraph: Paragraph, x: float, top: float) -> float:
    """Gives its bottom."""
    for row, line in enumerate(paragraph.lines):
        add_line(parent, line, paragraph.font, x, top + row * paragraph.font.line_height)
    return top + paragraph.height


def add_patch(
    parent: Element, paint: Paint, x: float, y: float, width: float, height: float
) -> None:
    for fill in [paint.colour, *([f"url(#dtree-{paint.texture})"] if paint.texture else [])]:
        add(parent, "rect", x=x, y=y, width=width, height=height, fill=fill)


def add_textures(parent: Element) -> None:
    definitions = add(parent, "defs")
    for name, lines in _TEXTURES.items():
        tile = add(
            definitions,
            "pattern",
            id=f"dtree-{name}",
            width=4,
            height=4,
            patternUnits="userSpaceOnUse",
        )
        add(tile, "path", d=lines, stroke="#fff", stroke_width=1.1)


def add_null_mark(parent: Element, route: NullRoute, x: float, y: float) -> None:
    """The sign ∅, drawn because many fonts lack it."""
    mark = add(parent, "g", _NULL_MARKS[route], transform=shift(x, y))
    add(mark, "circle", r=6)
    add(mark, "path", d="M-2.6 0a2.6 2.6 0 1 0 5.2 0a2.6 2.6 0 1 0-5.2 0M-3.2 3.2L3.2-3.2")
