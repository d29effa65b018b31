"""Public tables, and the trees that Weka and rpart grow on them.

They are not part of the project. A test that asks for one is skipped unless the environment
variable DTREE_REFERENCE_DIR names their folder.
"""

import pytest

from benchmarks import reference
from benchmarks.measures import UnmeasurableError


def _or_skip(load):
    def load_or_skip(*names):
        try:
            return load(*names)
        except UnmeasurableError as reason:
            pytest.skip(str(reason))

    return load_or_skip


load_table = _or_skip(reference.load_table)
load_expected = _or_skip(reference.load_expected)
