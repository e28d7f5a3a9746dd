import threading
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tfspectral.threads import in_parallel, one_ahead, serial_blas


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_the_blas_limit_ends_with_its_last_user_in_any_order():
    with threadpool_limits(2, "blas"):
        first, second = serial_blas(), serial_blas()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


@pytest.mark.parametrize("mapped", [in_parallel, one_ahead, partial(one_ahead, workers=3)])
@pytest.mark.parametrize("count", [0, 1, 7])
def test_results_keep_their_order(mapped, count):
    assert list(mapped(str, range(count))) == list(map(str, range(count)))


def test_the_first_failure_is_raised():
    with pytest.raises(ValueError, match="'b'"):
        in_parallel(int, ["1", "b", "c"], 3)


def test_several_workers_start_no_more_threads():
    def stays(item):
        return set(in_parallel(lambda _: threading.get_ident(), range(4), 2)) == {threading.get_ident()}

    assert list(one_ahead(stays, range(4), workers=2)) == [False, True, True, True]
    assert list(one_ahead(stays, range(3))) == [False, False, False]


def test_workers_run_only_so_far_ahead():
    started = []
    results = one_ahead(started.append, range(100), workers=2)
    next(results), next(results)
    results.close()
    assert sorted(started) == [0, 1, 2, 3]
