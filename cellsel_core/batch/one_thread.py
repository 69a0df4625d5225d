"""Holding PyTorch and BLAS to one thread, so that results do not depend on the number of jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums that are split over threads round differently."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _blas_libraries().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)


@cache
def _blas_libraries() -> ThreadpoolController:
    """Looked for once, as that takes milliseconds. SciPy has its own BLAS, which must be loaded first."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")
