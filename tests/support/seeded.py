"""Property tests try the same examples on every run."""

from unittest.mock import patch

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Hypothesis also draws from the literals of whichever modules are loaded, so the order of tests would change examples.
patch.object(providers, "_get_local_constants", lambda: providers._local_constants).start()

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=HealthCheck)
