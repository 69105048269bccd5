"""The subcommands that take labels: `measure` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ..jobs import Value
from ..measure.settings import DepthSettings
from ..nuclei.settings import INFERRED, NucleiSettings
from . import options
from .options import PARTS, command, progress_bar, stored_settings, take_parts

if TYPE_CHECKING:
    from ..nuclei.model import NucleiModel

Labels = Annotated[Path, typer.Argument(help="A label image or mask, or a folder of them.")]
Layers = Annotated[
    bool, typer.Option("--hippocampus", help="The labels are cell layers: 1 sp, 2 sg, 255 unsure.")
]


@command(NucleiSettings, DepthSettings, parts=tuple(PARTS))
def measure(
    image: Annotated[Path, typer.Argument(help="A stack or a folder of frames.")],
    labels: Labels,
    out: options.Out,
    model: options.Model = None,
    settings: options.Settings = None,
    **given: Value,
) -> None:
    """Measure labels that were made or corrected elsewhere, into a new folder."""
    from ..atomic import new_folder
    from ..image import read_stack
    from ..image.references import read_reference
    from ..nuclei.calibration import settings_from
    from ..nuclei.measuring import Labelled
    from ..nuclei.results import write_results

    stack = read_stack(image, **take_parts(given))
    stored = stored_settings(settings, model, NucleiSettings, DepthSettings)
    chosen, depth = settings_from(stack, stored.values_for(image), {**stored.given, **given})
    own = cast("NucleiModel | None", stored.model)
    labelled = Labelled.from_labels(read_reference(labels, stack.data.shape), stack, chosen, own)
    with new_folder(out) as folder, progress_bar("Measuring") as progress:
        results = labelled.results(progress)
        write_results(folder, results, labelled.method, depth, dtype=labelled.store.dtype)
        progress(stack.planes, stack.planes)
    typer.echo(f"The results are in {out}.")


@command(NucleiSettings, only=("method", "pixel_size", *INFERRED), parts=tuple(PARTS))
def evaluate(
    labels: Annotated[
        Path, typer.Argument(help="Labels, a saved analysis, or a folder of either.")
    ],
    reference: Annotated[
        Path, typer.Argument(help="Labels, a mask or an ImageJ ROI set, or a folder named alike.")
    ],
    image: Annotated[
        Path | None, typer.Option(help="The image or images, for the field of view.")
    ] = None,
    hippocampus: Layers = False,
    out: Annotated[Path | None, typer.Option(help="Write all scores to this CSV file.")] = None,
    **given: Value,
) -> None:
    """Score labels against a reference, plane by plane and pooled."""
    from ..files.tables import write_csv

    if hippocampus:
        from ..hippocampus.scoring import layer_table

        table = layer_table(labels, reference)
    else:
        from ..nuclei.scoring import nuclei_table

        table = nuclei_table(labels, reference, image, take_parts(given), given)
    if out:
        write_csv(table, out)
    shown = table.drop(columns=list(table.filter(regex="^f1_iou|ncr$|^area_ratio")))
    typer.echo(shown.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))
