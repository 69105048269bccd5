import threading
import tracemalloc
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.draw import disk

from napari_nucseg import NucsegError
from napari_nucseg.labels.ids import id_dtype, stack_ids
from napari_nucseg.labels.method import PlaneLabels
from napari_nucseg.labels.store import LabelStore

CENTRES = [(12, 12), (12, 36), (36, 12), (36, 36)]


@dataclass
class Discs:
    """Four discs a plane. Other settings give them other sizes and other ids."""

    radius: float = 5
    reverse: bool = False
    instances: bool = True
    shape: tuple = (12, 48, 48)
    calls: list = field(default_factory=list)
    gate: threading.Event | None = None
    dtype = id_dtype(shape)

    def segment(self, z):
        self.calls.append(z)
        if self.gate:
            self.gate.wait(10)
        if self.radius < 0:
            raise OSError("the file is cut short")
        labels = np.zeros(self.shape[1:], int)
        for i, centre in enumerate(CENTRES[:: -1 if self.reverse else 1], 1):
            labels[disk(centre, self.radius)] = i
        return PlaneLabels.whole_field(stack_ids(labels, z, self.shape))


def edit(store, z, key, value):
    store.write(z, key, value)
    store.commit()


def delete(store, z, point):
    labels = store.labels(z)
    edit(store, z, labels == labels[point], 0)


@pytest.mark.parametrize("radius", [2, 4, 7, 11])
def test_a_deleted_nucleus_stays_deleted_at_any_size(radius):
    store = LabelStore(Discs())
    delete(store, 1, CENTRES[0])
    store.method = Discs(radius, reverse=True)
    expected = store.method.segment(1).labels.decode()
    expected[:24, :24] = 0
    np.testing.assert_array_equal(store.labels(1) > 0, expected > 0)


def test_a_touched_nucleus_keeps_its_shape_and_id_and_no_stranger_gets_that_id():
    store = LabelStore(Discs())
    mine = store.labels(2)[CENTRES[0]]
    edit(store, 2, np.s_[12, 12:20], mine)
    drawn = store.labels(2) == mine
    store.method = Discs(8, reverse=True)
    labels = store.labels(2)
    np.testing.assert_array_equal(labels == mine, drawn)
    assert len(np.unique(labels)) == 5
    assert (labels == labels[CENTRES[3]]).sum() == len(disk((0, 0), 8)[0])
    assert store.plane(2).corrected == {mine}


def test_undo_after_new_settings_gives_the_new_labels():
    store = LabelStore(Discs())
    delete(store, 3, CENTRES[1])
    store.method = Discs(7, reverse=True)
    assert store.undo() == [3]
    np.testing.assert_array_equal(store.labels(3), store.method.segment(3).labels.decode())
    assert not store.corrections
    store.redo()
    assert store.labels(3)[CENTRES[1]] == 0


def test_a_reviewed_plane_ignores_new_settings_until_it_is_released():
    store = LabelStore(Discs())
    store.review(4)
    before = store.labels(4)
    store.method = Discs(8)
    np.testing.assert_array_equal(store.labels(4), before)
    assert store.method.calls == []
    store.review(4, False)
    assert (store.labels(4) > 0).sum() > (before > 0).sum()


def test_excluding_a_range_computes_nothing_and_is_one_step():
    store = LabelStore(Discs())
    area = np.zeros((48, 48), bool)
    area[:, :24] = True
    store.exclude(range(2, 9), area)
    assert store.method.calls == []
    np.testing.assert_array_equal(store.plane(8).field.decode(), ~area)
    assert len(np.unique(store.labels(8))) == 3
    assert store.undo() == list(range(2, 9))
    assert store.plane(8).field.decode().all()


def test_classes_are_corrected_by_the_pixel():
    store = LabelStore(Discs(instances=False))
    edit(store, 0, np.s_[12, 12], 0)
    store.method = Discs(8, instances=False)
    expected = store.method.segment(0).labels.decode()
    expected[12, 12] = 0
    np.testing.assert_array_equal(store.labels(0), expected)


strokes = st.tuples(*[st.integers(0, 44)] * 2, *[st.integers(1, 14)] * 2, st.integers(0, 9))


@given(st.lists(strokes | st.builds(Discs, st.integers(2, 11), st.booleans()), max_size=12))
def test_a_write_changes_its_own_pixels_and_no_others(steps):
    store = LabelStore(Discs())
    for step in steps:
        if isinstance(step, Discs):
            store.method = step
            continue
        y, x, height, width, value = step
        expected = store.labels(0)
        expected[y : y + height, x : x + width] = value
        edit(store, 0, np.s_[y : y + height, x : x + width], value)
        np.testing.assert_array_equal(store.labels(0), expected)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr("napari_nucseg.labels.cache.CACHE_BYTES", 3 * Discs().segment(0).nbytes)
    store = LabelStore(Discs())
    for z in range(12):
        store.plane(z)
    assert [z for z in range(12) if store.ready(z)] == [9, 10, 11]
    store.hold(True)
    for z in range(12):
        store.plane(z)
    assert all(map(store.ready, range(12)))


def test_the_latest_request_comes_first_then_its_neighbours():
    store = LabelStore(Discs(gate=threading.Event()))
    finished = threading.Event()
    store.computed.connect(lambda z: z == 8 and finished.set())
    for z in (0, 3, 5, 11):
        store.request(z)
    store.method.gate.set()
    assert finished.wait(10)
    assert store.method.calls[-4:] == [11, 10, 9, 8]
    assert len(store.method.calls) <= 5


def test_a_plane_that_fails_is_an_error_and_never_empty():
    store = LabelStore(Discs(radius=-1))
    with pytest.raises(NucsegError, match="Plane 5: the file is cut short"):
        store.labels(5)
    assert store.error(5) and not store.ready(5)


def test_a_plane_that_failed_is_tried_again():
    store, arrived = LabelStore(Discs(radius=-1, shape=(1, 48, 48))), threading.Semaphore(0)
    store.computed.connect(lambda z: arrived.release())
    for radius in (-1, 5):
        store.method.radius = radius
        store.request(0)
        assert arrived.acquire(timeout=10)
        assert (store.ready(0), store.error(0) is None) == (radius > 0, radius > 0)


def test_a_fault_of_ours_is_not_passed_off_as_bad_input(monkeypatch):
    monkeypatch.setattr(Discs, "segment", lambda self, z: {}["x"])
    store = LabelStore(Discs())
    with pytest.raises(KeyError):
        store.labels(0)
    assert "fault in NucSeg" in str(store.error(0))


def test_an_error_in_a_listener_is_reported_and_prefetching_goes_on(monkeypatch):
    store, reported = LabelStore(Discs()), threading.Semaphore(0)
    monkeypatch.setattr(threading, "excepthook", lambda _: reported.release())
    store.computed.connect(lambda z: 1 / 0)
    for z in (0, 11):
        store.request(z)
        assert all(reported.acquire(timeout=10) for _ in range(4))
    assert [z for z in range(12) if store.ready(z)] == [0, 1, 2, 3, 8, 9, 10, 11]


def test_the_history_of_an_edit_is_as_small_as_the_edit():
    store = LabelStore(Discs(shape=(1, 48, 48)))
    edit(store, 0, ..., np.arange(48 * 48).reshape(48, 48) + 100)
    start = store.labels(0)
    tracemalloc.start()
    for i in range(100):
        edit(store, 0, divmod(i, 48), 0)
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # The plane's corrections take 150 kB.
    assert used < 100 * 10_000
    for _ in range(100):
        store.undo()
    np.testing.assert_array_equal(store.labels(0), start)


def test_a_snapshot_misses_later_edits():
    store = LabelStore(Discs())
    snapshot = store.snapshot()
    delete(store, 0, CENTRES[0])
    store.method = Discs(2)
    np.testing.assert_array_equal(snapshot.labels(0), Discs().segment(0).labels.decode())


def test_answers_outlast_settings_and_are_undone_together():
    store = LabelStore(Discs())
    before = store.labels(2)
    with store.one_step():
        store.keep(2, [2001])
        store.keep_empty(2, np.s_[30:43, 30:43])
        delete(store, 3, CENTRES[0])
    store.method = Discs(radius=6, reverse=True)
    np.testing.assert_array_equal(store.labels(2) == 2001, before == 2001)
    assert (store.plane(2).kept, store.plane(2).corrected) == ({2001}, set())
    np.testing.assert_array_equal(store.labels(2)[24:, 24:] > 0, before[24:, 24:] > 0)
    edit(store, 2, CENTRES[0], 0)
    assert (store.plane(2).kept, store.plane(2).corrected) == (set(), {2001})
    assert [store.undo(), store.undo(), store.corrections] == [[2], [2, 3], {}]
    with pytest.raises(KeyError), store.one_step():
        store.keep(2, [2001])
        raise KeyError
    assert not store.corrections and store.redo() == [2, 3]
