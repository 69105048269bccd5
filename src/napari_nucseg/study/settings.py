"""What a study compares, and how."""

import dataclasses

from ..parameters import Parameters, parameter


@dataclasses.dataclass(frozen=True)
class StudySettings(Parameters):
    """`None` leaves a choice to be made from the data. Every report says what it came to."""

    measure: str | None = parameter(
        None,
        "Measure",
        "The column to compare, with or without its unit: ncr, density, mean_area, … By default "
        "the NCR, or the area of the hippocampus.",
    )
    by: str | None = parameter(
        None,
        "By",
        "What the groups are compared along: depth, time, region, subfield or nothing. By default "
        "depth, or the subfields of the hippocampus.",
    )
    reference: str | None = parameter(
        None,
        "Control group",
        "The group that the others are set against. By default one that is named like a control, "
        "or else the first.",
    )
    effect: str | None = parameter(
        None,
        "Effect",
        "By default the ratio for sizes and amounts, and the difference for all else.",
        choices=("ratio", "difference"),
    )
    paired: bool | None = parameter(
        None,
        "Paired",
        "The same subjects are in several groups. By default, if most subjects' names are.",
    )
    bin_width: float | None = parameter(
        None,
        "Depth bins",
        "The width of a depth bin. By default the z step, or a multiple of a fine one.",
        unit="µm",
        limits=(1e-3, 1e6),
    )
    time: int | None = parameter(
        None,
        "Time point",
        "Compare this time point alone, counted from 0. By default a stack's are averaged.",
        limits=(0, 1e6),
    )
