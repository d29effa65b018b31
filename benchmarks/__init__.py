"""Times polars-dtree beside its peers and checks its answers. Run `python -m benchmarks --help`."""
