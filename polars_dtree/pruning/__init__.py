"""Cuts grown trees back."""
