"""Sends new rows down a tree, and measures how it does."""
