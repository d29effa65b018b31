import pytest
from hypothesis import HealthCheck, settings

from benchmarks.scale import local_client
from tests.databases import DIALECTS, opened

# The first example of a run may wait for the kernels to compile, so nothing is timed.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client


@pytest.fixture(scope="module", params=["polars", *DIALECTS])
def engine(request):
    """A database, or None for Polars' own when/then."""
    if request.param == "polars":
        yield None
    else:
        with opened(request.param) as database:
            yield database
