"""Shared set-up: repeatable Hypothesis runs, and skipping what needs a GPU."""

import functools
import gc

import pytest
from hypothesis import HealthCheck, settings

import simt

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Compiling makes many objects that stay, and by default the collector walks them again and again.
gc.set_threshold(1_000_000)


def pytest_sessionfinish():
    gc.freeze()  # or it walks them several more times on the way out


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMT_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@functools.cache
def has_gpu():
    try:
        from numba import cuda
    except ImportError:
        return False
    return cuda.is_available()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(params=["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    """Run the test on each back end."""
    with simt.backend(request.param):
        yield request.param
