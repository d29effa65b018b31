"""Saves a tree for each recipe that has none yet: `python -m tests.saved_trees.add`.

The files stand for trees that users have saved. Add recipes, but never rewrite a file.
"""

from pathlib import Path

import numpy as np
import polars as pl

import polars_dtree as pdt
from polars_dtree.model.writing import FORMAT_VERSION

FOLDER = Path(__file__).parent
INPUTS = FOLDER / "inputs.parquet"
PLAIN, LEVELS = ["length", "count", "colour", "flag"], ["colour", "flag", "size"]
TYPED = ["day", "moment", "clock", "wait", "price", "size", "single", "huge"]
RECIPES = {
    "cart-learn": {"features": PLAIN, "class_weight": "balanced"},
    "cart-branch": {"features": PLAIN, "missing": "branch"},
    "cart-fractional": {"features": PLAIN, "missing": "fractional"},
    "cart-surrogate": {"features": [*PLAIN, "single"], "missing": "surrogate"},
    "c45-fractional": {"features": PLAIN, "algorithm": "c45"},
    "c45-branch": {"features": PLAIN, "algorithm": "c45", "missing": "branch"},
    "id3-branch": {"features": LEVELS, "algorithm": "id3"},
    "id3-fractional": {"features": LEVELS, "algorithm": "id3", "missing": "fractional"},
    "regression": {"features": PLAIN, "target": "amount", "weight": "weight"},
    "types": {"features": TYPED, "target": "amount", "ordered": "size", "max_depth": 6},
}


def new_inputs(rows=120):
    rng = np.random.default_rng(0)

    def integers(stop):
        return pl.Series(rng.integers(0, stop, rows))

    length = rng.normal(size=rows).round(2)
    features = pl.DataFrame(
        {
            "length": length,
            "count": integers(9),
            "colour": rng.choice(["red", "绿", "it's blue"], rows),
            "flag": rng.random(rows) < 0.5,
            "size": pl.Series(rng.choice(list("SML"), rows), dtype=pl.Enum(list("SML"))),
            "day": (integers(900) + 19_000).cast(pl.Date),
            "moment": integers(10**18).cast(pl.Datetime("ns", "Asia/Tokyo")),
            "clock": (integers(86_400) * 10**9).cast(pl.Time),
            "wait": integers(10**7).cast(pl.Duration("ms")),
            "price": (integers(10_000) / 100).cast(pl.Decimal(9, 2)),
            "single": (length + rng.normal(size=rows) / 3).astype(np.float32),
            "huge": integers(1000).cast(pl.UInt64) + pl.Series([2**63], dtype=pl.UInt64),
        }
    )
    amount = features.select(pl.sum_horizontal(pl.all().rank() / rows)).to_series()
    return features.select(
        *(pl.when(pl.Series(rng.random(rows) > 0.1)).then(name) for name in features.columns),
        amount=amount,
        label=pl.Series(["low", "middle", "high"]).gather((amount.rank("ordinal") - 1) * 3 // rows),
        weight=integers(3) + 1,
    )


def outputs(inputs, tree):
    names = ["value", "node", *(["proba"] if "counts" in tree else [])]
    return inputs.select(pdt.expr(tree, output=name) for name in names)


if __name__ == "__main__":
    if not INPUTS.exists():
        unseen = pl.DataFrame({"colour": ["mauve", None], "length": [np.nan, np.inf]})
        pl.concat([new_inputs(), unseen], how="diagonal").write_parquet(INPUTS)
    inputs, folder = pl.read_parquet(INPUTS), FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, recipe in RECIPES.items():
        if not (path := folder / f"{name}.tree.parquet").exists():
            options = {"target": "label", "max_depth": 3, "prune": None} | recipe
            tree = pdt.fit(inputs.drop_nulls("label"), **options)
            tree.write_parquet(path)
            outputs(inputs, tree).write_parquet(folder / f"{name}.expected.parquet")
