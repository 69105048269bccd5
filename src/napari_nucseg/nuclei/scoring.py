"""Score the nuclei in files or folders against references."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..files.analysis import SUFFIX, open_analysis
from ..image import read_labels, read_stack
from ..image.pairs import paired
from ..image.references import read_reference
from ..jobs import Values
from .evaluation import compare_stacks, compare_store, score_table
from .measuring import check_shapes
from .method import NucleiMethod, overrule


def nuclei_table(
    labels: Path,
    reference: Path,
    image: Path | None,
    parts: Mapping,
    settings: Values,
) -> pd.DataFrame:
    """See `evaluate`. With several stacks, a plane is named by its stack and its number.

    `parts` are the arguments of `read_stack` for the images.
    """
    pairs, planes = paired(labels, reference, analyses=True), {}
    stacks = []
    images = {theirs: ours for ours, theirs in paired(image, reference).values()} if image else {}
    for name, (found, wanted) in pairs.items():
        if found.suffix.lower() == SUFFIX:
            analysis = open_analysis(found, kind=NucleiMethod.kind)
            overrule(analysis, settings)
            store = analysis.store
            compared = compare_store(store, read_reference(wanted, store.shape))
        else:
            data = read_labels(found).data
            theirs = read_reference(wanted, data.shape)
            check_shapes(data, theirs, f"reference {wanted}")
            stack = read_stack(images[wanted], **parts) if image else None
            compared = compare_stacks(data, theirs, stack, settings)
        for z, plane in enumerate(compared.planes):
            planes[_plane_name(name, z, len(pairs), len(compared.planes))] = plane
        stacks.append(compared.objects)
    analyses = all(found.suffix.lower() == SUFFIX for found, _ in pairs.values())
    return score_table(planes, stacks, in_field=bool(image) or analyses)


def _plane_name(stack: str, z: int, stacks: int, planes: int) -> str | int:
    if stacks == 1:
        return z
    return stack if planes == 1 else f"{stack}:{z}"
