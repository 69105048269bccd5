"""Any mix of edits, undo, new settings, eviction and saving agrees with a plain in-memory model."""

from functools import cache
from unittest import mock

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from napari_nucseg import NucleiSettings, segment_nuclei
from napari_nucseg.image.image import Image
from napari_nucseg.labels.analysis import Analysis, State
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.simulate import simulate_stack
from tests.labels.afternoon import Afternoon

IMAGE = np.stack([simulate_stack(1, 160, seed)[0][0, 40:120, 40:120] for seed in range(3)])
GIVEN = {"nucleus_size": 11, "dark_nuclei": False}
SETTINGS = [
    GIVEN,
    GIVEN | {"method": "paper", "threshold": 0},
    GIVEN | {"nucleus_size": 14, "threshold": 0},
    GIVEN | {"threshold": 1},
]
planes, places = st.integers(0, 2), st.integers(0, 75)


@cache
def found(choice):
    return segment_nuclei(IMAGE, **SETTINGS[choice])


class Plane:
    def __init__(self):
        self.drawn = np.zeros(IMAGE.shape[1:], int)
        self.decided, self.excluded = np.zeros((2, *IMAGE.shape[1:]), bool)
        self.frozen, self.kept = None, set()

    def objects(self, automatic):
        """The masks of the method's objects that show."""
        blocked = self.decided | self.excluded
        automatic = automatic if self.frozen is None else self.frozen
        for label in np.unique(automatic[automatic > 0]):
            mask = automatic == label
            rows, columns = np.nonzero(mask)
            # The centre is the middle of the run of pixels that holds the median one.
            y, left = rows[(len(rows) - 1) // 2], columns[(len(rows) - 1) // 2]
            right = left
            while left and mask[y, left - 1]:
                left -= 1
            while right < mask.shape[1] and mask[y, right]:
                right += 1
            if blocked[mask].mean() < 0.5 and not blocked[y, (left + right) // 2]:
                yield mask & ~blocked


class ByPlane(Afternoon):
    def __init__(self):
        # Room for one plane, so that every step evicts.
        self.small_cache = mock.patch("napari_nucseg.labels.cache.CACHE_BYTES", 1)
        self.small_cache.start()
        method = NucleiMethod(Image(IMAGE), NucleiSettings(**GIVEN))
        super().__init__(Analysis(State(method)), [Plane() for _ in IMAGE])

    def write(self, z, where, value):
        before = self.store.labels(z)
        after = before.copy()
        after[where] = value
        self.store.write(z, where, value)
        self.store.commit()
        np.testing.assert_array_equal(self.store.labels(z), after)
        if (changed := before != after).any():
            mine = changed | (np.isin(before, [*before[changed], value]) & (before > 0))
            plane = self.step()[z]
            plane.decided |= mine
            plane.drawn[mine] = after[mine]
            plane.kept -= {*before[changed], value}

    @rule(
        z=planes, y=places, x=places, size=st.integers(1, 20), ink=st.sampled_from([0, 1, 2, None])
    )
    def paint(self, z, y, x, size, ink):
        value = self.store.new_id(z) if ink is None else ink and z * 1000 + ink
        self.write(z, np.s_[y : y + size, x : x + size], value)

    @rule(z=planes, which=places)
    def delete(self, z, which):
        labels = self.store.labels(z)
        ids = np.unique(labels)
        self.write(z, labels == ids[which % len(ids)], 0)

    @rule(z=planes, which=places)
    def keep(self, z, which):
        labels = self.store.labels(z)
        label = np.unique(labels)[which % len(np.unique(labels))]
        self.store.keep(z, [label])
        if label and label not in self.model[z].drawn:
            plane = self.step()[z]
            plane.decided |= labels == label
            plane.drawn[labels == label] = label
            plane.kept.add(label)

    @rule(z=planes, y=places, x=places)
    def keep_empty(self, z, y, x):
        area = np.zeros(IMAGE.shape[1:], bool)
        area[y : y + 9, x : x + 9] = True
        self.store.keep_empty(z, area)
        if (area := area & (self.store.labels(z) == 0) & ~self.model[z].decided).any():
            self.step()[z].decided |= area

    @rule(z=planes, rows=st.integers(1, 30))
    def exclude(self, z, rows):
        area = np.indices(IMAGE.shape[1:])[0] < rows
        self.store.exclude([z], area)
        plane = self.step()[z]
        plane.excluded |= area
        plane.drawn[area] = 0

    @rule(z=planes)
    def toggle_review(self, z):
        plane = self.step()[z]
        self.store.review(z, plane.frozen is None)
        plane.frozen = found(self.choice)[z] if plane.frozen is None else None

    @rule(choice=st.integers(0, 3))
    def change_settings(self, choice):
        self.choice = choice
        self.store.method = self.store.method.configured(NucleiSettings(**SETTINGS[choice]), None)

    @invariant()
    def agrees(self):
        for z, plane in enumerate(self.model):
            labels, masks = self.store.labels(z), list(plane.objects(found(self.choice)[z]))
            expected = plane.drawn.copy()
            for mask in masks:
                expected[mask] = labels[mask][0]
            np.testing.assert_array_equal(labels, expected)
            shown, mine = self.store.plane(z), set(plane.drawn.flat) - {0}
            assert (shown.kept, shown.corrected) == (mine & plane.kept, mine - plane.kept)
            ids = [labels[mask][0] for mask in masks] + list(set(plane.drawn.flat) - {0})
            assert len(set(ids)) == len(ids) and all(i and i // 1000 == z for i in ids)

    def teardown(self):
        self.small_cache.stop()
        super().teardown()


TestAfternoon = ByPlane.TestCase
TestAfternoon.settings = settings(max_examples=12, stateful_step_count=25)
