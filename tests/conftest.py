from hypothesis import HealthCheck, settings

# The first example of a run may wait for the kernels to compile, so nothing is timed.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")
