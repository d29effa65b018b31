"""Which flights out of New York arrived late in 2013? A tree on the real table, as it comes.

The data is from the US Bureau of Transportation Statistics, by way of Hadley Wickham's
nycflights13 (CC0).
"""

# %% Read the table: strings, nulls and timestamps need no preparation.
import zipfile
from importlib.metadata import distribution

import polars as pl
import polars.selectors as cs

import polars_dtree  # noqa: F401 (registers .dtree)

archive = distribution("nycflights13").locate_file("nycflights13/data/flights.csv.zip")
csv = zipfile.Path(str(archive), "flights.csv").read_bytes()
flights = pl.read_csv(csv, null_values="NA", try_parse_dates=True)

# %% Hold out a fifth of the flights. Cancelled and diverted ones have no arrival delay to learn.
arrived = flights.drop_nulls("arr_delay").sample(fraction=1, shuffle=True, seed=0)
test, train = arrived.head(arrived.height // 5), arrived.slice(arrived.height // 5)

# %% Fit on what is known at take-off.
late = pl.col("arr_delay") > 15
known_at_take_off = cs.exclude("arr_delay", "arr_time", "air_time")
tree = train.dtree.fit(late, known_at_take_off, max_depth=3, prune=None)

print(f"Will a flight arrive over 15 minutes late? Fitted on {train.height:,} flights:\n")
print(tree.dtree.to_text())

# %% Score on flights that the tree has not seen.
print(f"\nOn {test.height:,} held-out flights:")
print(test.dtree.score(tree, target=late))
