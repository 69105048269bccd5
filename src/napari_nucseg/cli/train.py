"""The `train` subcommand."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ..errors import NucsegError
from ..jobs import Value
from ..nuclei.settings import NucleiSettings
from . import options
from .options import PARTS, command, stored_settings, take_parts

if TYPE_CHECKING:
    from ..files.settings import StoredSettings
    from ..nuclei.learning.examples import LabelledPlane
    from ..nuclei.model import NucleiModel

Inputs = Annotated[
    list[Path],
    typer.Argument(
        help="An image and its labels, or two folders named alike; or saved analyses (.nucseg). "
        "Several pairs, and several analyses, may follow one another.",
        metavar="IMAGES LABELS | ANALYSIS...",
    ),
]


@command(NucleiSettings, parts=tuple(PARTS))
def train(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The model file to write (.npz).")],
    model: Annotated[Path | None, typer.Option(help="Start from this model.")] = None,
    settings: options.Settings = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model file.")] = False,
    **given: Value,
) -> None:
    """Adapt the nuclei model to your labels or corrections. Planes without labels are skipped."""
    from ..files.analysis import read_analysis
    from ..files.models import save_model
    from ..image.pairs import ANALYSIS_SUFFIX
    from ..models.training import verdict
    from ..nuclei.training import train_on_corrections, train_on_planes

    if out.exists() and not overwrite:
        raise NucsegError(f"{out} exists already. Choose another name, or give --overwrite.")
    stored = stored_settings(settings, model, NucleiSettings)
    start = cast("NucleiModel | None", stored.model)
    saved = [path.suffix.lower() == ANALYSIS_SUFFIX for path in inputs]
    if all(saved):
        if given or settings:
            raise NucsegError("Saved analyses have their own settings. Give none with them.")
        stores = [read_analysis(path, kind="nuclei").store for path in inputs]
        training = train_on_corrections(stores, start, seed)
    elif any(saved) or len(inputs) % 2:
        raise NucsegError("Give images and their labels in pairs, or else only saved analyses.")
    else:
        training = train_on_planes(_labelled_planes(inputs, stored, given), start, seed)
    save_model(training.model, out)
    typer.echo(verdict(training))
    typer.echo(f"The model is in {out}.")


def _labelled_planes(
    inputs: list[Path], stored: StoredSettings, given: dict[str, Value]
) -> Iterator[LabelledPlane]:
    from ..image import read_stack
    from ..image.masks import as_objects
    from ..image.pairs import paired
    from ..image.references import read_reference
    from ..nuclei.calibration import settings_from
    from ..nuclei.measuring import check_shapes
    from ..nuclei.training import labelled_planes

    parts = take_parts(given)
    pairs = map(paired, inputs[::2], inputs[1::2], strict=True)
    for image_path, labels_path in [pair for named in pairs for pair in named.values()]:
        stack = read_stack(image_path, **parts)
        marked = read_reference(labels_path, stack.data.shape)
        check_shapes(marked, stack.data, f"image {image_path}")
        settings, _ = settings_from(stack, stored.values, {**stored.given, **given})
        outlines = (as_objects(marked, z) for z in range(stack.planes))
        said = ((labels if labels.any() else None, None) for labels in outlines)
        yield from labelled_planes(stack, settings, said)
