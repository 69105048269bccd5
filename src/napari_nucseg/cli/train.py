"""The `train` subcommand."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ..errors import NucsegError
from ..jobs import Value
from ..nuclei.settings import NucleiSettings
from . import options
from .options import PARTS, command, stored_settings, take_parts

if TYPE_CHECKING:
    from ..nuclei.model import NucleiModel

Labels = Annotated[Path, typer.Argument(help="A label image or mask, or a folder of them.")]


@command(NucleiSettings, parts=tuple(PARTS))
def train(
    images: Annotated[Path, typer.Argument(help="A stack, or a folder of images named as LABELS.")],
    labels: Labels,
    out: Annotated[Path, typer.Option(help="The model file to write (.npz).")],
    model: Annotated[Path | None, typer.Option(help="Start from this model.")] = None,
    settings: options.Settings = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model file.")] = False,
    **given: Value,
) -> None:
    """Adapt the nuclei method to your own labelled planes. Planes without labels are skipped."""
    import numpy as np

    from ..files.models import save_model
    from ..image import read_stack
    from ..image.image import Image
    from ..image.masks import as_objects
    from ..image.pairs import paired
    from ..image.references import read_reference
    from ..models.training import verdict
    from ..nuclei.calibration import settings_from
    from ..nuclei.measuring import check_shapes
    from ..nuclei.training import train_nuclei

    if out.exists() and not overwrite:
        raise NucsegError(f"{out} exists already. Choose another name, or give --overwrite.")
    stored, parts = stored_settings(settings, model, NucleiSettings), take_parts(given)
    start = cast("NucleiModel | None", stored.model)
    planes, outlines, chosen = [], [], {}
    for image_path, labels_path in paired(images, labels).values():
        stack = read_stack(image_path, **parts)
        marked = read_reference(labels_path, stack.data.shape)
        check_shapes(marked, stack.data, f"image {image_path}")
        chosen[settings_from(stack, stored.values, {**stored.given, **given})[0]] = image_path
        for z in range(stack.planes):
            if (outline := as_objects(marked, z)).any():
                picture = np.asarray(stack.section(z))
                planes.append(
                    Image.from_array(picture, channel_axis=-1 if stack.coloured else None)
                )
                outlines.append(outline)
    if len(chosen) > 1:
        first, second, *_ = chosen.values()
        raise NucsegError(f"{first} and {second} differ in pixel size or bit depth.")
    training = train_nuclei(planes, outlines, next(iter(chosen)), start, seed)
    save_model(training.model, out)
    typer.echo(verdict(training))
    typer.echo(f"The model is in {out}.")
