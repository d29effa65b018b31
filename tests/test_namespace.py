"""Methods and their function twins are one thing."""

import gc
import inspect
import pydoc
import weakref

import duckdb
import polars as pl
import pytest

import polars_dtree as pdt

FUNCTIONS = [name for name in pdt.__all__ if inspect.isfunction(getattr(pdt, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
def test_help_shows_the_function_without_its_frame(kind, name):
    function, method = getattr(pdt, name), getattr(kind().dtree, name)
    assert function.__doc__.splitlines()[0] in pydoc.render_doc(method)
    parameters = [list(inspect.signature(own).parameters) for own in (function, method)]
    assert parameters[0][1:] == parameters[1]


def test_the_namespace_does_not_keep_its_frame_alive():
    frame = pl.DataFrame({"y": [1, 2]})
    frame.dtree.entropy("y")
    watched = weakref.ref(frame)
    gc.disable()
    try:
        del frame
        assert watched() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        lambda table: table.to_pandas().set_axis(range(table.height * 2, 0, -2)),
        lambda table: duckdb.from_arrow(table.to_arrow()),
    ],
    ids=["lazy", "pyarrow", "pandas", "pandas_with_index", "duckdb"],
)
def test_twins_take_other_tables(convert):
    table = pdt.datasets.weather(numeric=True)
    tree = pdt.fit(convert(table), "play", prune=None)
    assert tree.equals(table.dtree.fit("play", prune=None))
    assert pdt.predict(convert(table), tree).to_list() == table["play"].to_list()
