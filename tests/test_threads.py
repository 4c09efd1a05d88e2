import scipy.linalg  # noqa: F401 - its BLAS is one of those limited
from threadpoolctl import threadpool_info, threadpool_limits

from qpsvm.threads import threads_for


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
