"""Results as Markdown tables, and their place in the docs."""

import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.fits import Fit, FitWorkload
from benchmarks.learners import Learner
from benchmarks.measures import MEASURES, ROOT, Reading, UnmeasurableError
from benchmarks.settings import Settings
from benchmarks.targets import Target

PAGE = ROOT / "docs" / "speed.md"
START, END = "<!-- results: start -->", "<!-- results: end -->"
ABSENT = "–"
TARGET_HEADINGS = ("Floor", "Goal", "Verdict")


def describe_run(command: str, settings: Settings) -> str:
    versions = [f"{name} {version(name)}" for name in ("polars-dtree", "polars", "numba")]
    versions += [f"{peer.name} {_peer_version(peer)}" for peer in settings.peers]
    return (
        f"Measured by `{command}` with {settings.threads} threads on {_processor()}, "
        f"{platform.system()}, Python {platform.python_version()}; {', '.join(versions)}."
    )


def speed_table(races: Iterable[tuple[FitWorkload, Sequence[Fit]]]) -> str:
    """One row per workload: our time against the fastest peer of each kind."""
    rows = []
    for workload, (ours, *peers) in races:
        exact = _fastest(fit for fit in peers if fit.learner.is_exact)
        binned = _fastest(fit for fit in peers if not fit.learner.is_exact)
        rows.append(
            (
                workload.title,
                _duration(ours.seconds),
                _rival(exact),
                _rival(binned),
                *_judged(binned.seconds / ours.seconds if binned else None, workload.target),
            )
        )
    headings = ("Workload", "polars-dtree", "Fastest exact", "Fastest binned", "Over binned")
    return markdown_table((*headings, *TARGET_HEADINGS), rows)


def answers_table(races: Mapping[str, Sequence[Fit]]) -> str:
    """One row per fit, with its training loss and leaf count beside its time."""
    rows = [
        (
            f"`{name}`",
            fit.learner.name,
            _duration(fit.seconds),
            f"{_figure(fit.seconds / fits[0].seconds)}×",
            f"{fit.loss:.7g}",
            f"{fit.leaves:,}",
        )
        for name, fits in races.items()
        for fit in fits
    ]
    return markdown_table(
        ("Workload", "Learner", "Time", "Over ours", "Training loss", "Leaves"), rows
    )


def measures_table(readings: Mapping[str, Reading | UnmeasurableError]) -> str:
    rows = []
    for name, reading in readings.items():
        if isinstance(reading, Reading):
            figure, detail = reading.figure, " / ".join(map(_duration, reading.seconds))
        else:
            figure, detail = None, str(reading)
        rows.append((MEASURES[name].title, detail, *_judged(figure, MEASURES[name].target)))
    return markdown_table(("Work", "Times", "Result", *TARGET_HEADINGS), rows)


def write_results(results: str, page: Path = PAGE) -> None:
    """Replace what stands between the page's two marker comments."""
    before, rest = page.read_text(encoding="utf-8").split(START)
    _, after = rest.split(END)
    page.write_text(f"{before}{START}\n{results}\n{END}{after}", encoding="utf-8")


def with_new_rows(results: str, page: Path = PAGE) -> str:
    """The page's results, in which the rows that were measured again are replaced."""
    old = page.read_text(encoding="utf-8").split(START)[1].split(END)[0].strip().splitlines()
    new = results.splitlines()
    if old[0].split("`")[-1] != new[0].split("`")[-1]:
        raise SystemExit("The page was measured on another machine or other versions: run it all.")

    def name_of(row: str) -> tuple[str, ...]:
        """A fit is named by its workload and learner, and any other row by its first cell."""
        return tuple(row.split(" | ")[: 2 if re.match(r"\| `[\w-]+` \|", row) else 1])

    rows = {name_of(row): row for row in new if not row.startswith(("| ---", "| Workload |"))}
    return "\n".join(rows.get(name_of(row), row) for row in old)


def _fastest(fits: Iterable[Fit]) -> Fit | None:
    return min(fits, key=lambda fit: fit.seconds, default=None)


def _rival(fit: Fit | None) -> str:
    return f"{_duration(fit.seconds)} ({fit.learner.name})" if fit else ABSENT


def _judged(figure: float | None, target: Target) -> list[str]:
    cells = [
        ABSENT if value is None else _figure(value) + target.unit
        for value in (figure, target.floor, target.goal)
    ]
    return [*cells, ABSENT if figure is None else target.verdict(figure)]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _duration(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(1000 * seconds)} ms"


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _peer_version(peer: type[Learner]) -> str:
    try:
        return version(peer.name)
    except PackageNotFoundError:  # XGBoost is also distributed as xgboost-cpu.
        return import_module(peer.module).__version__


def _processor() -> str:
    cpu_info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else []
    return f"{names[0] if names else platform.processor()} ({platform.machine()})"
