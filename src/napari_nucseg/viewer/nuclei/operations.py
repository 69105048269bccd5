"""The two halves of the nuclei method as layer operations of their own."""

from napari.components import ViewerModel
from napari.layers import Image

from ...errors import NucsegError
from ...labels.method import Method
from ...nuclei import derived
from ...nuclei.method import NucleiMethod
from ...nuclei.settings import NucleiSettings
from ..images import finest
from ..live.live_layer import LiveLayer, add_view
from ..widgets.forms import button, note, row
from ..widgets.panel import Panel
from .labels_choice import holds_objects
from .layer import nuclei_method
from .settings_form import NucleiSettingsForm

READ_ONLY = "The result follows the settings. To paint on it, right-click it and duplicate it."


class _Operation(Panel):
    title: str
    suffix: str
    about: str
    """The button's tooltip, with the paper's name for it."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer)
        self.result: LiveLayer | None = None
        self.image = self.layer_choice(lambda layer: isinstance(layer, Image))
        self.form = NucleiSettingsForm()
        self.run_button = button(self.title, self.run, self.about)
        self.status = note()
        self.image.changed.connect(self._on_image)
        self.form.edited.connect(self._follow)

    def operate(self, method: NucleiMethod) -> Method:
        raise NotImplementedError

    def run(self) -> None:
        self._method = nuclei_method(self.image.value, **self.form.settings.to_dict())
        name = f"{self.image.value.name} {self.suffix}"
        self.stop_listening(self._show_found)
        self.result = add_view(self.viewer, self.operate(self._method), self.image.value, name=name)
        self.listen(self.result.changed, self._show_found)

    def _show_found(self) -> None:
        if self.result:
            self.form.show_method(self._method)

    def _follow(self, settings: NucleiSettings) -> None:
        if self.result and self.result.layer in self.viewer.layers:
            self._method = self._method.configured(settings, None)
            self.result.store.method = self.operate(self._method)

    def _on_image(self) -> None:
        self.stop_listening(self._show_found)
        self.result = None
        self.run_button.enabled = self.image.value is not None
        self.status.value = self.form.set_image(self.image.value) or READ_ONLY


class ScmWidget(_Operation):
    """The SCM alone: every candidate, before the ANN judges it."""

    title, suffix = "Find candidates", "candidates"
    about = "Every object that may be a nucleus, before it is judged: the paper's SCM alone."

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.form.controls["threshold"].enabled = False
        self.lay_out(
            row("Image", self.image), self.run_button, self.status, self.form, self.form.fold
        )
        self._on_image()

    def operate(self, method: NucleiMethod) -> Method:
        return derived.candidates(method)


class AnnWidget(_Operation):
    """The ANN alone: keeps those objects of any Labels layer that look like nuclei."""

    title, suffix = "Keep the nuclei", "filtered"
    about = "Keep the objects that look like nuclei: the paper's ANN filter alone."

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.layer = self.layer_choice(holds_objects, follow=False)
        inputs = row("Image", self.image), row("Labels", self.layer)
        self.lay_out(*inputs, self.run_button, self.status, self.form)
        self._on_image()

    def run(self) -> None:
        if self.layer.value is None:
            raise NucsegError("Open or make a Labels layer to filter first.")
        self._objects = finest(self.layer.value)
        super().run()

    def operate(self, method: NucleiMethod) -> Method:
        return derived.filtered(method, self._objects)
