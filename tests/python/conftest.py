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


@pytest.fixture
def interpreted():
    """For tests with many kernels, which would take long to compile."""
    before = frit.get_compile_policy()
    frit.set_compile_policy("never")
    yield
    frit.set_compile_policy(before)
