"""The README's chart: our time beside each binned peer's, on the headline workloads."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from benchmarks.fits import FIT_WORKLOADS, Fit
from benchmarks.learners import PolarsDtree
from benchmarks.measures import ROOT

IMAGE = ROOT / "docs" / "images" / "speed.svg"
HEADLINE = ("two-classes", "regression")
OUR_COLOUR, PEER_COLOUR = "#0072b2", "#b0b0b0"


def save_chart(races: Mapping[str, Sequence[Fit]], image: Path = IMAGE) -> None:
    import altair as alt

    times = pl.DataFrame(
        {
            "workload": f"{FIT_WORKLOADS[name].title}, depth 8",
            "learner": f"{fit.learner.name} ({'exact' if fit.learner.is_exact else 'binned'})",
            "seconds": fit.seconds,
            "colour": OUR_COLOUR if fit.learner is PolarsDtree else PEER_COLOUR,
        }
        for name in HEADLINE
        for fit in races[name]
        if fit.learner is PolarsDtree or not fit.learner.is_exact
    )
    rows = alt.Chart(times, width=440).encode(
        x=alt.X("seconds").title("Seconds").axis(grid=False, tickCount=5),
        y=alt.Y("learner").title(None).sort(field="seconds"),
    )
    bars = rows.mark_bar().encode(color=alt.Color("colour").scale(None))
    labels = rows.mark_text(align="left", dx=4).encode(text=alt.Text("seconds").format(".2f"))
    header = alt.Header(labelOrient="top", labelAnchor="start", labelFontSize=13)
    by_workload = alt.Row("workload", title=None, header=header, sort=None)
    chart = (bars + labels).facet(row=by_workload).resolve_scale(y="independent")
    chart.configure_view(stroke=None).save(image)
