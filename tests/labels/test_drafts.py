import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, basic_indices, integer_array_indices

from napari_nucseg.labels.drafts import SlideDraft
from napari_nucseg.labels.runs import Runs

SHAPE = (5, 7)
KEYS = basic_indices(SHAPE) | integer_array_indices(SHAPE, result_shape=st.just((6,)))


@given(arrays(np.uint32, SHAPE, elements=st.integers(0, 2)), st.lists(KEYS, max_size=3))
def test_writing_to_runs_is_as_writing_to_pixels(pixels, keys):
    draft = SlideDraft(Runs.encode(pixels))
    for key in keys:
        shape = np.shape(pixels[key])
        draft[key] = pixels[key] = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 4
        assert np.array_equal(draft[key], pixels[key])
    assert draft.after.same_as(Runs.encode(pixels))
