"""Progress bars, and Ctrl-C."""

import os
import signal
import sys
import threading

import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from support import fit, random_table

from polars_dtree import progress
from polars_dtree.workers import Workers

TABLE = random_table(0, 30_000, ["normal", "ties"], "gini")


@pytest.mark.parametrize(("wanted", "is_shown"), [(True, True), (False, False), ("auto", False)])
def test_a_quick_fit_shows_a_bar_only_if_asked(wanted, is_shown, capsys):
    fit(TABLE, progress=wanted)
    printed = capsys.readouterr()
    assert ("growing" in printed.err, printed.out) == (is_shown, "")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_fit_shows_a_bar_in_a_terminal_and_not_in_a_log(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_NOTEBOOK_MODULES", ())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    fit(TABLE)
    assert ("growing" in capsys.readouterr().err) == is_terminal


def test_a_lazy_table_reports_its_rows(capsys):
    TABLE.lazy().dtree.fit("y", prune=None, max_depth=1, progress=True)
    assert "reading" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_cancels_the_kernels_and_leaves_the_process_usable(threads, monkeypatch):
    rng, begun, before = np.random.default_rng(0), [], fit(TABLE, max_depth=3)
    noise = pl.DataFrame(rng.random((200_000, 20))).with_columns(y=rng.random(200_000) < 0.5)
    submit = Workers._submit

    def submit_and_interrupt(self, work, tasks):
        future = submit(self, work, tasks)
        if isinstance(tasks, np.ndarray):
            begun.append(tasks)
            signal.raise_signal(signal.SIGINT)
        return future

    with monkeypatch.context() as patch:
        patch.setattr(Workers, "_submit", submit_and_interrupt)
        with pytest.raises(KeyboardInterrupt):
            fit(noise, missing="surrogate", threads=threads)
    ((_, _, is_cancelled),) = begun
    assert is_cancelled
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("dtree")]
    assert fit(TABLE, max_depth=3).equals(before)


def test_a_query_is_not_read_on_after_an_interrupt(monkeypatch):
    read = []

    def source(*_):
        for number in range(2000):
            read.append(number)
            yield TABLE

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.Progress, "report", interrupt)
    with pytest.raises(KeyboardInterrupt):
        register_io_source(source, schema=TABLE.schema).dtree.fit("y", memory="50MB")
    assert fit(TABLE, max_depth=1).height == 3
    assert 0 < len(read) < 1000
