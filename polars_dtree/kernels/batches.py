"""Nodes that are split together, by histograms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_dtree.kernels.arrays import (
    Bytes,
    Floats,
    Ints,
    Record,
    Records,
    aligned_floats,
    record_type,
)
from polars_dtree.kernels.jit import inline
from polars_dtree.kernels.scan import CANDIDATE, NO_GAIN

# How a histogram is had by subtraction: rows of two arrays of histograms, and their means.
DERIVATION = record_type(
    parent=np.int64,  # -1 where it is built from the rows.
    sibling=np.int64,
    parent_mean=np.float64,
    sibling_mean=np.float64,
)


class Request(NamedTuple):
    """Nodes to search, then siblings whose histograms are wanted only to be subtracted."""

    indices: Ints
    searched: int
    derivations: Records
    parents: Floats  # The histograms that derivations start from.


def direct_request(indices: Ints) -> Request:
    """A request with nothing to derive."""
    derivations = np.zeros(len(indices), DERIVATION)
    derivations["parent"] = -1
    return Request(indices, len(indices), derivations, np.empty((0, 0)))


class Batch(NamedTuple):
    """What is found out about a request's nodes. Only the searched ones have candidates."""

    nodes: Records
    histograms: Floats  # [node, bin and lane]
    candidates: Records  # [node, feature]
    sides: Bytes  # [node, bin]: the branch of each level, where a candidate has two sets of them.
    floors: Floats  # A cut that gains less than its node's floor is not worth finding.
    beside: Ints  # [node, 2]: the first and last bin that may hold a row next to the chosen cut.
    features: Records
    edges: Ints


def count_bins(features: Records) -> int:
    last = features[-1]
    return int(last["first_bin"] + last["bins"])


def new_batch(
    request: Request, nodes: Records, features: Records, edges: Ints, lanes: int
) -> Batch:
    searched, length = request.searched, count_bins(features)
    return Batch(
        nodes.take(request.indices),
        aligned_floats(len(request.indices), length * lanes),
        np.empty((searched, len(features)), CANDIDATE),
        np.empty((searched, length), np.uint8),
        np.empty(searched),
        np.zeros((searched, 2), np.int64),
        features,
        edges,
    )


@inline
def is_in_doubt(candidate: Record, floor: float) -> bool:
    """Whether a cut that is still unseen could beat the candidate, and reach its node's floor."""
    bound = candidate["bound"]
    return (bound >= candidate["gain"]) & (bound >= floor) & (bound > NO_GAIN)
