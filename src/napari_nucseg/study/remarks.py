"""What a comparison must tell its reader: what was left out, what was assumed, what is unlike."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from natsort import natsorted

from ..wording import counted, listed
from .rows import NOT_SHARED, OTHER_FIELD, unlike_most
from .statistics import FEWEST_SUBJECTS

if TYPE_CHECKING:
    from .comparison import Comparison

UNLIKE = {
    "settings": "were made with different methods, models or settings",
    "field": "are partly of the tissue and partly of the whole frame",
}
"""Columns in which rows must agree to be alike."""


def warnings(study: Comparison, used: pd.DataFrame) -> Iterator[str]:
    """`used` are the rows that have a value and no flag."""
    for column, text in UNLIKE.items():
        if len(odd := used.loc[unlike_most(used, column), "name"]):
            yield f"These results {text}. Unlike the rest: {listed(odd)}."
    if len(odd := study.planes.loc[study.planes["left_out"] == OTHER_FIELD, "name"]):
        yield (
            f"Left out, since their field is not the {listed(used['field'].dropna())}, as the "
            f"others' is: {listed(odd)}. To count them, set the field for all, and run the batch "
            "again."
        )
    if lost := natsorted(set(study.planes["group"].unique()) - set(study.groups)):
        yield f"Nothing can be used of these groups: {listed(lost)}."


def on_rows(study: Comparison, used: pd.DataFrame) -> Iterator[str]:
    table, word = study.planes, study.row_word
    reasons = table.loc[table["left_out"] != "", "left_out"].value_counts().to_dict()
    apart = reasons.pop(NOT_SHARED, 0)
    if not study.shared:
        yield f"The groups share no {study.level_word}, so cannot be compared."
    elif apart:
        yield (
            f"Overall values are of {study.span} alone. That leaves out {counted(apart, word)}, "
            f"at whose {study.level_word} a group has too few subjects."
        )
    if reasons:
        counts = ", ".join(f"{reason} ({number})" for reason, number in reasons.items())
        yield f"Left out, of {counted(len(table), word)}: {counts}."
    if len(lost := table.loc[~table["stack"].isin(used["stack"]), "name"]):
        yield f"These have no {study.measure} that can be used: {listed(lost)}."
    if study.axis == "depth_planes" and len(study.values.columns) > 1:
        yield "The z step is unknown, so all stacks are taken to have the same."
    if study.measure.endswith(("_px", "_megapixel")):
        yield "The pixel size is unknown, so all images are taken to have the same."


def on_subjects(study: Comparison, used: pd.DataFrame) -> Iterator[str]:
    if not used["subject_given"].any():
        yield f"No subjects were given, so each {study.input_word} is counted as one."
    elif len(alone := used.loc[~used["subject_given"], "name"]):
        yield f"These have no subject, so each is counted as one: {listed(alone)}."
    subjects = study.subjects
    present = subjects[study.measure].notna()
    if study.shared and not present.all():
        names = listed(subjects.loc[~present, "subject"])
        yield f"These subjects have no {study.level_word} that the groups share: {names}."
    sizes = subjects.loc[present, "group"].value_counts()
    few = [group for group in study.groups if sizes.get(group, 0) < FEWEST_SUBJECTS]
    if few and study.pairs and study.shared:
        yield f"No test is possible with fewer than {FEWEST_SUBJECTS} subjects: {listed(few)}."
    unmatched, twice = set[str](), set[str]()
    for pair, paired in study.pairs.items():
        ours, theirs = (study.members[group] for group in pair)
        if paired:
            unmatched |= ours ^ theirs
        else:
            twice |= ours & theirs & study.named_subjects
    if any(study.pairs.values()):
        yield "A subject's name in two groups is taken for one subject, so the groups are paired."
    if unmatched:
        yield f"Left out of a paired test, since they lack a group: {listed(natsorted(unmatched))}."
    if twice:
        yield f"In two groups, but counted as different subjects: {listed(natsorted(twice))}."


def on_tests(tests: pd.DataFrame, level_word: str) -> np.ndarray:
    """For each row, why it has no p. It is empty for those that have one."""
    fewest = np.minimum(tests["subjects"], tests["reference_subjects"]).to_numpy(int)
    reasons = {
        "": np.isfinite(tests["p"].to_numpy(float)),
        f"No test is possible: the groups share no {level_word}.": fewest == 0,
        f"No test is possible with fewer than {FEWEST_SUBJECTS} subjects in a group.": (
            fewest < FEWEST_SUBJECTS
        ),
    }
    otherwise = "No test is possible: the subjects do not vary."
    return np.select(list(reasons.values()), list(reasons), otherwise)
