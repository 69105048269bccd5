"""The table that groups are compared on: its columns, and which of its rows count."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from ..errors import NucsegError
from ..files.text import printable
from ..measure.columns import quantity_of
from ..measure.flags import REASONS
from ..wording import listed

DEPTHS = ("depth_um", "depth_planes")
AXES = (*DEPTHS, "subfield", "layer", "region", "time")
"""What groups may be compared along. The first that a table has is the default."""
NOTHING = "nothing"
"""As an axis: all the planes of a stack are pooled."""
WEIGHT = "row_weight"
USUAL_MEASURES = ("ncr", "area")
TOTALS = ("count_3d", "positive_3d", "negative_3d")
"""A 3-D nucleus is counted on one plane alone, so a mean over planes would go by their number."""
NOT_MEASURES = {
    *("group", "subject", "name", "stack", "plane", "depth", "time", "channel", "section"),
    *("label", "object", "first_plane", "last_plane", "x", "y", "z", "level", "part", "region"),
    *("pixel_size", "section_spacing", "number_step", "on_edge", "on_edge_3d", "corrected"),
    *("time_s", WEIGHT),
}
"""Numbers that name or place a row, or that tell how it was made."""
ABOVE_SURFACE, NO_VALUE, NOT_SHARED = "above the surface", "no value", "not shared by the groups"
OTHER_FIELD = "another kind of field"
_OF_THE_FIELD = re.compile("ncr|density|^field_")
"""Measures that are far lower, or higher, of a whole frame than of its tissue."""
_CONTROL = re.compile(
    r"(?<![a-z])(controls?|ctrl|ctl|wt|wild.?type|normal|healthy|vehicle|sham|untreated|placebo"
    r"|saline|mock|baseline|before)(?![a-z])",
    re.IGNORECASE,
)


def measures_in(table: pd.DataFrame) -> list[str]:
    numbers = table.select_dtypes("number").columns
    return [n for n in numbers if isinstance(n, str) and quantity_of(n) not in NOT_MEASURES]


def columns_named(wanted: str, columns: Iterable[str]) -> list[str]:
    """Those of this name, in any letter case, and with any unit if it has none."""
    key, columns = wanted.strip().casefold().replace(" ", "_"), list(columns)
    keys = [name.casefold().replace(" ", "_") for name in columns]
    for fits in (
        lambda own: own == key,
        lambda own: quantity_of(own) == key,
        lambda own: f"mean_{key}" in (own, quantity_of(own)),
    ):
        if found := [name for name, own in zip(columns, keys, strict=True) if fits(own)]:
            return found
    return []


def choose_measure(table: pd.DataFrame, wanted: str | None) -> str:
    """Where stacks differ in a measure's unit, the one that most rows have."""
    known = measures_in(table)
    for name in [wanted] if wanted else USUAL_MEASURES:
        if found := columns_named(name, known):
            return max(found, key=lambda column: table[column].count())
    name = wanted or USUAL_MEASURES[0]
    if text := columns_named(name, map(str, table.select_dtypes(exclude="number"))):
        raise NucsegError(f"The column {text[0]} must hold numbers alone.")
    raise NucsegError(
        f"There is no measure {name}. The measures are: {', '.join(known) or 'none'}."
    )


def choose_axis(table: pd.DataFrame, wanted: str | None, measure: str) -> str | None:
    known = [name for name in AXES if name in table and table[name].notna().any()]
    if set(DEPTHS) <= set(known):
        known.remove(min(reversed(DEPTHS), key=lambda name: table[name].count()))
    if not wanted:
        unasked = ("time", *DEPTHS * (measure in TOTALS))
        return next((name for name in known if name not in unasked), None)
    if wanted.strip().casefold() == NOTHING:
        return None
    others = (str(name) for name in table if name not in ("group", "subject", "name"))
    if found := columns_named(wanted, dict.fromkeys([*known, *others])):
        return found[0]
    choices = ", ".join(dict.fromkeys([*map(quantity_of, known), NOTHING]))
    raise NucsegError(
        f"The groups cannot be compared by {wanted}. They can be compared by: {choices}."
    )


def is_depth(axis: str | None) -> bool:
    return axis is not None and quantity_of(axis) == "depth"


def named_rows(table: pd.DataFrame) -> pd.DataFrame:
    """With `group`, `subject` and `name` as text, and a number for each `stack`.

    `subject_given` is false where a stack is its own subject, for want of another.
    """
    if "group" not in table:
        raise NucsegError("The table needs a column called group.")
    if "name" not in table and "subject" not in table:
        raise NucsegError(
            "The table needs a column called subject, or one called name for the stack. Without "
            "either, planes would be counted as if they were animals."
        )
    table = table.reset_index(drop=True)
    group, subject, name = (_text(table, column) for column in ("group", "subject", "name"))
    if (group == "").any():
        raise NucsegError(f"Some rows have no group: {listed(name[group == ''])}.")
    if ((name == "") & (subject == "")).any():
        raise NucsegError("Some rows have neither a subject nor a name.")
    name = name.mask(name == "", subject)
    # A batch calls the time points of a stack NAME_time0, NAME_time1, …
    stack = name.str.replace(r"_time\d+", "", regex=True) if "time" in table else name
    table = table.assign(
        group=group, subject=subject.mask(subject == "", stack), name=name, stack=stack
    )
    numbers = table.groupby(["group", "subject", "stack"], sort=False).ngroup()
    return table.assign(stack=numbers, subject_given=subject != "")


def reasons_to_leave_out(table: pd.DataFrame, measure: str, axis: str | None) -> pd.Series:
    """For each row. It is empty for those that count."""
    reasons: dict[str, np.ndarray] = {}
    if axis is not None:
        reasons[f"no {quantity_of(axis)}"] = (
            table[axis].isna() | (table[axis] == np.inf)
        ).to_numpy(bool)
    depths = table[[name for name in DEPTHS if name in table]].select_dtypes("number")
    if is_depth(axis) or measure not in TOTALS:
        reasons[ABOVE_SURFACE] = (depths < 0).any(axis=1).to_numpy(bool)
    # A study's own table of planes has reasons that hold only for what it compared.
    unflagged: tuple[str, ...] = ("", "False", "0", NO_VALUE, NOT_SHARED, OTHER_FIELD)
    if measure in TOTALS:  # The planes at the top and bottom of a specimen have few nuclei.
        unflagged += (*REASONS, ABOVE_SURFACE)
    for flags in (_text(table, "flag"), _text(table, "left_out")):
        for flag in (flag for flag in flags.unique() if flag not in unflagged):
            reason = "flagged" if flag in ("True", "1") else flag
            reasons[reason] = reasons.get(reason, False) | (flags == flag).to_numpy()
    valueless = ~np.isfinite(table[measure].to_numpy(float, na_value=np.nan))
    if WEIGHT in table:
        valueless |= ~(table[WEIGHT].to_numpy(float, na_value=np.nan) > 0)
    reasons[NO_VALUE] = reasons.get(NO_VALUE, False) | valueless
    why = pd.Series(np.select(list(reasons.values()), list(reasons), ""), dtype=str)
    if _OF_THE_FIELD.search(measure):
        why[unlike_most(table[why == ""], "field")] = OTHER_FIELD
    return why


def unlike_most(table: pd.DataFrame, column: str) -> pd.Index:
    """The rows that differ from most stacks in this column, if there is one."""
    if column not in table or table[column].nunique() < 2:
        return table.index[:0]
    known = table[table[column].notna()]
    # Of equally many, the tissue comes before the frame.
    return known.index[known[column] != known.drop_duplicates("stack")[column].mode().iloc[-1]]


def ordered_groups(groups: Iterable[str], reference: str | None) -> list[str]:
    """In natural order, but with the reference first."""
    groups = natsorted(set(groups), alg=ns.IGNORECASE)
    if reference is None:
        return sorted(groups, key=lambda group: not _CONTROL.search(group))
    named = [g for g in groups if g == reference] or [
        g for g in groups if g.casefold() == reference.strip().casefold()
    ]
    if not named:
        raise NucsegError(f"There is no group {reference}. The groups are: {', '.join(groups)}.")
    return sorted(groups, key=lambda group: group != named[0])


def _text(table: pd.DataFrame, column: str) -> pd.Series:
    """Empty where there is nothing. A gap in a column of 1, 2, 3 has made floats of them."""
    if column not in table:
        return pd.Series("", table.index, dtype=str)
    codes, values = pd.factorize(table[column])
    words = [f"{v:.15g}" if isinstance(v, float) else printable(v).strip() for v in values]
    return pd.Series(np.array([*words, ""], object)[codes], table.index, dtype=str)
