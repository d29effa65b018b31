"""A frame as people have it works, or gets a message whose Polars call really mends it."""

import re
from datetime import date, datetime, time, timedelta

import polars as pl
import pytest

import polars_dtree as pdt
from tests.support import fit, predictions

pytestmark = pytest.mark.filterwarnings("error::polars_dtree.DTreeWarning")

AMOUNTS = [k * 1250.25 for k in range(-10, 20)]
MOMENTS = [datetime(2024, 1, 1) + timedelta(days=9 * k, minutes=41 * k) for k in range(30)]
CLASSES = ["low"] * 15 + ["high"] * 15
SWAP_MARKS = str.maketrans(",.", ".,")
SPELLINGS = {
    "plain": (AMOUNTS, str),
    "whole": (list(range(95, 125)), str),
    "exponent": (AMOUNTS, "{:.8e}".format),
    "padded": (AMOUNTS, " {} ".format),
    "thousands": (AMOUNTS, "{:,}".format),
    "spaced thousands": (AMOUNTS, lambda x: f"{x:,}".replace(",", "\u202f")),
    "swiss": (AMOUNTS, lambda x: f"{x:,}".replace(",", "'")),
    "decimal comma": (AMOUNTS, lambda x: f"{x:,.2f}".translate(SWAP_MARKS)),
    "dollars": (AMOUNTS, "${:,.2f}".format),
    "percent": (AMOUNTS, "{}%".format),
    "unit": (AMOUNTS, "{} kg".format),
    "chinese unit": (AMOUNTS, "{}元".format),
    "brackets": (AMOUNTS, lambda x: f"({-x})" if x < 0 else str(x)),
    "minus sign": (AMOUNTS, lambda x: str(x).replace("-", "−")),
    "trailing minus": (AMOUNTS, lambda x: f"{-x}-" if x < 0 else str(x)),
    "date": ([own.date() for own in MOMENTS], date.isoformat),
    "timestamp": (MOMENTS, str),
    "time": ([own.time() for own in MOMENTS], time.isoformat),
}
each_spelling = pytest.mark.parametrize("spelling", SPELLINGS)


def as_text(spelling):
    """A table with its `x` spelt that way, and the table that it stands for."""
    values, spell = SPELLINGS[spelling]
    y = [*CLASSES, "low", "low", "low"]
    messy = pl.DataFrame({"x": [*map(spell, values), "NA", "", "#DIV/0!"], "y": y})
    return messy, pl.DataFrame({"x": [*values, None, None, None], "y": y})


def mended(table, message):
    """The table after the call that a message gives."""
    call = re.search(r"(with_columns|rename|drop|filter)\(.*?\)(?=\.?$|\.\s|, or)", str(message))
    return eval(f"table.{call[0]}", {"pl": pl, "table": table})


def warning_of(call, *arguments, **options):
    with pytest.warns(pdt.DTreeWarning) as caught:
        call(*arguments, **options)
    (warning,) = caught
    return str(warning.message)


@each_spelling
def test_a_feature_that_arrived_as_text(spelling):
    messy, clean = as_text(spelling)
    assert mended(messy, warning_of(fit, messy)).rows() == clean.rows()
    with pytest.raises(pdt.DataTypeError, match="as text") as caught:
        pdt.predict(messy, fit(clean))
    assert mended(messy, caught.value).rows() == clean.rows()


@pytest.mark.parametrize("spelling", ["whole", "thousands"])
def test_a_target_or_weight_that_arrived_as_text(spelling):
    messy, clean = as_text(spelling)
    assert mended(messy, warning_of(pdt.fit, messy, "x")).rows() == clean.rows()
    for options in ({"target": "x", "task": "regression"}, {"features": "x", "weight": "x"}):
        with pytest.raises(pdt.DataTypeError) as caught:
            pdt.fit(messy, **{"target": "y"} | options)
        assert mended(messy, caught.value).rows() == clean.rows()
    assert len(pdt.fit(messy, "x", task="classification")["counts"].struct.fields) == 33


def test_amounts_as_text_beyond_the_class_limit():
    table = pl.DataFrame({"x": range(3000), "y": [f"{k * 7:,}" for k in range(3000)]})
    with pytest.raises(pdt.DataError, match="1000 classes") as caught:
        fit(table)
    assert mended(table, caught.value)["y"].to_list() == list(range(0, 21000, 7))


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%d.%m.%Y %H:%M", "%b %d, %Y", "%Y年%m月%d日"])
def test_local_dates_ask_for_their_format(pattern):
    x = pl.Series(MOMENTS).dt.to_string(pattern)
    assert "str.to_datetime(format" in warning_of(fit, {"x": x, "y": CLASSES})


def test_every_way_of_reading_a_table_warns_once():
    messy = pl.concat([as_text("thousands")[0]] * 3000)
    expected = warning_of(pdt.fit, messy, "y", max_depth=1, prune=None)
    assert warning_of(pdt.gains, messy, "y") == expected
    assert warning_of(pdt.fit, messy.lazy(), "y", prune=None, memory="1MB") == expected
    with pytest.warns(pdt.DTreeWarning):
        tree = fit(messy)
    assert pdt.candidates(messy, tree, 0).height == 1


@pytest.mark.parametrize(
    "x",
    [
        pl.Series("x", [f"{k * 997:05}" for k in range(30)]),
        pl.Series("zip", [str(90000 + k) for k in range(30)]),
        pl.Series("x", [str(90000 + k) for k in range(30)], pl.Categorical),
        pl.Series("x", [str(k // 5) for k in range(30)]),
        pl.Series("x", [f"A{k}" for k in range(30)]),
        pl.Series("x", [f"{k}{'ABC'[k % 3]}" for k in range(30)]),
        pl.Series("x", [f"1.{k}.0" for k in range(30)]),
        pl.Series("x", [f"{k}-{k + 9}" for k in range(30)]),
    ],
    ids=["leading zeros", "named", "declared", "few", "lettered", "seats", "versions", "ranges"],
)
def test_codes_stay_levels_without_a_warning(x):
    table = pl.DataFrame([x, pl.Series("y", CLASSES)])
    assert predictions(table, fit(table)) == CLASSES


SHEET = """名称,bill length,bill length ,Bill Length,bill length,类别,,
甲,1,5,9,7,是,,
,,,,,,,
乙,1,5,9,7,是,,
甲,1,6,9,7,否,,
乙,1,6,9,7,否,,
,,,,,,,
"""


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
@pytest.mark.parametrize("read", [pl.read_csv, pl.scan_csv])
def test_a_spreadsheet_with_empty_rows_and_columns_and_like_names(read, algorithm):
    table = read(SHEET.encode())
    with pytest.warns(pdt.DTreeWarning, match="2 of 6 rows are left out"):
        tree = pdt.fit(table, "类别", algorithm=algorithm, prune=None)
    assert tree["feature"].to_list() == ["bill length ", None, None]
    assert pdt.predict(table, tree).gather([0, 2, 3, 4]).to_list() == list("是是否否")


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float64, pl.Date, pl.Boolean])
def test_all_null_columns(dtype):
    table = pl.DataFrame({"x": range(30), "y": CLASSES}).with_columns(empty=pl.lit(None, dtype))
    tree = fit(table)
    assert tree["feature"].to_list() == ["x", None, None]
    assert predictions(table.select(x="empty"), tree) == ["low"] * 30
    assert "every feature is null" in warning_of(fit, table.drop("x"))


def test_a_blank_class():
    table = pl.DataFrame({"x": [1, 2, None], "y": ["A", "B", " "]})
    assert mended(table, warning_of(fit, table)).equals(table.head(2))


@pytest.mark.parametrize("header", ["x,y,y", "x,y,y ", "x,y,y.1"])
def test_a_second_copy_of_the_target(header):
    table = pl.read_csv(f"{header}\n1,A,A\n2,B,B".encode())
    assert mended(table, warning_of(fit, table)).columns == ["x", "y"]


def test_numbered_names_are_not_copies():
    assert pdt.fit(pl.DataFrame({"q.1": [1, 2], "q.2": ["A", "B"]}), "q.2", prune=None).height == 3


@pytest.mark.parametrize("name", ["Age", " age", "a\u200bge", "ａｇｅ", "age\xa0"], ids=ascii)
def test_a_name_that_only_looks_right(name):
    table = pl.DataFrame({"age": [1, 2], "y": ["A", "B"]})
    renamed = table.rename({"age": name})
    with pytest.raises(pdt.DataError) as caught:
        pdt.predict(renamed, fit(table))
    assert mended(renamed, caught.value).equals(table)


@pytest.mark.parametrize(
    ("text", "call"),
    [("x;y\n1;A", "separator=';'"), ("x\ty\n1\tA", r"separator='\\t'"), ("Sales,,\nw,x,y", "skip")],
)
def test_a_file_read_with_the_wrong_options(text, call):
    with pytest.raises(pdt.DataError, match=call):
        fit(pl.read_csv(text.encode()))


def test_levels_spelt_otherwise_at_prediction():
    tree = fit({"x": ["north", "south"], "y": ["A", "B"]})
    assert "' North' where" in warning_of(predictions, {"x": [" North", " South"]}, tree)
    assert predictions({"x": ["east"]}, tree) == ["A"]
