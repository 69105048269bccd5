"""A small picture of the chosen atlas slice, with the key to the subfields' colours."""

import numpy as np
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from ...hippocampus.steps.cuts import AtlasCut, atlas_cut
from ...hippocampus.steps.place import Localization
from ...hippocampus.structures import SUBFIELDS


class AtlasView(QWidget):
    """The tissue and the subfields, with the nose on the side where a sagittal section has it."""

    def __init__(self) -> None:
        super().__init__()
        self.place: Localization | None = None
        self.setFixedHeight(140)

    def show_place(self, place: Localization | None) -> None:
        self.place = place
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._draw_key(painter)
        if self.place:
            self._draw(painter, self.place, atlas_cut(self.place.plane, self.place.atlas_slice))
        painter.end()

    def _draw_key(self, painter: QPainter) -> None:
        line = self.fontMetrics().height()
        for n, subfield in enumerate(SUBFIELDS, 1):
            painter.setPen(QColor(*subfield.colour))
            painter.drawText(6, round((n + 1) * 1.3 * line), f"■ {subfield.name}")

    def _draw(self, painter: QPainter, place: Localization, cut: AtlasCut) -> None:
        middle = (cut.outline.min(axis=0) + cut.outline.max(axis=0)) / 2
        zoom = 0.95 * min((self.height(), 0.7 * self.width()) / np.ptp(cut.outline, axis=0))
        painter.translate(self.width() / 2, self.height() / 2)
        painter.scale(-zoom if place.mirrored else zoom, zoom)
        painter.translate(-middle[1], -middle[0])

        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(150, 150, 160, 130))
        painter.drawPolygon(_polygon(cut.outline))
        for subfield in SUBFIELDS:
            painter.setPen(QPen(QColor(*subfield.colour), 2 / zoom))
            for side in (1, -1)[: 1 + cut.paired]:
                painter.drawPoints(_polygon(cut.points_on(side)[cut.subfields == subfield.label]))


def _polygon(points: np.ndarray) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for y, x in points])
