import time
from threading import get_ident

import pytest
import scipy.linalg  # noqa: F401 - its BLAS is one of those limited
from threadpoolctl import threadpool_info, threadpool_limits

from qpsvm.threads import shared_out, threads_for


def fewest_threads():
    return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


def test_overlapping_users_leave_the_setting_as_they_found_it():
    with threadpool_limits(2, "blas"):
        before = fewest_threads()
        first, second = threads_for(1e5), threads_for(1e5)
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert fewest_threads() == 1
        assert fewest_threads() == before
        with threads_for(1e8):
            assert fewest_threads() == before


def test_shared_work_keeps_its_order_and_its_errors():
    def work(piece):
        time.sleep(0.002)
        return 1 / piece, get_ident()

    with threadpool_limits(2, "blas"):
        values, threads = zip(*shared_out(work, range(1, 40), 1e9), strict=True)
        assert values == tuple(1 / piece for piece in range(1, 40))
        assert len(set(threads)) <= 2
        with pytest.raises(ZeroDivisionError):
            shared_out(work, range(-20, 20), 1e9)
    with threadpool_limits(1, "blas"):
        assert {thread for _, thread in shared_out(work, range(1, 9), 1e9)} == {get_ident()}
