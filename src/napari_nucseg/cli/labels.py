"""The subcommands that take labels: `measure` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ..errors import NucsegError
from ..jobs import Value
from ..measure.settings import DepthSettings, MeasureSettings, ReportSettings
from ..nuclei.settings import INFERRED, NucleiSettings
from . import options
from .options import PARTS, command, progress_bar, stored_settings, take_parts

if TYPE_CHECKING:
    from ..nuclei.model import NucleiModel

CLASSES = (NucleiSettings, DepthSettings, MeasureSettings, ReportSettings)
Layers = Annotated[
    bool, typer.Option("--hippocampus", help="The labels are cell layers: 1 sp, 2 sg, 255 unsure.")
]


@command(*CLASSES, parts=tuple(PARTS))
def measure(
    image: Annotated[Path, typer.Argument(help="A stack, a time series or a folder of frames.")],
    labels: Annotated[
        Path, typer.Argument(help="A label image, a mask, an ImageJ ROI set or QuPath GeoJSON.")
    ],
    out: options.Out,
    also: Annotated[
        list[Path] | None,
        typer.Option(help="One more channel, in a file of its own. May be given several times."),
    ] = None,
    model: options.Model = None,
    settings: options.Settings = None,
    **given: Value,
) -> None:
    """Measure labels that were made or corrected elsewhere, into a new folder.

    Without --time, every time point of a series is measured.
    """
    from ..image import contents, read_stack
    from ..image.references import read_reference
    from ..nuclei.calibration import settings_from
    from ..nuclei.measure import measure_nuclei

    parts = take_parts(given)
    times = contents(image, parts.get("scene"), parts.get("axes")).times
    series = times > 1 and "time" not in parts
    if series:
        parts["time"] = 0
    stack = read_stack(image, **parts)
    stored = stored_settings(settings, model, *CLASSES)
    values, typed = stored.values_for(image), {**stored.given, **given}
    chosen = (
        *settings_from(stack, values, typed),
        MeasureSettings().overruled(values).overruled(typed),
        ReportSettings.from_dict(ReportSettings.among({**values, **typed})),
    )
    wanted = range(times) if series else [stack.time if times > 1 else None]
    outlined = [read_reference(labels, stack.shape, time) for time in wanted]
    others = [
        read_stack(path, time=stack.time if contents(path).times > 1 else None)
        for path in also or ()
    ]
    if len({other.name for other in others}) < len(others):
        raise NucsegError("The files of --also give their channels names, so must differ in name.")
    with progress_bar("Measuring") as progress:
        measure_nuclei(
            stack,
            outlined if series else outlined[0],
            channels={other.name: other for other in others},
            model=cast("NucleiModel | None", stored.model),
            out=out,
            progress=progress,
            **{name: value for each in chosen for name, value in each.to_dict().items()},
        )
        progress(stack.planes * len(wanted), stack.planes * len(wanted))
    typer.echo(f"The results are in {out}.")


@command(NucleiSettings, only=("method", "pixel_size", *INFERRED), parts=tuple(PARTS))
def evaluate(
    labels: Annotated[
        Path, typer.Argument(help="Labels, a saved analysis, or a folder of either.")
    ],
    reference: Annotated[
        Path,
        typer.Argument(help="Labels, a mask, ImageJ ROIs or GeoJSON, or a folder named alike."),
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
