"""Puts a picture together, as an SVG image or as a web page."""

from __future__ import annotations

import html
import json
import math
from importlib.resources import files
from string import Template
from xml.etree.ElementTree import Element

from polars_dtree.drawing.captions import Captions
from polars_dtree.drawing.cards import Artist, route
from polars_dtree.drawing.folding import Limits, choose_open
from polars_dtree.drawing.key import Key
from polars_dtree.drawing.layout import lay_out
from polars_dtree.drawing.outline import Outline
from polars_dtree.drawing.shapes import add, add_textures, element, markup, shift
from polars_dtree.export.palette import Palette
from polars_dtree.export.text import legible
from polars_dtree.model.values import show_name

THEMES = {"auto": "@media (prefers-color-scheme: dark) {\n$dark}", "light": "", "dark": "$dark"}
_SVG = "http://www.w3.org/2000/svg"
_MARGIN = 18
_SPACE = 5
_NARROWEST = 480
_PAGE_KEY_WIDTH = 960


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _sized(svg: Element, width: float, height: float) -> str:
    width, height = math.ceil(width), math.ceil(height)
    svg.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return markup(svg)


class Picture:
    """An outline, folded to its limits, with `remarks` below its title."""

    def __init__(self, outline: Outline, limits: Limits, remarks: list[str], theme: str) -> None:
        self._outline, self._remarks, self._theme = outline, remarks, theme
        self._captions = Captions(outline)
        self._opened = choose_open(outline, self._captions, limits)
        self._boxes, self._parents = outline.walk(self._opened)
        self._palette = Palette(outline.tree, [box.node for box in self._boxes])
        self.title = f"Decision tree for {legible(show_name(outline.tree.description.target.name))}"

    def image(self) -> str:
        """Only what is in view. It has no script, and brings its own background."""
        svg = element("svg", f"dtree {self._theme}", xmlns=_SVG, role="img", aria_label=self.title)
        add(svg, "style").text = self._style_sheet()
        add_textures(svg)
        add(svg, "rect", "paper", width="100%", height="100%", rx=10)
        content = add(svg, "g", transform=shift(_MARGIN, _MARGIN))
        places, height = lay_out(self._outline, self._captions, self._boxes, self._parents)
        artist = self._artist(is_interactive=False)
        width = max(_NARROWEST, *map(artist.right_edge, places))
        top = self._heading(content, width).bottom + _SPACE
        tree = add(content, "g", transform=shift(0, top))
        tree.extend([artist.branch(place, places[place.parent]) for place in places[1:]])
        tree.extend([artist.box(place) for place in places])
        notes = Key(content, width, top + height + _SPACE)
        notes.add_null_marks(self._captions, self._boxes)
        notes.add_folds(self._outline, list(filter(artist.is_folded, self._boxes)))
        return _sized(svg, width + 2 * _MARGIN, notes.bottom + 1.5 * _MARGIN)

    def page(self) -> str:
        """Every box, as markup that the script puts on the page once it comes into view."""
        boxes, parents = self._outline.walk()
        add_textures(key := element("svg", id="key"))
        heading = self._heading(add(key, "g", transform=shift(0, _SPACE)), _PAGE_KEY_WIDTH)
        heading.add_null_marks(self._captions, boxes)
        places, _ = lay_out(self._outline, self._captions, boxes, parents)
        artist = self._artist(is_interactive=True)
        records = (
            {
                "parent": place.parent,
                "room": place.room,
                "left": place.left,
                "outlet": round(place.outlet, 1),
                "isLeaf": self._outline.is_leaf(place.box),
                "isFolded": artist.is_folded(place.box),
                "route": route(place),
                "branchMarkup": markup(artist.branch(place, places[place.parent])) if index else "",
                "markup": markup(artist.box(place)),
            }
            for index, place in enumerate(places)
        )
        return Template(_asset("page.html")).substitute(
            title=html.escape(self.title),
            theme=self._theme,
            style=self._style_sheet() + _asset("page.css"),
            key=_sized(key, _PAGE_KEY_WIDTH, heading.bottom + _SPACE),
            # Users' text is already escaped in the markup, so it cannot close the script element.
            boxes=",\n".join(json.dumps(record, ensure_ascii=False) for record in records),
            script=_asset("page.js"),
        )

    def _artist(self, *, is_interactive: bool) -> Artist:
        return Artist(
            self._outline,
            self._captions,
            self._palette,
            self._opened,
            is_interactive=is_interactive,
        )

    def _heading(self, parent: Element, width: float) -> Key:
        key = Key(parent, width)
        key.add_title(self._outline)
        key.add_colours(self._captions, self._palette)
        for remark in self._remarks:
            key.add_text(remark)
        return key

    def _style_sheet(self) -> str:
        # Scoped by theme, because the styles of images placed in one web page apply to them all.
        dark = _asset("dark.css").replace(".dtree", f".dtree.{self._theme}")
        return _asset("figure.css") + Template(THEMES[self._theme]).substitute(dark=dark)
