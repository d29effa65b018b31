"""Polars columns in, as kernels read them; typed values back out."""
