"""The tables of single objects in result folders. They are large, so are read one at a time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from .results import reading
from .rows import WEIGHT

TEXT = {"region": "str"}
FLAGS = ("on_edge", "corrected", "positive")


def columns_of(folders: Iterable[Path], file: str) -> pd.DataFrame:
    """An empty table with every column that this file has in any of the folders."""
    examples: dict[bytes, Path] = {}
    for folder in folders:
        with suppress(OSError), (folder / file).open("rb") as lines:
            examples.setdefault(lines.readline(), folder / file)
    names = dict.fromkeys(name for path in examples.values() for name in read(path, rows=0))
    kinds = {name: TEXT.get(name, "boolean" if name in FLAGS else "float") for name in names}
    return pd.DataFrame(columns=list(names)).astype(kinds)


def read(path: Path, rows: int | None = None) -> pd.DataFrame:
    """Each object has a `plane`: for one in 3-D, its middle one."""
    with reading(path):
        table = pd.read_csv(path, nrows=rows, dtype=TEXT, keep_default_na=False, na_values=[""])
        if "plane" not in table:
            table.insert(0, "plane", (table["first_plane"] + table["last_plane"]) // 2)
        return table


def means(path: Path, measure: str, keys: Sequence[str]) -> pd.DataFrame:
    """By `keys`, the mean of the objects that no edge cuts, and their number as its weight."""
    table = read(path) if path.exists() else pd.DataFrame()
    table = table.reindex(columns=[*keys, measure, "on_edge"])
    with reading(path):
        whole = table[~table["on_edge"].astype(bool)].astype({measure: float})
    return whole.groupby(list(keys))[measure].agg(**{measure: "mean", WEIGHT: "count"})
