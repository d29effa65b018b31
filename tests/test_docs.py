"""The manual's examples run, its links lead somewhere, and its reference matches the code."""

import inspect
import re
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import polars as pl
import pytest
from markdown_it import MarkdownIt

import polars_dtree as pdt
from benchmarks.tables import flights_csv

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/api.md").read_text(encoding="utf-8")


def blocks_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples_of(page):
    return [block for block in blocks_of(page) if block.type == "fence" and block.info == "python"]


def links_of(page):
    spans = [span for block in blocks_of(page) for span in block.children or ()]
    return [span.attrs[key] for span in spans for key in ("href", "src") if key in span.attrs]


def anchors_of(page):
    """GitHub's names for the page's headings."""
    titles = [text.content for tag, text in pairwise(blocks_of(page)) if tag.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


def resolves(link, page):
    url = urlsplit(link)
    target = page.parent / unquote(url.path) if url.path else page
    if url.fragment and target.suffix == ".md":
        return target.exists() and unquote(url.fragment) in anchors_of(target)
    return target.exists()


def in_brief(function):
    """Its signature as the reference writes it: no types, and double quotes."""
    parameters = inspect.signature(function).parameters.values()
    untyped = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return str(inspect.Signature(untyped)).replace("'", '"')


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_of(page)], ids=lambda p: p.name
)
def test_examples_run_top_to_bottom(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    namespace, code = {"__name__": "__main__"}, "".join(own.content for own in examples_of(page))
    if "client=client" in code:
        namespace["client"] = request.getfixturevalue("client")
    if "flights.csv" in code:
        Path("flights.csv").write_bytes(flights_csv())
    with pl.Config():  # Undoes any display settings that the page makes.
        for example in examples_of(page):
            # The padding makes a traceback point at the line in the page.
            source = "\n" * (example.map[0] + 1) + example.content
            exec(compile(source, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    relative = [link for link in links_of(page) if not urlsplit(link).scheme]
    assert [link for link in relative if not resolves(link, page)] == []


def test_reference_has_every_public_name():
    assert [name for name in pdt.__all__ if not re.search(f"`{name}[`(]", REFERENCE)] == []


def test_reference_has_every_option_of_fit_with_its_default():
    options = in_brief(pdt.fit)[1:-1].replace(" *,", "").split(", ")
    assert [option for option in options if f"| `{option}` |" not in REFERENCE] == []


def test_reference_has_the_other_signatures_as_they_are():
    public = [getattr(module, name) for module in (pdt, pdt.datasets) for name in module.__all__]
    calls = [item for item in public if inspect.isfunction(item) or is_dataclass(item)]
    calls = [call for call in calls if call not in (pdt.fit, pdt.Figure)]
    signatures = [call.__name__ + in_brief(call) for call in calls]
    assert [signature for signature in signatures if f"`{signature}`" not in REFERENCE] == []
