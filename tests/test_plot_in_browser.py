"""Pictures as Chromium lays them out, and the page as people use it."""

import polars as pl
import pytest

import polars_dtree as pdt
from tests.pictures import MARKUP, chromium
from tests.reference import load_table
from tests.support import fit, random_table

PENGUINS = pdt.datasets.penguins()
SCRIPTS = [
    *("非常长的中文列名称需要换行才能放进方框里面去", "W" * 70, "Größe der Fläche", "Стоимость"),
    *("🐧 penguins 🐧", "السعر الإجمالي", "a  b"),
]

# Every fault of layout in view: text outside its frame or the image, and things that overlap.
FAULTS = """() => {
  const bounds = (element) => {
    const { x, y, width, height } = element.getBBox(), m = element.getScreenCTM();
    const [left, top] = [m.a * x + m.e, m.d * y + m.f];
    const [right, bottom] = [left + m.a * width, top + m.d * height];
    // A line's box is taller than its ink.
    const slack = element.tagName === "text" ? 0.14 * (bottom - top) : 0;
    return { element, left, right, top: top + slack, bottom: bottom - slack };
  };
  const all = (query) => [...document.querySelectorAll(query)]
    .filter((element) => element.getBoundingClientRect().width).map(bounds);
  const holds = (a, b) =>
    a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;
  const meets = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const words = (...parts) => parts.map((part) => part.element.parentNode.textContent).join(" | ");
  const faults = [], paper = all(".paper")[0];
  for (const text of all(".card text, .label text"))
    if (!holds(bounds(text.element.parentNode.querySelector(".frame")), text))
      faults.push(`overflows: ${words(text)}`);
  for (const part of paper ? all("text, .frame, circle") : [])
    if (!holds(paper, part)) faults.push(`cut off: ${words(part)}`);
  for (const parts of [all("text, .track, circle"), all(".frame, .key text, .knob text")])
    parts.forEach((a, i) => parts.slice(0, i).forEach((b) => {
      if (meets(a, b)) faults.push(`overlap: ${words(a, b)}`);
    }));
  return faults;
}"""


def reference_tree(name, **options):
    table, entry = load_table(name)
    return table.dtree.fit(entry["target"], entry["features"], **options)


def named_tree(names):
    """The names serve as levels, as classes and as the names of columns."""
    table = pl.DataFrame({names[0]: names * 2, names[1]: names * 2})
    return table.dtree.fit(names[1], algorithm="id3")


FIGURES = {
    "loan": lambda: pdt.datasets.loan().dtree.fit("类别", algorithm="id3").dtree.plot(),
    "highlight": lambda: PENGUINS.dtree.fit("species").dtree.plot(highlight=PENGUINS[0], node=1),
    "surrogates": lambda: PENGUINS.dtree.fit("species", missing="surrogate").dtree.plot(),
    "regression": lambda: PENGUINS.drop_nulls().dtree.fit("bill_depth_mm").dtree.plot(),
    "soybean": lambda: reference_tree("soybean", algorithm="c45").dtree.plot(),
    "many_classes": lambda: named_tree([f"class {k}" for k in range(60)]).dtree.plot(),
    "scripts": lambda: named_tree(SCRIPTS).dtree.plot(),
    "markup": lambda: named_tree(MARKUP).dtree.plot(),
    "large": lambda: fit(random_table(0, 3000, ["skewed", "nine_levels"], "gini")).dtree.plot(),
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a figure, which may raise no error, open no dialog and ask for no other file."""
    page, mishaps = browser.new_page(viewport={"width": 1700, "height": 1000}), []
    page.on("pageerror", lambda error: mishaps.append(error))
    page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda ask: ask.is_navigation_request() or mishaps.append(ask.url))

    def show(figure, suffix):
        figure.save(path := tmp_path / f"tree{suffix}")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not mishaps


@pytest.fixture(scope="module")
def tree():
    return PENGUINS.dtree.fit("species", max_depth=3, prune=None)


def card(page, node):
    return page.locator(f'[data-node="{node}"] .card')


def in_view(page):
    """The height of each node that shows."""
    pairs = page.locator(".box:not(.hidden)").evaluate_all(
        "boxes => boxes.map(box => [+box.dataset.node, box.transform.baseVal[0].matrix.f])"
    )
    return dict(pairs)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [*((name, ".svg") for name in FIGURES), ("scripts", ".html"), ("surrogates", ".html")],
)
def test_nothing_overlaps_or_is_cut_off(show, name, suffix):
    page = show(FIGURES[name](), suffix)
    if suffix == ".html":
        page.click("#fit")
    assert page.locator(".card").count() >= 5
    assert page.evaluate(FAULTS) == []


def test_text_fits_in_a_wider_font(show):
    page = show(FIGURES["surrogates"](), ".svg")
    page.evaluate(
        "document.querySelectorAll('text').forEach(t => t.style.fontFamily = 'monospace')"
    )
    assert page.evaluate(FAULTS) == []


def test_a_click_folds_a_node_as_the_image_would_and_another_opens_it(show, tree):
    folded = in_view(show(tree.dtree.plot(depth=1), ".svg"))
    whole = in_view(show(tree.dtree.plot(), ".svg"))
    page = show(tree.dtree.plot(), ".html")
    assert in_view(page) == whole
    for node in tree.filter(depth=1)["node"]:
        before = card(page, node).bounding_box()
        card(page, node).click()
        assert card(page, node).bounding_box() == pytest.approx(before, abs=0.1)
    assert in_view(page) == folded
    assert page.locator('[data-node="1"]').get_by_text("4 leaves").is_visible()
    for node in tree.filter(depth=1)["node"]:
        page.locator(f'[data-node="{node}"]').press("Enter")
    assert in_view(page) == whole


def test_shift_click_opens_everything_below(show):
    page = show(FIGURES["many_classes"](), ".html")
    card(page, 0).click(modifiers=["Shift"])
    assert page.locator(".leaf:not(.hidden)").count() == 60
    page.click("#fit")
    assert page.evaluate(FAULTS) == []


def test_dragging_pans_and_the_wheel_zooms(show, tree):
    page = show(tree.dtree.plot(), ".html")
    start = card(page, 0).bounding_box()
    page.mouse.move(start["x"] + 20, start["y"] + 20)
    page.mouse.down()
    page.mouse.move(start["x"] + 120, start["y"] + 20, steps=2)
    page.mouse.up()
    assert card(page, 0).bounding_box()["x"] == pytest.approx(start["x"] + 100, abs=1)
    assert len(in_view(page)) == tree.height
    page.mouse.wheel(0, -200)
    page.wait_for_function("document.getElementById('view').getCTM().a > 1.5")
    page.click("#fit")
    assert card(page, 0).bounding_box() == pytest.approx(start, abs=1)


def test_markup_stays_text_on_the_page(show):
    name = "</title></script><script>alert(1)</script>"
    page = show(named_tree(["<b>", name, *MARKUP]).dtree.plot(), ".html")
    assert page.title() == f"Decision tree for {name}"
    assert page.locator("script").count() == 2
    assert page.locator("b").count() == 0
    assert f"<b> = {name}" in "".join(page.locator(".box title").all_text_contents())


@pytest.mark.parametrize(
    ("theme", "viewer", "is_dark"),
    [
        ("auto", "light", False),
        ("auto", "dark", True),
        ("light", "dark", False),
        ("dark", "light", True),
    ],
)
def test_themes(show, tree, theme, viewer, is_dark):
    page = show(tree.dtree.plot(theme=theme), ".svg")
    page.emulate_media(color_scheme=viewer)
    red = "element => +getComputedStyle(element).fill.match(/\\d+/)[0]"
    paper, ink = (page.locator(query).first.evaluate(red) for query in (".paper", "text"))
    assert (ink - paper if is_dark else paper - ink) > 180
