"""The "Evaluate" widget: labels against a reference."""

from pathlib import Path

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from ...errors import NucsegError
from ...files.tables import write_csv
from ...image.formats import stem
from ...image.masks import as_objects
from ...image.references import read_reference
from ...measure.scores import AGREEMENT_COLOURS, agreement_map
from ...nuclei.derived import PlaneWise
from ...nuclei.evaluation import Compared, compare_store, score_table
from ...nuclei.measuring import check_shapes
from ..images import finest, geometry, suggested_path
from ..live.live_layer import ILLUSTRATION, LiveLayer, add_view
from ..live.slides import refuse_slide
from ..widgets.forms import (
    ask_folder,
    ask_open_path,
    ask_save_path,
    button,
    column,
    embed,
    note,
    row,
)
from ..widgets.panel import Panel
from ..widgets.table_view import TableView
from .labels_choice import NO_LAYER, LabelsChoice, holds_objects

READY = "The reference may be a label image, a binary mask, ImageJ ROIs or QuPath GeoJSON."
SUMMARY = (
    "F1 {f1:.3f}, Dice {dice:.3f}, NCR error {ncr_error:.1%}.\n"
    "{hits} of {reference_objects} nuclei hit; {false_objects} false objects.\n"
    "In the map, green is agreed, blue is missed and red is false."
)
IN_3D = (
    "In 3-D: F1 {f1_3d:.3f}, with {objects_3d:.0f} nuclei against {reference_objects_3d:.0f}, and "
    "{volume_ratio:.0%} of their volume.\nPlane by plane: "
)


class EvaluateWidget(Panel):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.map: LiveLayer | None = None
        self.tasks = self.task_bar()
        self.source = LabelsChoice(self, follow=False)
        self.reference = self.layer_choice(
            lambda layer: holds_objects(layer) and layer is not self.source.layer.value,
            follow=False,
        )
        self.open_button = button("Open a file…", lambda: self.open(ask_open_path("The reference")))
        self.folder_button = button(
            "Open a folder…",
            lambda: self.open(ask_folder("The reference")),
            "A file for each plane.",
        )
        self.evaluate_button = button("Evaluate", self.evaluate)
        self.save_button = button("Save as CSV…", self.save)
        self.status, self.table = note(), TableView(sorts=True)
        self.result = column(embed(self.table), self.save_button)
        self.work = column(
            row("Reference", self.reference),
            row(self.open_button, self.folder_button),
            self.evaluate_button,
        )
        self.lay_out(self.source, self.work, self.tasks, self.status, self.result)
        self.source.chosen.connect(lambda: self.reference.reset_choices())
        for signal in (self.source.chosen, self.source.edited, self.reference.changed):
            signal.connect(self._clear)
        self._clear()

    def open(self, path: Path | None) -> None:
        layer = self.source.layer.value
        if path:
            reference = read_reference(path, tuple(finest(layer).shape))
            check_shapes(finest(layer), reference, "reference")
            name = f"{stem(path)} reference"
            opened = Labels(reference, name=name, visible=False, **geometry(layer))
            self.reference.value = self.viewer.add_layer(opened)

    def evaluate(self) -> None:
        if self.reference.value is None:
            raise NucsegError("Open a reference first.")
        store, reference = self.source.labelled().store, finest(self.reference.value)
        refuse_slide(store, "Scoring")
        has_field = self.source.analysis or self.source.image.value

        def agreement(z: int) -> np.ndarray:
            return agreement_map(store.labels(z), as_objects(reference, z))

        def show(compared: Compared) -> None:
            table = score_table(
                dict(enumerate(compared.planes)), [compared.objects], in_field=bool(has_field)
            )
            self._show(table, PlaneWise(store.shape, np.dtype(np.uint8), agreement))

        self.tasks.run(
            "Comparing…", lambda progress: compare_store(store, reference, progress), show
        )

    def save(self) -> None:
        suggestion = f"{suggested_path(self.source.labelled().method.image)} scores"
        if path := ask_save_path("Save the scores", suggestion, ".csv"):
            write_csv(self.table.table, path)

    def _show(self, table: pd.DataFrame, agreement: PlaneWise) -> None:
        if self.map:
            self.map.remove()
        colours = {None: "transparent", 0: "transparent"} | AGREEMENT_COLOURS
        self.map = add_view(
            self.viewer,
            agreement,
            self.source.layer.value,
            name="Agreement",
            opacity=1,
            metadata={ILLUSTRATION: True},
            colormap=DirectLabelColormap(color_dict=colours),
        )
        self.table.show_table(table)
        self.status.value = (IN_3D * ("f1_3d" in table) + SUMMARY).format(**table.iloc[-1])
        self.result.visible = True

    def _clear(self) -> None:
        """Scores of labels that have since changed are taken down."""
        self.tasks.cancel()
        self.work.enabled = self.source.layer.value is not None
        self.status.value = READY if self.source.layer.value else NO_LAYER
        self.result.visible = False
