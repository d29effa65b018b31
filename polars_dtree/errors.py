"""The errors that the package raises on purpose."""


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


class UnknownOptionError(OptionError, TypeError):
    """A call was given an option that it does not have."""
