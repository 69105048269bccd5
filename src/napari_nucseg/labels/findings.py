"""What the method had found when an analysis was saved, and on which pixels.

A later release may find other labels with the same settings. So the saved ones stand in for the
method for as long as the plane's pixels, the settings and the model are those of the save.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..errors import NucsegError, UnreadablePlane
from ..models.model import model_checksum
from .checksums import plane_checksum
from .method import GUIDES, MEASURING, PlaneLabels, StorableMethod, is_linked
from .packing import unpack_labels


@dataclass(frozen=True)
class SavedPlane:
    packed: bytes
    """From `pack_labels`. A whole stack's labels stay in memory, so they stay compressed."""
    recipe: str
    """From `Recipes`."""
    checksum: str
    """Of the pixels."""
    linked: bool = False
    """Whether the labels rest on the pixels of other planes too."""


@dataclass(frozen=True, eq=False)
class Findings:
    saved: dict[int, SavedPlane] = field(default_factory=dict)
    checksums: dict[int, str] = field(default_factory=dict)
    """Of each plane that has been read: the pixels that its labels are taken to belong to."""

    def find(self, method: StorableMethod, z: int) -> PlaneLabels:
        """The plane's saved labels if they still hold, else the method's."""
        if z in self.saved and (saved := self.holding(z, Recipes(method))):
            try:
                return unpack_labels(saved.packed, method.shape[-2:], method.dtype)
            except Exception as error:  # zipfile, json and NumPy each fail in their own ways
                raise NucsegError("its saved labels are damaged.") from error
        # If the pixels have changed unnoticed, the method may remember the old ones. So the labels
        # keep the old checksum, and are dropped when the change is noticed.
        checksum = self.noted(method, z)
        for other in method.planes_read(z) if is_linked(method) else ():
            with suppress(UnreadablePlane):
                self.noted(method, other)
        return replace(method.segment(z), checksum=checksum)

    def after_change(self, checksums: dict[int, str]) -> Findings:
        """A new record for other pixels. Those of the old may still be on their way into this."""
        saved = {z: plane for z, plane in dict(self.saved).items() if not plane.linked}
        return Findings(saved, checksums)

    def holds(self, method: StorableMethod, z: int) -> bool:
        return z in self.saved and self.holding(z, Recipes(method)) is not None

    def noted(self, method: StorableMethod, z: int) -> str:
        """The plane's checksum, which is taken now if it has not been."""
        known = self.checksums.get(z)
        return known or self.checksums.setdefault(z, plane_checksum(method.image, z))

    def holding(self, z: int, recipes: Recipes) -> SavedPlane | None:
        """The saved plane, if it is of the present pixels and of this recipe."""
        saved = self.saved.get(z)
        now = recipes[z], self.checksums.get(z)
        return saved if saved and (saved.recipe, saved.checksum) == now else None


class Recipes:
    """By plane, a checksum of all that decides its labels besides its pixels."""

    def __init__(self, method: StorableMethod) -> None:
        settings = dict(method.stored_settings())
        settings.pop(MEASURING, None)
        self._guides, self._sizes = settings.pop(GUIDES, {}), method.image.pixel_sizes
        self._shared = settings, model_checksum(method.model_in_use)

    def __getitem__(self, z: int) -> str:
        parts = self._shared, self._guides.get(str(z)), self._sizes[z]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
