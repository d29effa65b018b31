"""Time polars-dtree beside its peers, check the answers, and print the tables."""

import argparse
import shlex
import sys
from collections.abc import Sequence

from benchmarks import (  # noqa: F401 (importing them adds their measures)
    classics,
    exports,
    growth_rates,
    report,
    variations,
)
from benchmarks.awkward import AWKWARD_WORKLOADS
from benchmarks.chart import HEADLINE, save_chart
from benchmarks.fits import FIT_WORKLOADS, race
from benchmarks.learners import PEERS, installed_peers
from benchmarks.measures import MEASURES, Reading, UnmeasurableError
from benchmarks.phases import phases_table
from benchmarks.settings import Settings

COMMAND = "python -m benchmarks"
WORKLOADS = FIT_WORKLOADS | AWKWARD_WORKLOADS
NAMES = [*WORKLOADS, *MEASURES]


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(NAMES)}")
    add("--toy", action="store_true", help="tiny tables: tries the benchmarks, measures nothing")
    add("--quick", action="store_true", help="leave out the slow exact peers")
    add(
        "--peers",
        nargs="*",
        choices=[peer.name for peer in PEERS],
        default=[peer.name for peer in installed_peers()],
        help="only these peers, or none; default: those installed",
    )
    add("--repeats", type=int, default=Settings.repeats, help="timed runs; default: %(default)s")
    add("--write", action="store_true", help="put the tables in docs/speed.md")
    request = parser.parse_args(arguments)
    if unknown := [name for name in request.names if name not in NAMES]:
        parser.error(f"unknown workload {unknown[0]!r}; choose from {', '.join(NAMES)}")
    if request.repeats < 1:
        parser.error("--repeats must be at least 1")
    if request.write and request.toy:
        parser.error("toy figures do not belong in the docs; drop --toy or --write")
    return request


def take(name: str, settings: Settings) -> Reading | UnmeasurableError:
    try:
        return MEASURES[name].take(settings)
    except UnmeasurableError as reason:
        return reason


def main(arguments: Sequence[str]) -> None:
    request = parse(arguments)
    peers = [p for p in PEERS if p.name in request.peers and not (request.quick and p.is_exact)]
    settings = Settings(tuple(peers), request.repeats, request.toy)
    sections = [report.describe_run(f"{COMMAND} {shlex.join(arguments)}".strip(), settings)]
    races, readings = {}, {}
    for name in request.names or NAMES:
        print(f"Running {name}", file=sys.stderr, flush=True)
        if name in WORKLOADS:
            races[name] = race(WORKLOADS[name], settings)
        else:
            readings[name] = take(name, settings)
    for heading, workloads in ("Fitting", FIT_WORKLOADS), ("Awkward inputs", AWKWARD_WORKLOADS):
        if own := [(workloads[name], races[name]) for name in races if name in workloads]:
            sections += [f"### {heading}", report.speed_table(own)]
    if readings:
        sections += ["### Other work", report.measures_table(readings)]
    if "two-classes" in races:
        sections += ["### Phases of the two-class fit, on one thread", phases_table(settings)]
    if races:
        sections += ["### Every fit", report.answers_table(races)]
    results = "\n\n".join(sections)
    print(results)
    if request.write:
        report.write_results(report.with_new_rows(results) if request.names else results)
        if races.keys() >= set(HEADLINE):
            save_chart(races)


if __name__ == "__main__":
    main(sys.argv[1:])
