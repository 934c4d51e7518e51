from contextlib import ExitStack
from functools import cache

import pytest

from tests.conformance.referee import Burn, is_requested


@pytest.fixture(scope="session")
def burn_of():
    """Gives the referee of a series, such as "0.18". A test of one that was not requested is skipped."""
    with ExitStack() as running:

        @cache
        def referee(series):
            if not is_requested(series):
                pytest.skip(f"Burn {series} runs on request: make conformance SERIES={series}")
            return running.enter_context(Burn(series))

        yield referee


@pytest.fixture(scope="session")
def burn(burn_of):
    return burn_of("0.22")


@pytest.fixture(scope="session")
def burn_21():
    """A process of its own: 0.21 fixes a device's integer width at first use, and `burn_of` runs a wider backend."""
    with Burn("0.21") as referee:
        yield referee


@pytest.fixture(scope="session")
def burn_19(burn_of):
    return burn_of("0.19")
