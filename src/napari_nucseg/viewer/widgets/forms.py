"""Small parts that the widgets share. Controls for settings derive from their declarations."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from magicgui.widgets import (
    CheckBox,
    ComboBox,
    Container,
    FloatSlider,
    FloatSpinBox,
    Label,
    LineEdit,
    PushButton,
    Widget,
)
from psygnal import Signal
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QSizePolicy,
    QWidget,
)
from superqt import QCollapsible

from ...parameters import Description, Parameters
from .tasks import reported


class ParameterForm(Container):
    """A control for each named parameter. `edited` tells of the user's changes alone."""

    edited = Signal(str, object)

    def __init__(
        self,
        settings: type[Parameters],
        names: Iterable[str] | None = None,
        *,
        sliders: Iterable[str] = (),
        blank: dict[str, str] | None = None,
    ) -> None:
        """`blank` names the parameters that may be left unset, with the word to show for that."""
        super().__init__(labels=False)
        described = settings.descriptions()
        self._described = {name: described[name] for name in names or described}
        self._blank, self._settings = blank or {}, settings
        self._rows = QFormLayout()
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.native.layout().addLayout(self._rows)
        self.margins = (0, 0, 0, 0)
        self.controls: dict[str, Any] = {}
        for name, description in self._described.items():
            kind = settings.kind(name)
            if name in self._blank and kind in (bool, str):
                choices = [(self._blank[name], None), *_choices(description)]
                control = narrow(ComboBox(choices=choices))
            else:
                control = _control(kind, description, name in sliders)
            if name in self._blank and kind not in (bool, str):
                # One step under the least value, or zero, stands for no value.
                control.min = -1 if control.min == 0 and kind is int else 0
                control.value = control.min
                control.native.setSpecialValueText(self._blank[name])
                control.native.installEventFilter(_TypeOverWord(control.native))
            control.name, control.tooltip = name, f"<p>{description.help}</p>"
            control.changed.connect(lambda value, name=name: self._on_change(name, value))
            self.controls[name] = control
            self._rows.addRow(description.label, control.native)

    def show_values(self, settings: Parameters, *, calibrated: bool = True) -> None:
        for name, control in self.controls.items():
            value, description = getattr(settings, name), self._described[name]
            if value is not None or name in self._blank:
                with control.changed.blocked():
                    if isinstance(control, FloatSlider):
                        control.max = max(control.max, value)
                    control.value = getattr(control, "min", None) if value is None else value
            unit = description.unit
            if not calibrated and name not in ("pixel_size", "z_step"):
                unit = unit.replace("µm", "px")
            label: Any = self._rows.labelForField(control.native)
            label.setText(f"{description.label} ({unit})" if unit else description.label)
            label.setToolTip(control.tooltip)

    def offer(self, name: str, offered: bool) -> None:
        """Hide the row of a parameter that has no effect at present."""
        self._rows.setRowVisible(self.controls[name].native, offered)

    def captions(self) -> list[QLabel]:
        return self.native.findChildren(QLabel, options=Qt.FindChildOption.FindDirectChildrenOnly)

    def show_found(self, name: str, value: object) -> None:
        """Tell what a parameter that is left unset has come to, or `None` if that is not known."""
        text = self._blank[name] + ("" if value is None else f": {spoken(value)}")
        if isinstance(control := self.controls[name], ComboBox):
            control.native.setItemText(0, text)
        else:
            control.native.setSpecialValueText(text)

    def _on_change(self, name: str, value: Any) -> None:
        if isinstance(self.controls[name], FloatSlider):
            value = round(value, 2)  # As it is shown, and so as it will be reported.
        elif self._settings.kind(name) is int:
            value = round(value)
        unset = name in self._blank and value == getattr(self.controls[name], "min", None)
        self.edited.emit(name, None if unset else value)


def align(*forms: ParameterForm) -> None:
    """Start the controls of forms that lie above one another in one column."""
    labels = [label for form in forms for label in form.captions()]
    metrics = labels[0].fontMetrics()
    width = max(metrics.horizontalAdvance(label.text()) for label in labels) / metrics.height()
    for label in labels:
        # In ems, since docking changes the font.
        label.setStyleSheet(f"min-width: {math.ceil(width) + 1}em")


def _choices(description: Description) -> list[tuple[str, str | bool]]:
    values: tuple[str | bool, ...] = description.choices or (True, False)
    return list(zip(description.captions or map(spoken, values), values, strict=True))


def spoken(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


class _TypeOverWord(QObject):
    """Qt refuses a digit that is typed into the word that a spin box shows for no value."""

    def eventFilter(self, box: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and isinstance(box, QAbstractSpinBox):
            typing = event.type() == QEvent.Type.KeyPress and event.text()
            if typing and box.text() == box.specialValueText():
                box.selectAll()
        return False


def _control(kind: type, description: Description, slider: bool) -> Any:
    if kind is bool:
        return CheckBox(text="")
    if kind is str:
        return (
            narrow(ComboBox(choices=_choices(description))) if description.choices else LineEdit()
        )
    low, high = description.limits or (-1e9, 1e9)
    if slider:
        control: Any = FloatSlider(min=low, max=high, step=0.01)
    elif kind is int:
        # magicgui's box for integers cannot show a word for no value.
        control = FloatSpinBox(min=low, max=min(high, 2**31 - 1), step=1)
        control.native.setDecimals(0)
    else:
        control = FloatSpinBox(min=low, max=high)
        control.native.setDecimals(4)
        control.range = low, high
    for box in [control.native, *control.native.findChildren(QAbstractSpinBox)]:
        if isinstance(box, QAbstractSpinBox):
            box.setKeyboardTracking(False)  # Typing 0.75 must not try 0 and 0.7 on the way.
    return control if slider else narrow(control)


def narrow(widget: Any) -> Any:
    """Let a control shrink, so that long names and numbers never widen the dock."""
    widget.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    widget.native.setMinimumWidth(70)
    if isinstance(widget, ComboBox):
        widget.native.view().setMinimumWidth(220)
    return widget


def button(text: str, action: Callable[[], Any], tooltip: str = "") -> PushButton:
    widget = PushButton(text=text, tooltip=tooltip and f"<p>{tooltip}</p>")

    def press() -> None:
        # If the button went away with the focus, the next key would type into a setting.
        if widget.native.underMouse():
            widget.native.clearFocus()
        with reported():
            action()

    widget.clicked.connect(press)
    return widget


def note(text: str = "", *, lines: int = 0) -> Label:
    """Wrapping text. It is plain, so that a file's name is never taken for markup.

    With room for a number of `lines`, what lies below it stays put as the text changes.
    """
    label = Label(value=text)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    if lines:
        label.native.setAlignment(Qt.AlignmentFlag.AlignTop)
        # In a style sheet, since the font and the padding are known only once it is docked.
        label.native.setStyleSheet(f"min-height: {lines}em")
    return label


def row(*widgets: Widget | str) -> Container:
    """Widgets side by side; a string is a caption."""
    parts = [Label(value=w) if isinstance(w, str) else w for w in widgets]
    container = Container(widgets=parts, layout="horizontal", labels=False)
    container.margins = (0, 0, 0, 0)
    for i, widget in enumerate(widgets):
        container.native.layout().setStretch(i, 0 if isinstance(widget, str) else 1)
    return container


def column(*widgets: Widget) -> Container:
    container = Container(widgets=widgets, labels=False)
    container.margins = (0, 0, 0, 0)
    return container


def embed(widget: QWidget) -> Container:
    """A plain Qt widget among magicgui's."""
    container = column()
    container.native.layout().addWidget(widget)
    return container


ANY_HEIGHT = 2**24 - 1
"""Qt's QWIDGETSIZE_MAX."""


class Fold(Container):
    """Widgets under a title that opens and closes."""

    def __init__(self, title: str, *widgets: Widget) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.content = column(*widgets)
        self.fold = QCollapsible(title, expandedIcon="▼", collapsedIcon="▶")
        self.fold.setDuration(0)
        for layout in self.fold.findChildren(QLayout):
            layout.setContentsMargins(0, 0, 0, 0)
        self.fold.addWidget(self.content.native)
        self.native.layout().addWidget(self.fold)
        # superqt holds an open fold to its height at that moment, which squeezes rows added later.
        self.content.native.removeEventFilter(self.fold)
        inside = self.fold.content()
        self.fold.toggled.connect(lambda opened: inside.setMaximumHeight(ANY_HEIGHT * opened))


def confirm(question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QApplication.activeWindow())
    box.setWindowTitle("NucSeg")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    box.setStandardButtons(buttons.Yes | buttons.No)
    box.setDefaultButton(buttons.No)
    return box.exec() == buttons.Yes


def ask_save_path(title: str, suggestion: str | Path, suffix: str) -> Path | None:
    """A path that ends in `suffix`, which the user has agreed to replace if it exists."""
    parent = QApplication.activeWindow()
    name, _ = QFileDialog.getSaveFileName(parent, title, f"{suggestion}{suffix}", f"*{suffix}")
    if not name or name.lower().endswith(suffix):
        return Path(name) if name else None
    path = Path(name + suffix)
    return path if not path.exists() or confirm(f"Replace {path.name}?") else None


def ask_open_path(title: str, pattern: str = "*") -> Path | None:
    name, _ = QFileDialog.getOpenFileName(QApplication.activeWindow(), title, "", pattern)
    return Path(name) if name else None


def ask_folder(title: str, start: str | Path = "") -> Path | None:
    name = QFileDialog.getExistingDirectory(QApplication.activeWindow(), title, str(start))
    return Path(name) if name else None
