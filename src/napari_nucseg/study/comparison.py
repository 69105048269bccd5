"""Compare groups of subjects. Planes are averaged in their stack, and stacks in their subject."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import NucsegError
from ..jobs import Value
from ..measure.columns import quantity_of, title_of, unit_of
from ..wording import listed
from . import remarks, rows, statistics
from .bins import Bins
from .settings import StudySettings
from .stacks import WHO, stack_means, stack_totals
from .statistics import FEWEST_SUBJECTS
from .wording import effect_text, p_text

AMOUNTS = re.compile("ncr|count|density|area|volume|diameter|length|thickness|surface|distance")
"""Measures with a true zero, which vary in proportion to their size."""


def compare_groups(
    planes: pd.DataFrame, measure: str | None = None, **settings: Value
) -> Comparison:
    """Compare a measure between groups, overall and at each depth. The subject is the unit.

    Parameters
    ----------
    planes : DataFrame
        A row for each plane, with its `group`, its `subject` (an animal or a patient), the `name`
        of its stack, its `depth_um` below the surface, and the measure. Without a subject, each
        stack is one. Rows that have a `flag`, or a negative depth, are left out. A
        `row_weight` says how much a row counts among those of its stack and depth bin.
    measure : str, optional
        A numeric column, with or without its unit. By default "ncr". A stack's planes are averaged,
        except that its counts of 3-D nuclei, such as "count_3d", are added up.
    **settings
        `reference`, the group that others are set against; `effect`, "ratio" or "difference";
        `paired`; `bin_width` in µm; `time`, one time point; and `by`, a column to compare along
        in place of depth, such as "subfield". Each is chosen from the data unless it is given.

    Returns
    -------
    study : Comparison
        The data frames `overall`, `by_depth` and `means`, with `warnings` and `notes`.

    Raises
    ------
    NucsegError
        If a column is missing, or no row can be used.

    Examples
    --------
    >>> import pandas as pd
    >>> ncr = [0.050, 0.055, 0.046, 0.101, 0.093, 0.110]
    >>> animals = {"group": 3 * ["control"] + 3 * ["treated"], "subject": list("abcdef")}
    >>> planes = pd.DataFrame(animals | {"depth_um": 8.0, "ncr": ncr})
    >>> print(compare_groups(planes))
    NCR, treated against control: ratio 2.01 (1.65 to 2.45), p < 0.001.
    """
    if not isinstance(planes, pd.DataFrame):
        raise NucsegError("Give the planes as a pandas DataFrame, with a row for each.")
    if not planes.columns.is_unique:
        raise NucsegError(
            f"Two columns are called {planes.columns[planes.columns.duplicated()][0]}."
        )
    if settings.get("reference") is not None:
        settings["reference"] = str(settings["reference"])
    return Comparison(planes, StudySettings.from_dict({"measure": measure, **settings}))


class Comparison:
    """What `compare_groups` gives. Printed, it says the result in words.

    Attributes
    ----------
    measure, axis : str
        The columns that were compared, and compared along.
    groups : list of str
        The reference comes first.
    kind : {"ratio", "difference"}
        What each `effect` is.
    overall, by_depth, means, overall_means, subjects : DataFrame
        See each.
    planes : DataFrame
        The rows as given, with the `level` that each fell in, and why it is `left_out`, if it is.
    warnings : list of str
        What may make the result mislead, such as stacks that were measured with other settings.
    notes : list of str
        What was left out or assumed.

    Examples
    --------
    >>> study = compare_groups(planes)  # doctest: +SKIP
    >>> study.overall[["group", "reference", "effect", "ci_low", "ci_high", "p"]]  # doctest: +SKIP
    """

    def __init__(
        self,
        planes: pd.DataFrame,
        settings: StudySettings,
        warnings: Sequence[str] = (),
        notes: Sequence[str] = (),
        words: tuple[str, str] = ("stack", "plane"),
    ) -> None:
        self.input_word, self.row_word = words
        self.settings, self.warnings, self.notes = settings, list(warnings), list(notes)
        table = rows.named_rows(planes)
        if table.empty:
            raise NucsegError("There is nothing to compare: the table has no rows.")
        self.measure = rows.choose_measure(planes, settings.measure)
        self.axis = rows.choose_axis(planes, settings.by, self.measure)
        for name in table:
            numeric = name == rows.WEIGHT or (name == self.axis and rows.is_depth(name))
            if numeric and not pd.api.types.is_numeric_dtype(table[name]):
                raise NucsegError(f"The column {name} must hold numbers alone.")
        table = self._at_time(table)
        table["left_out"] = rows.reasons_to_leave_out(table, self.measure, self.axis)
        used = table[table["left_out"] == ""]
        if used.empty:
            raise NucsegError(f"No {self.row_word} can be used: {listed(table['left_out'])}.")
        self.groups = rows.ordered_groups(used["group"].unique(), settings.reference)
        self.bins: Bins | None = None
        table["level"] = self._levels(table, used)
        self.planes, used = table, table.loc[used.index]

        if self.measure in rows.TOTALS:
            self._stacks = stack_totals(used, self.measure)
        else:
            self._stacks = stack_means(used, self.measure, self.axis if self.bins else None)
        self.values = self._stacks.groupby(WHO).mean().loc[self.groups]
        """A row for each subject of each group, and a column for each level."""
        self.kind = self._kind_of_effect()
        self.members = {group: set(self.values.loc[group].index) for group in self.groups}
        self._covered = {group: _covered(self.values.loc[group]) for group in self.groups}
        self.shared = self._shared_levels()
        """The levels that the overall comparison spans."""
        table.loc[used.index[~used["level"].isin(self.shared)], "left_out"] = rows.NOT_SHARED
        whole = statistics.row_means(self.values[self.shared].to_numpy(), ratio=self._ratio)
        self._whole = pd.DataFrame({"overall": whole}, self.values.index)
        self.named_subjects = set(used.loc[used["subject_given"], "subject"])
        self.pairs = {pair: self._is_paired(*pair) for pair in combinations(self.groups, 2)}
        """For each reference and group, whether they are paired."""
        self.warnings += remarks.warnings(self, used)
        self.notes += [*remarks.on_rows(self, used), *remarks.on_subjects(self, used)]

    @cached_property
    def overall(self) -> pd.DataFrame:
        """A row for each pair of groups, over the depths that the groups share.

        `effect` is the `kind` of comparison of `group` with `reference`, and `ci_low` to `ci_high`
        its 95% interval. `p` is corrected for the number of rows. Where no test is possible they
        are NaN, and `note` says why.
        """
        table = self._contrasts(self._whole, everywhere=True).drop(columns="level")
        notes = [" ".join([*filter(None, [note]), *self.warnings]) for note in table["note"]]
        return table.assign(note=notes)

    @cached_property
    def by_depth(self) -> pd.DataFrame:
        """As `overall`, for each depth that both groups reach, or each subfield, region or time."""
        return self._with_axis(self._contrasts(self.values, everywhere=False))

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each group's `mean` of its `subjects` at each depth, from `ci_low` to `ci_high`."""
        table = self._means(self.values)
        return self._with_axis(table.assign(shared=table["level"].isin(self.shared)))

    @cached_property
    def overall_means(self) -> pd.DataFrame:
        """As `means`, over the depths that the groups share."""
        return self._means(self._whole).drop(columns="level")

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """The value that each subject has in `overall`, and the `stacks` that it comes from."""
        stacks = self._stacks.groupby(WHO).size().rename("stacks")
        return self._whole.join(stacks).rename(columns={"overall": self.measure}).reset_index()

    @cached_property
    def subjects_by_depth(self) -> pd.DataFrame:
        """The values that each subject has in `by_depth`."""
        values = self.values.stack().dropna()
        return self._with_axis(values.rename(self.measure).reset_index())

    @cached_property
    def stack_means(self) -> pd.Series:
        """By the `stack` numbers of `planes`, over the depths that the groups share."""
        means = statistics.row_means(self._stacks[self.shared].to_numpy(), ratio=self._ratio)
        return pd.Series(means, self._stacks.index.get_level_values("stack"))

    @cached_property
    def across_groups(self) -> tuple[str, float] | None:
        """With three or more groups, the name and p of a test of whether any of them differ."""
        paired = set(self.pairs.values())
        if len(self.groups) < 3 or len(paired) > 1:
            return None
        table = self._whole["overall"].unstack("group")
        values = (np.log(table) if self._ratio else table).to_numpy().T
        name, p = statistics.any_difference(list(values), paired=paired.pop())
        return None if np.isnan(p) else (name, p)

    @property
    def span(self) -> str:
        """What `overall` spans, in words: "0 to 48 µm"."""
        if self.axis is None or not self.shared:
            return ""
        if not rows.is_depth(self.axis):
            return listed(self.shared)
        ends = dict.fromkeys(f"{level:g}" for level in (self.shared[0], self.shared[-1]))
        return f"{' to '.join(ends)} {unit_of(self.axis)}".strip()

    @property
    def level_word(self) -> str:
        """Such as "depth" or "subfield"."""
        return quantity_of(self.axis or "depth")

    @property
    def findings(self) -> list[str]:
        """A sentence for each comparison."""
        title = title_of(self.measure)
        lines = [
            f"{title}, {row.group} against {row.reference}: "
            f"{effect_text(self.kind, row.effect, row.ci_low, row.ci_high, row.p)}."
            for row in self.overall.itertuples()
        ]
        if self.across_groups:
            name, p = self.across_groups
            lines.insert(0, f"{title}, all groups: {p_text(p)} by {name}.")
        return lines or [f"{title}: there is one group, {self.groups[0]}, so nothing to test."]

    def save_figure(self, path: str | Path) -> None:
        """Draw each subject, and each group's mean with its interval.

        Parameters
        ----------
        path
            It ends in .pdf or .svg, whose text can be edited, or in .png.

        Examples
        --------
        >>> compare_groups(planes).save_figure("ncr.pdf")  # doctest: +SKIP
        """
        from .figures import comparison_figure, save_figure  # Matplotlib is slow to import.

        save_figure(comparison_figure(self), Path(path))

    def __str__(self) -> str:
        return "\n".join([*self.findings, *(f"Warning: {text}" for text in self.warnings)])

    @property
    def _ratio(self) -> bool:
        return self.kind == "ratio"

    def _at_time(self, table: pd.DataFrame) -> pd.DataFrame:
        times, time = table.get("time", pd.Series(0, table.index)).fillna(0), self.settings.time
        if time is None:
            if times.nunique() > 1 and self.axis != "time":
                self.notes.append("The time points of each stack are averaged.")
            return table
        if not (times == time).any():
            raise NucsegError(f"There is no time point {time}. There are: {listed(times)}.")
        return table[times == time].reset_index(drop=True)

    def _levels(self, table: pd.DataFrame, used: pd.DataFrame) -> pd.Series:
        """Of the rows that are used. A depth bin goes by the mean depth of its planes."""
        if self.axis is None:
            return pd.Series(0.0, used.index)
        if not rows.is_depth(self.axis):
            return used[self.axis]
        # Flagged planes tell the z step as well as any.
        placed = table.loc[table[self.axis].between(0, np.inf, "left"), ["group", "stack"]]
        depths = table[self.axis].astype(float)
        self.bins = Bins.fitting(placed.assign(depth=depths), self.settings.bin_width)
        depths = depths[used.index]
        digits = 2 - int(np.floor(np.log10(self.bins.width)))
        return depths.groupby(self.bins.of(depths)).transform("mean").round(digits)

    def _kind_of_effect(self) -> str:
        if self.values.min(axis=None) > 0:
            return self.settings.effect or (
                "ratio" if AMOUNTS.search(self.measure) else "difference"
            )
        if self.settings.effect == "ratio":
            raise NucsegError(
                f"A ratio needs values above zero, and some subjects' {self.measure} is not. "
                "Compare the difference."
            )
        return "difference"

    def _shared_levels(self) -> list[float | str]:
        """A group that is too small to test does not cut the depths of those that can be."""
        testable = [g for g in self.groups if len(self.members[g]) >= FEWEST_SUBJECTS]
        deciding = testable if len(testable) > 1 else self.groups
        shared = np.all([self._covered[group] for group in deciding], axis=0)
        return self.values.columns[shared].tolist()

    def _is_paired(self, reference: str, group: str) -> bool:
        ours, theirs = self.members[group], self.members[reference]
        if self.settings.paired and not ours & theirs:
            raise NucsegError(f"{reference} and {group} cannot be paired: no subject is in both.")
        if self.settings.paired is not None:
            return self.settings.paired
        # Stacks of one name, such as each group's "stack 1", are not thereby of one animal.
        return 2 * len(ours & theirs & self.named_subjects) > len(ours | theirs)

    def _contrasts(self, values: pd.DataFrame, *, everywhere: bool) -> pd.DataFrame:
        tables = []
        for (reference, group), paired in self.pairs.items():
            both = slice(None) if everywhere else self._covered[group] & self._covered[reference]
            ours, theirs = values.loc[group].loc[:, both], values.loc[reference].loc[:, both]
            if paired:
                ours, theirs = ours.align(theirs, axis=0)
            columns = statistics.contrast(
                ours.to_numpy(), theirs.to_numpy(), paired=paired, ratio=self._ratio
            )
            about = {"group": group, "reference": reference, "level": ours.columns}
            test = "paired t-test" if paired else "Welch's t-test"
            tables.append(pd.DataFrame(about | columns | {"test": test}))
        if not tables:
            nothing = statistics.contrast(*np.empty((2, 0, 0)), paired=False, ratio=False)
            tables = [pd.DataFrame(columns=["group", "reference", "level", *nothing, "test"])]
        table = pd.concat(tables, ignore_index=True)
        p = table["p"].to_numpy(float)
        table.insert(3, "measure", self.measure)
        table.insert(table.columns.get_loc("effect"), "kind", self.kind)
        table.insert(table.columns.get_loc("df"), "p_uncorrected", p)
        return table.assign(p=statistics.holm(p), note=remarks.on_tests(table, self.level_word))

    def _means(self, values: pd.DataFrame) -> pd.DataFrame:
        tables = [
            pd.DataFrame(
                {"group": group, "level": values.columns}
                | statistics.group_means(values.loc[group].to_numpy())
            )
            for group in self.groups
        ]
        return pd.concat(tables).query("subjects > 0").reset_index(drop=True)

    def _with_axis(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.rename(columns={"level": self.axis or "level"})


def _covered(values: pd.DataFrame) -> np.ndarray:
    """For each level, whether enough of a group's subjects reach it to speak for the group."""
    enough = max(len(values) / 2, min(len(values), FEWEST_SUBJECTS))
    return values.count().to_numpy() >= enough
