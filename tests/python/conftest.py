import frit
import pytest


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=24, help="differential cases for each operation")
    parser.addoption("--fused-cases", type=int, default=1, help="and how many of them to compile")
    parser.addoption("--seed", type=int, default=0, help="the seed of the differential cases")


@pytest.fixture
def reference():
    """Runs a test on the device that needs no compiler."""
    with frit.device("reference"):
        yield
