"""Steering a fitted tree by hand: look at a node, split it, grow it or collapse it."""
