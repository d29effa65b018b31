import sys
from dataclasses import replace

import pytest

from benchmarks import report, scale
from benchmarks.__main__ import NAMES, main
from benchmarks.answers import WrongAnswerError, check_depth, check_exact, training_loss
from benchmarks.chart import HEADLINE, save_chart
from benchmarks.fits import Fit
from benchmarks.learners import LightGbm, PolarsDtree, ScikitLearn
from benchmarks.problem import Problem
from benchmarks.tables import CHUNKS, messy_table, normal_table
from benchmarks.targets import Target


def grow_with_scikit_learn(problem):
    learner = ScikitLearn(problem, threads=1)
    return learner.partition(learner.fit())


# first-fit is new-process with every kernel compiled again, which is too slow for a test.
# interrupt would stop pytest itself, if its signal came while a finalizer ran.
@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("first-fit", "interrupt")])
def test_workload_runs_at_toy_size_with_right_answers(name, capsys):
    main([name, "--toy", "--repeats", "1"])
    assert "| Verdict |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("criterion", "classes"), [("gini", 2), ("entropy", 7), ("squared_error", None)]
)
def test_training_loss_equals_scikit_learns_own_figure(criterion, classes):
    problem = Problem(normal_table(500, classes=classes), criterion, max_depth=3)
    learner = ScikitLearn(problem, threads=1)
    model = learner.fit()
    partition = learner.partition(model)
    expected = model.tree_.impurity[partition.leaf_of_row].mean()
    assert training_loss(problem, partition) == pytest.approx(expected)


def test_check_accepts_ties_broken_another_way():
    problem = Problem(normal_table(1_000))
    mirrored = replace(problem, frame=problem.frame[:, ::-1])
    one, other = grow_with_scikit_learn(problem), grow_with_scikit_learn(mirrored)
    assert (one.leaf_of_row != other.leaf_of_row).any()
    check_exact(problem, one, other)


@pytest.mark.parametrize(
    "handicap",
    [
        lambda problem: replace(problem, max_depth=7),
        lambda problem: replace(problem, frame=problem.frame.drop("x4")),
    ],
    ids=["stops early", "misses a feature"],
)
def test_check_refuses_a_worse_tree(handicap):
    problem = Problem(normal_table(1_000))
    worse = grow_with_scikit_learn(handicap(problem))
    with pytest.raises(WrongAnswerError, match="on the same rows"):
        check_exact(problem, worse, grow_with_scikit_learn(problem))


def test_check_refuses_a_tree_past_the_depth_limit():
    problem = Problem(normal_table(1_000))
    with pytest.raises(WrongAnswerError, match="expected 2 to 4"):
        check_depth(replace(problem, max_depth=2), "peer", grow_with_scikit_learn(problem))


def test_messy_table_has_chunks_and_nulls_in_every_feature():
    features = Problem(messy_table(1_600)).features
    assert set(features.n_chunks("all")) == {CHUNKS}
    assert all(100 < nulls < 220 for nulls in features.null_count().row(0))


def test_verdict_follows_the_targets_direction():
    verdicts = ["**below floor**", "floor met", "goal met"]
    assert [Target(2, 4).verdict(figure) for figure in (1, 2, 4)] == verdicts
    assert [Target(4, 2, lower_is_better=True).verdict(figure) for figure in (5, 4, 2)] == verdicts


def test_writing_results_keeps_the_rest_of_the_page(tmp_path):
    page = tmp_path / "speed.md"
    page.write_bytes(report.PAGE.read_bytes())
    report.write_results("old figures", page)
    old = page.read_text(encoding="utf-8")
    report.write_results("new figures", page)
    assert page.read_text(encoding="utf-8") == old.replace("old figures", "new figures")
    assert "## What is timed" in old


@pytest.mark.parametrize("arguments", [["no-such-workload"], ["--toy", "--write"], ["--repeats=0"]])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(SystemExit):
        main(arguments)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_scale_runs_at_toy_size(capsys):
    scale.main(["--toy"])
    printed = capsys.readouterr().out
    assert "pure-noise target |" in printed
    assert "| Setting up, and 1 |" in printed


def test_a_partial_run_replaces_its_own_rows_on_the_same_machine_only(tmp_path):
    page, rows = (
        tmp_path / "speed.md",
        ["| a | 1 |", "| b | 1 |", "| `b` | us | 1 |", "| `b` | it | 1 |"],
    )
    page.write_text("\n".join([report.START, "By `all` on X", *rows, report.END]))
    merged = report.with_new_rows("By `b` on X\n| b | 2 |\n| `b` | us | 2 |", page)
    assert merged.splitlines() == [
        "By `all` on X",
        rows[0],
        "| b | 2 |",
        "| `b` | us | 2 |",
        rows[3],
    ]
    with pytest.raises(SystemExit, match="another machine"):
        report.with_new_rows("By `b` on Y\n| b | 2 |", page)


def test_chart_shows_us_and_the_binned_peers(tmp_path):
    fits = [Fit(PolarsDtree, 0.12, 0, 2), Fit(ScikitLearn, 34, 0, 2), Fit(LightGbm, 2.34, 0, 2)]
    save_chart(dict.fromkeys(HEADLINE, fits), tmp_path / "chart.svg")
    svg = (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert [svg.count(text) for text in (">0.12<", ">2.34<", "scikit-learn")] == [2, 2, 0]
