import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_nucseg.image.image import read_now
from napari_nucseg.image.lazy_planes import lazy_planes

PIXELS = np.arange(3 * 6 * 7 * 3).reshape(3, 6, 7, 3)
ENDS = st.none() | st.integers(-8, 8)
KEY = st.integers(-2, 1) | st.builds(slice, ENDS, ENDS, st.sampled_from([None, None, None, 2]))


def read(z, window):
    return PIXELS[z][window]


@given(st.lists(st.just(...) | st.lists(KEY, max_size=3).map(tuple), max_size=3), st.booleans())
def test_any_part_is_that_of_the_array(keys, tiled):
    lazy, wanted = lazy_planes(read, PIXELS.shape, PIXELS.dtype, tiled=tiled), PIXELS
    for key in keys:
        try:
            wanted = wanted[key]
        except IndexError:
            break
        lazy = lazy[key]
    found = read_now(lazy)
    assert np.array_equal(found, wanted) and not np.shares_memory(found, PIXELS)


def test_a_window_of_a_tiled_plane_is_all_that_is_read():
    asked = []
    lazy = lazy_planes(
        lambda *where: asked.append(where) or read(*where), PIXELS.shape, PIXELS.dtype, tiled=True
    )
    read_now(lazy[2][1:, 2:5][:3])
    assert asked == [(2, np.s_[1:4, 2:5])]


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_it_is_a_dask_array_like_any_other(again):
    plane = lazy_planes(read, PIXELS.shape, PIXELS.dtype)[1]
    assert np.array_equal(read_now(np.maximum(plane * 2, plane) - again(plane)), PIXELS[1])
    assert np.array_equal(read_now(again(plane)[2:]), PIXELS[1, 2:])
    plane[0] = -1
    assert (read_now(plane)[0] == -1).all() and (read_now(plane[:1]) == -1).all()
