"""What the stateful tests of the label store share."""

import copy
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from napari_nucseg import read_analysis
from napari_nucseg.files.analysis import save_analysis


class Afternoon(RuleBasedStateMachine):
    """Work on an analysis, beside a plain `model` of what it should hold."""

    def __init__(self, analysis, model):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.analysis, self.store, self.model = analysis, analysis.store, model
        self.choice, self.past, self.future = 0, [], []

    def read(self):
        return np.array([self.store.labels(z) for z in range(self.store.planes)])

    def step(self):
        """The model, to be changed as one step of its history."""
        self.past.append(copy.deepcopy(self.model))
        self.future.clear()
        return self.model

    @rule(back=st.booleans())
    def undo_or_redo(self, back):
        source, target = (self.past, self.future) if back else (self.future, self.past)
        assert bool(self.store.undo() if back else self.store.redo()) == bool(source)
        if source:
            target.append(self.model)
            self.model = source.pop()

    @rule()
    def save_and_reopen(self):
        path, before = Path(self.folder.name, "a.nucseg"), self.read()
        save_analysis(self.analysis, path)
        self.analysis, self.past, self.future = read_analysis(path), [], []
        self.store = self.analysis.store
        np.testing.assert_array_equal(self.read(), before)

    def teardown(self):
        self.folder.cleanup()
