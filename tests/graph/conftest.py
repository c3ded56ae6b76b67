import functools

import numpy as np
import pytest


@pytest.fixture
def assert_as_eager(pytestconfig):
    """A GPU rounds a product and a sum once, not twice, where they meet in one kernel."""
    tolerance = 1e-3 if pytestconfig.getoption("--gpu") else 0
    return functools.partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance)
