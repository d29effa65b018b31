"""The errors that the package raises on purpose, and its warnings."""

import sys
import warnings
from pathlib import Path


class DTreeError(Exception):
    """Base of every error raised by polars-dtree."""


class OptionError(DTreeError, ValueError):
    """An option is unknown, out of range, or at odds with another."""


class DataError(DTreeError, ValueError):
    """The table cannot be used as it is: a column is absent, empty or past a limit."""


class DataTypeError(DTreeError, TypeError):
    """A table or one of its columns has a type that cannot be used."""


class InvalidTreeError(DTreeError, ValueError):
    """A frame is not a whole, consistent tree."""


class StorageError(DTreeError, OSError):
    """Rows could not be read from where they lie, or written to the temporary folder."""


class UnknownOptionError(OptionError, TypeError):
    """A call was given an option that it does not have."""


class DTreeWarning(UserWarning):
    """Some of the table was left out, or may not be what it was meant to be."""


def warn(message: str) -> None:
    """Warn at the line that called into the package."""
    package, frame, depth = str(Path(__file__).parent), sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, DTreeWarning, stacklevel=depth)
