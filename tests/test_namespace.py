"""Methods and their function twins are one thing."""

import gc
import inspect
import pydoc
import weakref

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
