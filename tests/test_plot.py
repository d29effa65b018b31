"""What a picture says, read back from its SVG."""

import re
from xml.etree import ElementTree

import polars as pl
import pytest

import polars_dtree as pdt
from tests.pictures import MARKUP
from tests.support import fit, random_table

PENGUINS = pdt.datasets.penguins()
KINDS = ["normal", "ties", "few_levels", "flag"]


def parse(tree, **options):
    return ElementTree.fromstring(tree.dtree.plot(**options).to_svg())


def styled(root, style):
    return [element for element in root.iter() if style in element.get("class", "").split()]


def lines(root):
    return [text.text or "" for text in root.findall(".//{*}text")]


def boxes(root, style="box"):
    return {int(box.get("data-node")): box for box in styled(root, style) if box.get("data-node")}


def label(box):
    return " ".join(lines(styled(box, "label")[0]))


def ancestry(tree, node):
    path = {node}
    while node:
        path.add(node := tree["parent"][node])
    return path


@pytest.fixture(scope="module")
def penguin_tree():
    return PENGUINS.dtree.fit("species", max_depth=3, prune=None)


@pytest.fixture(scope="module")
def large_tree():
    return fit(random_table(0, 3000, KINDS, "gini"))


def test_the_loan_tree_is_the_textbook_s():
    root = parse(pdt.datasets.loan().dtree.fit("类别", algorithm="id3"))
    assert [lines(box) for box in boxes(root).values()] == [
        ["是 (60.0%)", "6", "9", "n=15 · 100%", "#0"],
        ["有自己的房子 = 否", "否 (66.7%)", "6", "3", "n=9 · 60%", "#1"],
        ["有工作 = 否", "否 (100.0%)", "6", "n=6 · 40%", "#2"],
        ["有工作 = 是", "是 (100.0%)", "3", "n=3 · 20%", "#3"],
        ["有自己的房子 = 是", "是 (100.0%)", "6", "n=6 · 40%", "#4"],
    ]
    widths = [float(branch.get("stroke-width")) for branch in styled(root, "branch")]
    assert [9 * width / widths[0] for width in widths] == pytest.approx([9, 6, 3, 6], rel=0.01)


def test_a_bar_shows_class_shares_in_the_colours_of_the_key(penguin_tree):
    root = parse(penguin_tree)
    key = styled(root, "key")[0]
    species = dict(
        zip([r.get("fill") for r in key.findall("{*}rect")], lines(key)[1:], strict=True)
    )
    track = styled(boxes(root)[0], "track")[0]
    shares = {
        species[part.get("fill")]: float(part.get("width")) / float(track.get("width"))
        for part in boxes(root)[0].iterfind(f".//*[@fill][@y='{track.get('y')}']")
    }
    expected = dict(PENGUINS["species"].value_counts(normalize=True).rows())
    assert shares == pytest.approx(expected, abs=0.002)


def test_a_regression_card_gives_the_mean_and_spread():
    root = parse(fit({"x": [1, 1, 2, 2], "y": [1.0, 3, 10, 20]}))
    assert lines(boxes(root)[2]) == ["x > 1", "15", "sd 5", "n=2 · 50%", "#2"]
    assert lines(styled(root, "key")[0]) == ["y", "mean 2", "15"]


@pytest.mark.parametrize("y", [["A", "A"], [1.5, 1.5]])
def test_a_single_leaf(y):
    root = parse(fit({"x": [1, 2], "y": y}), highlight={"x": 1})
    assert list(boxes(root, "lit")) == [0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("nulls", [0, 0.1])
@pytest.mark.parametrize("missing", ["learn", "branch", "surrogate"])
def test_null_marks_lead_to_where_a_row_of_nulls_is_predicted(missing, nulls, seed):
    table = random_table(seed, 200, KINDS, "gini", nulls=nulls)
    tree = fit(table, missing=missing, max_depth=5)
    marked = [node for node, box in boxes(parse(tree, depth=5)).items() if styled(box, "null")]
    next_node = {tree["parent"][node]: node for node in marked}
    assert len(next_node) == len(marked) == (~tree["is_leaf"]).sum()
    node = 0
    while node in next_node:
        node = next_node[node]
    assert node == table.clear(1).dtree.predict(tree, output="node").item()


def test_a_blend_marks_every_branch_that_has_rows():
    table = {"a": list("ppppqqqqqq"), "b": list("rrssrrsstt"), "y": list("AABBCCCCCC")}
    tree = fit(table, algorithm="id3", missing="fractional")
    marked = [node for node, box in boxes(parse(tree)).items() if styled(box, "blended")]
    assert tree["n"].min() == 0
    assert marked == tree.filter(pl.col("n") > 0)["node"].to_list()[1:]


def test_a_branch_names_the_surrogate_that_leads_to_it():
    table = {"x": [1, 2, 3, 4, 5, 6], "z": [3, 3, 3, 2, 2, 2], "y": list("AAABBB")}
    drawn = boxes(parse(fit(table, missing="surrogate")))
    assert [label(drawn[1]), label(drawn[2])] == ["x <= 3 if null: z > 2", "x > 3 if null: z <= 2"]


@pytest.mark.parametrize("options", [{}, {"leaves": 1}, {"leaves": 40}, {"depth": 2}, {"node": 1}])
def test_folds_account_for_every_leaf(large_tree, options):
    root, top = parse(large_tree, **options), options.get("node", 0)
    folded = [int(lines(box)[-1].split()[0].replace(",", "")) for box in styled(root, "folded")]
    leaves = large_tree.filter("is_leaf")["node"]
    total = sum(top in ancestry(large_tree, leaf) for leaf in leaves)
    assert sum(folded) + len(styled(root, "leaf")) == total
    assert lines(root)[-1].startswith(f"{sum(folded):,} of {total:,} leaves are folded")


def test_limits(large_tree):
    assert int(parse(large_tree).get("width")) < 1700
    root = parse(large_tree, leaves=40)
    assert len(styled(root, "leaf") + styled(root, "folded")) == 40
    shallow = large_tree.filter(pl.col("depth") <= 6)["node"].to_list()
    assert list(boxes(parse(large_tree, depth=6))) == shallow


def test_a_subtree_says_how_it_is_reached(penguin_tree):
    root = parse(penguin_tree, node=1)
    assert list(boxes(root)) == [n for n in penguin_tree["node"] if 1 in ancestry(penguin_tree, n)]
    assert "Node 1 and below: flipper_length_mm <= 206 or null" in lines(root)


def test_a_wide_split_bundles_its_lightest_branches_but_not_the_row_s_or_the_nulls():
    keys = [f"k{k:02}" for k in range(60) for _ in range(k + 2)] + [None]
    tree = fit({"k": keys, "y": [key is None or key < "k30" for key in keys]}, algorithm="id3")
    root = parse(tree, highlight={"k": "k00"})
    shown = [label(box) for node, box in boxes(root).items() if node]
    assert shown == ["k = k00", *(f"k = k{k}" for k in range(51, 60)), "k is null"]
    assert lines(styled(root, "bundle")[0])[0] == "50 more branches"


@pytest.mark.parametrize("row", range(0, 3000, 500))
def test_highlight_lights_the_path_to_the_predicted_leaf(row):
    table = random_table(1, 3000, KINDS, "gini", nulls=0.1)
    tree = fit(table, max_depth=10)
    leaf = table[row].dtree.predict(tree, output="node").item()
    for given in (table[row], table[row].lazy(), table.row(row, named=True)):
        assert set(boxes(parse(tree, highlight=given), "lit")) == ancestry(tree, leaf)


def test_a_blended_row_is_called_so():
    tree = PENGUINS.dtree.fit("species", algorithm="c45")
    assert "is blended" in " ".join(lines(parse(tree, highlight=PENGUINS.clear(1))))
    assert "is blended" not in " ".join(lines(parse(tree, highlight=PENGUINS[0])))


def test_a_deep_tree(tmp_path):
    tree = fit({"x": range(2400), "y": [0, 1] * 1200})
    figure = tree.dtree.plot(highlight={"x": 2000})
    figure.save(tmp_path / "deep.html")
    assert (tmp_path / "deep.html").read_text("utf-8").count("data-node") == tree.height
    assert "1999 < x <= 2000" in " ".join(lines(ElementTree.fromstring(figure.to_svg())))
    assert tree.dtree.to_dot().count(" -> ") == tree.height - 1


@pytest.mark.parametrize("name", MARKUP)
def test_markup_stays_text(name):
    tree = pdt.fit(pl.DataFrame({name: [1, 2], f"{name}!": [name, "B"]}), f"{name}!", prune=None)
    root = parse(tree)
    assert f"{name}!" in lines(root)
    assert label(boxes(root)[1]).replace(" ", "") == f"{name}<=1".replace(" ", "")


@pytest.mark.parametrize("char", "\x00\x08\x0b\n\x1b\u202e\ufffe\uffff")
def test_control_characters_are_spelt_out(char):
    name = f"x{char}".replace("\x00", "\x01")  # Arrow cannot hold a NUL in a column's name.
    table = pl.DataFrame({name: [char, "b"], f"{name}!": [char, "B"]})
    root = parse(pdt.fit(table, f"{name}!", prune=None))
    assert not any(char in line for line in lines(root))
    assert re.match(r'"?x\\(n|b|u[0-9a-f]{4})', label(boxes(root)[1]))


def test_a_long_condition_is_cut_short_but_whole_in_its_tooltip():
    levels = [f"level {k}" for k in range(200)]
    tree = fit({"k": [*levels, None], "y": ["A"] * 100 + ["B"] * 101})
    box = boxes(parse(tree))[2]
    assert re.fullmatch(r"k (not )?in \[level .* … .*null", label(box))
    assert tree["condition"][2] in box.find("{*}title").text


def test_saving(penguin_tree, tmp_path):
    figure = penguin_tree.dtree.plot()
    figure.save(tmp_path / "tree.SVG")
    figure.save(str(tmp_path / "tree.html"))
    assert (tmp_path / "tree.SVG").read_text("utf-8") == figure._repr_svg_()
    assert (tmp_path / "tree.html").read_text("utf-8") == figure.to_html()
    assert "<script" not in figure.to_svg()
    for path in (tmp_path / "tree.png", None):
        with pytest.raises(pdt.OptionError, match=r"\.svg or \.html"):
            figure.save(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node": 99}, "no node 99"),
        ({"node": -1}, "node"),
        ({"leaves": 0}, "leaves"),
        ({"depth": 1.5}, "depth"),
        ({"max_depth": 2}, "Did you mean 'depth'"),
        ({"theme": "blue"}, "theme"),
        ({"highlight": PENGUINS}, "exactly one row"),
        ({"highlight": PENGUINS.clear()}, "exactly one row"),
        ({"highlight": 3}, "exactly one row"),
        ({"highlight": {"island": "Dream"}}, "no column"),
        ({"highlight": PENGUINS[0].with_columns(flipper_length_mm=pl.lit("x"))}, "flipper"),
        ({"highlight": PENGUINS.filter(species="Gentoo")[0], "node": 1}, "not below node 1"),
    ],
)
def test_bad_options(penguin_tree, options, message):
    with pytest.raises(pdt.DTreeError, match=message):
        penguin_tree.dtree.plot(**options)


def test_huge_weights_stay_short():
    tree = fit({"x": [1, 2], "y": ["A", "B"], "w": [1e60, 3e60]})
    assert "n=4e+60 · 100%" in lines(parse(tree))
