import pytest
from hypothesis import HealthCheck, settings

from benchmarks.scale import local_client

# The first example of a run may wait for the kernels to compile, so nothing is timed.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client
