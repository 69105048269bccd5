"""The next questions as small pictures: flip the wrong ones with a click, and accept the rest."""

from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np
from qtpy.QtCore import QPointF, QSize, Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPainter, QPen, QPixmap, QPolygonF
from qtpy.QtWidgets import (
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ....nuclei.method import NucleiMethod
from ....nuclei.review.outline import Outline
from ....nuclei.review.questions import Question
from ....progress import Progress
from ...widgets.tasks import reported, wait
from .guide import ALL_DONE, Guide, wording
from .marks import traced

ROWS, COLUMNS, SIDE = 4, 9, 104
NUCLEI_ACROSS = 3.5
HELP = "Click those that are judged wrongly. A right click shows one in the image."
KEEP_COLOUR, DROP_COLOUR = "#ffff00", "#ff5555"


class Tile(QToolButton):
    """Checked stands for yes."""

    def __init__(
        self, question: Question, picture: np.ndarray, corner: np.ndarray, zoom: np.ndarray
    ) -> None:
        super().__init__()
        self.question, self._corner, self._zoom = question, corner, zoom
        pixels = picture.tobytes()  # The image only borrows them.
        image = QImage(pixels, SIDE, SIDE, 3 * SIDE, QImage.Format.Format_RGB888)
        self._picture = QPixmap.fromImage(image.copy())
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.setIconSize(QSize(SIDE, SIDE))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setToolTip(f"Plane {question.plane}. {wording(question)[0]}")
        self.setCheckable(True)
        self.setChecked(question.presumed)
        self.toggled.connect(self._draw)
        self._draw()

    @property
    def chosen(self) -> Sequence[Outline]:
        return self.question.yes if self.isChecked() else self.question.no

    def _draw(self) -> None:
        question, picture = self.question, self._picture.copy()
        colour = KEEP_COLOUR if self.chosen else DROP_COLOUR
        style = Qt.PenStyle.SolidLine if self.chosen else Qt.PenStyle.DotLine
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colour), 1.3, style))
            for outline in self.chosen or question.yes:
                for line in traced(outline, question.plane):
                    points = ((line + 0.5 - self._corner) * self._zoom).tolist()
                    painter.drawPolyline(QPolygonF([QPointF(x, y) for y, x in points]))
        _, yes, no = wording(question)
        self.setIcon(QIcon(picture))
        self.setText(yes if self.isChecked() else no if self.chosen else f"✕ {no}")
        ground = "#2f4a2f" if self.chosen else "#6b1f1f"
        self.setStyleSheet(f"QToolButton {{ color: white; background: {ground}; padding: 1px }}")


class Gallery(QDialog):
    def __init__(self, guide: Guide, parent: QWidget | None) -> None:
        super().__init__(parent)
        self.guide = guide
        self.tiles: list[Tile] = []
        self._review = guide.review
        self.setWindowTitle("Doubtful nuclei")
        self.outlook, self._grid = QLabel(), QGridLayout()
        self._grid.setSpacing(3)
        self.accept_button, close = (
            QPushButton("Accept, and show the next (Enter)"),
            QPushButton("Close"),
        )
        self.accept_button.setDefault(True)
        self.accept_button.clicked.connect(lambda: reported()(self.accept_page)())
        close.clicked.connect(self.close)
        foot, layout = QHBoxLayout(), QVBoxLayout(self)
        foot.addWidget(self.outlook, 1)
        foot.addWidget(self.accept_button)
        foot.addWidget(close)
        layout.addWidget(QLabel(HELP))
        layout.addLayout(self._grid, 1)
        layout.addLayout(foot)

    def open_page(self) -> None:
        self._review = review = self.guide.prepared()
        questions, method = review.upcoming(ROWS * COLUMNS), review.store.method
        self._clear()
        pictures = wait(lambda progress: _pictures(method, questions, progress), "Reading…")
        self.tiles = [Tile(question, *pictures[question]) for question in questions]
        for place, tile in enumerate(self.tiles):
            tile.customContextMenuRequested.connect(lambda _, tile=tile: self._visit(tile))
            self._grid.addWidget(tile, *divmod(place, COLUMNS))
        self.show()
        self.raise_()
        self.refresh()

    def accept_page(self) -> None:
        self.guide.give([(tile.question, tile.chosen) for tile in self.tiles if tile.isEnabled()])
        self.open_page()

    def refresh(self) -> None:
        """Questions that were settled elsewhere are greyed. New settings end them all."""
        review = self.guide.review
        if review is None or review is not self._review:
            self._clear()
            self.hide()
        elif self.isVisible():
            for tile in self.tiles:
                tile.setEnabled(review.is_open(tile.question))
            self.accept_button.setEnabled(bool(self.tiles))
            self.outlook.setText(self.guide.outlook if self.tiles else ALL_DONE)

    def close_down(self) -> None:
        with suppress(RuntimeError):  # Qt may have deleted it with the main window.
            self.hide()
            self.deleteLater()

    def _visit(self, tile: Tile) -> None:
        self.guide.start(tile.question)
        if window := self.parentWidget():
            window.activateWindow()

    def _clear(self) -> None:
        tiles, self.tiles = self.tiles, []
        for tile in tiles:
            self._grid.removeWidget(tile)
            tile.hide()
            tile.deleteLater()


def _pictures(
    method: NucleiMethod, questions: Sequence[Question], progress: Progress
) -> dict[Question, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The arguments of each one's `Tile`. Each plane is read once."""
    pictures: dict[Question, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
    planes = sorted({question.plane for question in questions})
    for done, z in enumerate(planes):
        progress(done, len(planes))
        plane = method.picture(z)
        pictures |= {q: _picture(plane, q, method) for q in questions if q.plane == z}
    return pictures


def _picture(
    plane: np.ndarray, question: Question, method: NucleiMethod
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In RGB, with the place of its corner in the plane, and its zoom down and across."""
    settings, square = method.complete_settings, np.array([method.settings.pixel_aspect, 1])
    points = np.hstack([outline.pixels(question.plane) for outline in question.yes])
    low, high = points.min(axis=1), points.max(axis=1) + 1
    span = max(NUCLEI_ACROSS * settings.nucleus_pixels, 1.4 * ((high - low) * square).max())
    zoom = SIDE / span * square
    corner = (low + high - SIDE / zoom) / 2
    first = np.maximum(np.floor(corner).astype(int), 0)
    last = np.ceil(corner + SIDE / zoom).astype(int)
    crop = np.nan_to_num(plane[first[0] : last[0], first[1] : last[1]].astype(np.float32))
    darkest, brightest = np.percentile(crop, (0.2, 99.8))
    levels = ((crop - darkest) * (255 / (brightest - darkest or 1))).clip(0, 255).astype(np.uint8)
    shift = (first + 0.5 - corner) * zoom - 0.5
    matrix = np.array([[zoom[1], 0, shift[1]], [0, zoom[0], shift[0]]])
    picture = cv2.warpAffine(levels, matrix, (SIDE, SIDE), flags=cv2.INTER_LINEAR)
    return (picture if picture.ndim == 3 else np.dstack([picture] * 3)), corner, zoom
