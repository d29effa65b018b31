import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_dtree import datasets
from polars_dtree.errors import OptionError
from tests.reference import load_table


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("loan", datasets.loan),
        ("weather_nominal", datasets.weather),
        ("weather_numeric", lambda: datasets.weather(numeric=True)),
        ("penguins", datasets.penguins),
    ],
)
def test_table_equals_the_reference_copy(name, load):
    expected, _ = load_table(name)
    table = load().with_columns(pl.col(pl.Boolean).cast(pl.String).str.to_uppercase())
    assert_frame_equal(table.cast(expected.schema), expected)


def test_english_loan_table_translates_each_level_to_its_own_word():
    chinese, english = datasets.loan(), datasets.loan(language="en")
    assert english.row(0) == ("young", "no", "no", "fair", "no")
    for original, translated in zip(chinese, english, strict=True):
        pairs = set(zip(original, translated, strict=True))
        assert len(pairs) == original.n_unique() == translated.n_unique()


def test_unknown_language_names_the_known_ones():
    with pytest.raises(OptionError, match=r"'fr'.*'zh' or 'en'"):
        datasets.loan(language="fr")


def test_missing_penguin_measurements_are_nulls():
    penguins = datasets.penguins()
    assert penguins["body_mass_g"].dtype == pl.Int64
    assert sum(penguins.null_count().row(0)) == 19
