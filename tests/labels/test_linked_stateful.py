"""In 3-D too, any mix of edits, undo, new settings and saving agrees with a plain model."""

from functools import cache

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from napari_nucseg import NucleiSettings
from napari_nucseg.image.image import Image
from napari_nucseg.labels.analysis import Analysis, State
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.nuclei import quick_edits
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.volume.simulate import Nuclei, simulate_volume
from tests.labels.afternoon import Afternoon

IMAGE = simulate_volume(range(0, 30, 3), 40, 0, Nuclei(packing=0.3))[0]
GIVEN = NucleiSettings("adaptive", 1, 14, 0.5, False, False, "frame", 4095)
SETTINGS = [GIVEN, GIVEN.replace(nucleus_size=10, threshold=0), GIVEN.replace(reflectance=True)]
DEPTH = DepthSettings(z_step=3, link=True)
planes, places = st.integers(0, len(IMAGE) - 1), st.integers(0, 35)


@cache
def method(choice):
    return NucleiMethod(Image(IMAGE), SETTINGS[choice]).with_depth(DEPTH)


@cache
def found(choice):
    """Each of the method's nuclei: its mask, and its centre."""
    labels, objects = np.array([method(choice).segment(z).labels.decode() for z in range(10)]), []
    for label in np.unique(labels)[1:]:
        mask, z = labels == label, label // 1000
        rows, columns = np.nonzero(mask[z])
        y, left = rows[(len(rows) - 1) // 2], columns[(len(rows) - 1) // 2]
        right = left
        while left and mask[z, y, left - 1]:
            left -= 1
        while right < mask.shape[2] and mask[z, y, right]:
            right += 1
        objects.append((mask, (z, y, (left + right) // 2)))
    return objects


class Model:
    def __init__(self):
        self.drawn = np.zeros(IMAGE.shape, int)
        self.decided, self.excluded, self.reviewed = np.zeros((3, *IMAGE.shape), bool)

    def claim(self, labels, where):
        self.decided |= where
        self.drawn[where] = labels[where]


class In3D(Afternoon):
    def __init__(self):
        super().__init__(Analysis(State(method(0), depth=DEPTH)), Model())
        self.labels = self.read()

    def edited(self, where, value):
        """The store has been edited, and must show just this change."""
        before, after = self.labels, np.where(where, value, self.labels)
        np.testing.assert_array_equal(self.read(), after)
        if (changed := before != after).any():
            touched = np.isin(before, [*before[changed], value]) & (before > 0)
            self.step().claim(after, changed | touched)

    def nucleus(self, which):
        """A voxel of one, as plane and point, and its mask."""
        voxels = np.argwhere(self.labels)
        z, y, x = voxels[which * len(voxels) // 36].tolist()
        return z, (y, x), self.labels == self.labels[z, y, x]

    @rule(z=planes, y=places, x=places, size=st.integers(1, 12), ink=st.none() | places)
    def paint(self, z, y, x, size, ink):
        ids = np.unique(self.labels)
        value = self.store.new_id(z) if ink is None else int(ids[ink % len(ids)])
        where = np.zeros(IMAGE.shape, bool)
        where[z, y : y + size, x : x + size] = True
        self.store.write(z, where[z], value)
        self.store.commit()
        self.edited(where, value)

    @precondition(lambda self: self.labels.any())
    @rule(which=places, other=places, tool=st.sampled_from(["delete", "split", "merge", "keep"]))
    def click(self, which, other, tool):
        (z, point, mask), (at, second, more) = self.nucleus(which), self.nucleus(other)
        label = self.labels[z][point]
        if tool == "delete":
            quick_edits.delete(self.store, z, point)
            self.edited(mask, 0)
        elif tool == "split" and (lower := mask & (np.indices(mask.shape)[0] > z)).any():
            quick_edits.split_below(self.store, z, point)
            new = self.read()[lower][0]
            assert new not in self.labels
            self.edited(lower, new)
        elif tool == "merge" and not more[z][point]:
            quick_edits.merge(self.store, z, point, second, at)
            self.edited(more | ((self.read() == label) & (self.labels == 0)), label)
        elif tool == "keep" and label not in self.model.drawn:
            self.store.keep(z, [label])
            self.step().claim(self.labels, mask)

    @rule(z=planes, rows=st.integers(1, 20))
    def exclude(self, z, rows):
        area = np.indices(IMAGE.shape[1:])[0] < rows
        self.store.exclude([z], area)
        model = self.step()
        model.excluded[z] |= area
        model.drawn[z, area] = 0

    @rule(z=planes)
    def toggle_review(self, z):
        model = self.step()
        model.reviewed[z] = ticked = not model.reviewed[z, 0, 0]
        self.store.review(z, ticked)
        model.claim(self.labels, np.isin(self.labels, self.labels[z]) & (self.labels > 0) & ticked)

    @rule(choice=st.integers(0, 2))
    def change_settings(self, choice):
        self.choice, self.store.method = choice, method(choice)

    @invariant()
    def agrees(self):
        model, self.labels = self.model, self.read()
        blocked = model.decided | model.excluded | model.reviewed
        expected, ids = model.drawn.copy(), np.unique(model.drawn)[1:].tolist()
        for mask, centre in found(self.choice):
            if blocked[mask].mean() < 0.5 and not blocked[centre]:
                expected[mask & ~blocked] = label = self.labels[mask & ~blocked][0]
                ids.append(label)
        np.testing.assert_array_equal(self.labels, expected)
        assert len(set(ids)) == len(ids) and all(ids)


TestAfternoonIn3D = In3D.TestCase
TestAfternoonIn3D.settings = settings(max_examples=8, stateful_step_count=20)
