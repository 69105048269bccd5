import threading
from itertools import count, islice

import pytest

from napari_nucseg.cores import beside, cores, limited_to, side_by_side


def test_work_is_done_at_once_and_comes_in_order():
    together = threading.Barrier(3, timeout=60)

    def work(item):
        together.wait()
        return item, cores()

    with limited_to(3):
        assert list(side_by_side(work, range(9))) == [(item, 1) for item in range(9)]
        assert cores() == 3


@pytest.mark.parametrize(("limit", "most"), [(1, None), (4, 1)])
def test_one_core_takes_no_thread(limit, most):
    with limited_to(limit):
        threads = set(side_by_side(lambda _: threading.current_thread(), range(3), most))
    assert threads == {threading.current_thread()}


def test_few_items_are_taken_ahead():
    items = count()
    with limited_to(2):
        assert list(islice(side_by_side(str, items), 3)) == ["0", "1", "2"]
    assert next(items) <= 3 + 2 * 2


def test_an_error_reaches_the_caller_in_its_turn():
    with limited_to(2):
        results = side_by_side(lambda item: 6 // item, [2, 0, 3])
        assert next(results) == 3
        with pytest.raises(ZeroDivisionError):
            next(results)


def test_work_beside_a_block_is_waited_for_though_the_block_fails():
    together, done = threading.Barrier(2, timeout=60), []
    with pytest.raises(KeyError), limited_to(2), beside(lambda: done.append(together.wait())):
        together.wait()
        raise KeyError
    assert done
    with pytest.raises(ZeroDivisionError), limited_to(2), beside(lambda: 1 / 0):
        pass
