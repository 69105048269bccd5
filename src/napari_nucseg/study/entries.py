"""A study's inputs as its design has them, and their rows as one table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .design import Edit, Proposal
from .results import Result
from .rows import DEPTHS

BY_HAND, FROM_IMAGE, OF_FILE = "set by hand", "found from the image", "the zero of its file"
"""Where a surface comes from."""


class Entry(NamedTuple):
    """An input, as the design has it."""

    result: Result
    name: str
    group: str
    subject: str
    surface: int | None
    """The plane at depth zero, if one is."""
    surface_from: str
    left_out: str

    @classmethod
    def of(cls, result: Result, proposal: Proposal, edit: Edit) -> Entry:
        depths = result.depths
        if depths is not None and edit.surface in depths:
            surface, origin = edit.surface, BY_HAND
        elif result.found_surface is not None:
            surface, origin = result.found_surface, FROM_IMAGE
        else:
            zeros = [] if depths is None else depths.index[depths.to_numpy() == 0].tolist()
            typed = result.record.settings.get("surface") is not None
            surface, origin = next(iter(zeros), None), BY_HAND if typed else OF_FILE
        subject = proposal.subject if edit.subject is None else edit.subject
        group = edit.group or proposal.group
        return cls(result, proposal.name, group, subject, surface, origin, edit.left_out or "")

    @property
    def zero(self) -> float:
        """The depth that the batch gave its surface."""
        depths = self.result.depths
        return 0.0 if depths is None or self.surface is None else float(depths[self.surface])


def joined_rows(
    entries: Sequence[Entry], tables: Sequence[pd.DataFrame], codes: Sequence[str]
) -> pd.DataFrame:
    """From each one's rows and the code of its settings. Depths are below its own surface."""
    table, each = pd.concat(tables, ignore_index=True), list(map(len, tables))
    about = {
        "group": [entry.group for entry in entries],
        "subject": [entry.subject for entry in entries],
        "name": [entry.name for entry in entries],
        "settings": codes,
    }
    columns = {name: np.repeat(np.array(values, object), each) for name, values in about.items()}
    times = [entry.result.record.specimen.source.time for entry in entries]
    if any(times):
        columns["time"] = np.repeat([time or 0 for time in times], each)
    zeros = np.repeat([entry.zero for entry in entries], each)
    depths = table.filter(DEPTHS).sub(zeros, axis=0).round(9)
    if not depths.any(axis=None):  # Single pictures.
        table = table.drop(columns=depths.columns)
    else:
        # The top of a stack is at zero in any unit.
        alone = np.repeat([len(entry.result.rows) == 1 for entry in entries], each)
        depths[alone & (depths == 0).any(axis=1)] = 0
        table = table.assign(**depths)
    table = table.drop(columns=list(columns), errors="ignore")
    return pd.concat([pd.DataFrame(columns), table], axis=1)
