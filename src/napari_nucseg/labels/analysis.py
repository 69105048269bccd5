"""A user's work on one image: method, corrections and depth axis, and whether it is saved."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from psygnal import Signal

from ..errors import NucsegError
from ..image.image import Image
from ..measure.settings import DepthSettings, MeasureSettings
from .checksums import file_checksum
from .corrections import Corrections, same_corrections
from .findings import Findings
from .method import Linkable, StorableMethod, is_linked
from .sketches import Sketch
from .store import LabelStore


@dataclass(frozen=True, eq=False)
class State[M: StorableMethod]:
    """An analysis at one moment. It never changes, so another thread can write it to disk."""

    method: M
    corrections: Mapping[int, Corrections] = field(default_factory=dict)
    depth: DepthSettings = field(default_factory=DepthSettings)
    measure: MeasureSettings = field(default_factory=MeasureSettings)
    regions: tuple[Sketch, ...] = ()

    @property
    def holds_work(self) -> bool:
        """Whether anything was done by hand, beyond the choice of settings."""
        return bool(self.corrections or self.regions) or self.method.guided

    def same_as(self, other: State) -> bool:
        mine, theirs = ((s.method, s.depth, s.measure, s.regions) for s in (self, other))
        return mine == theirs and all(
            same_corrections(self.corrections.get(z), other.corrections.get(z))
            for z in {*self.corrections, *other.corrections}
        )


@dataclass(frozen=True)
class SavedFile:
    """The file of an analysis, as it was when it was last opened or saved."""

    path: Path
    checksum: str
    saved_at: float
    """Seconds since 1970."""

    def intact(self) -> bool:
        """Whether it still is so. Another window may have saved over it."""
        try:
            about = self.path.stat()
            stamp = about.st_size, about.st_mtime_ns, about.st_ino
            return _checksum_at(self.path, stamp) == self.checksum
        except OSError:
            return False


class Analysis[M: StorableMethod]:
    """An image with its labels, settings and corrections.

    Attributes
    ----------
    store
        `store.labels(z)` is plane z with its corrections.
    method
        Has the `image`, the `settings` and the model.
    depth
        The depth axis.
    measure
        The threshold for positive nuclei, and the width of their rings.
    regions
        Those that were drawn in the window.
    file
        Where it was last saved, if it has been.
    notes
        What the user should know of how it opened, such as planes that have changed.
    """

    changed = Signal()

    def __init__(self, state: State[M], findings: Findings | None = None) -> None:
        self.findings = findings or Findings()
        self.store = LabelStore(state.method, state.corrections, findings=self.findings)
        self.saved = state
        self.file: SavedFile | None = None
        self.notes: list[str] = []
        self._depth, self._measure, self._regions = state.depth, state.measure, state.regions
        self.store.corrected.connect(self._on_change)
        self.store.reconfigured.connect(self._on_change)

    @property
    def method(self) -> M:
        return self.store.method

    @property
    def depth(self) -> DepthSettings:
        return self._depth

    @depth.setter
    def depth(self, depth: DepthSettings) -> None:
        method, old = self.method, self._depth
        # Release 0.1.0 linked only the tables. Its labels stay until linking is asked for anew.
        if isinstance(method, Linkable) and (depth.link, depth.z_step) != (old.link, old.z_step):
            method = method.with_depth(depth)
        if is_linked(method) and not self.store.linked:
            _check_linkable(self.store.corrections)
        self._depth = depth
        if method is not self.method:
            self.store.method = method
        self.changed.emit()

    @property
    def measure(self) -> MeasureSettings:
        return self._measure

    @measure.setter
    def measure(self, measure: MeasureSettings) -> None:
        self._measure = measure
        self.changed.emit()

    @property
    def regions(self) -> tuple[Sketch, ...]:
        return self._regions

    @regions.setter
    def regions(self, regions: tuple[Sketch, ...]) -> None:
        if regions != self._regions:
            self._regions = regions
            self.changed.emit()

    @property
    def state(self) -> State[M]:
        return State(self.method, self.store.corrections, self.depth, self.measure, self.regions)

    @property
    def unsaved(self) -> bool:
        """Whether it differs from its file or, if it has none, from how it began."""
        return not self.state.same_as(self.saved) or not (self.file is None or self.file.intact())

    def mark_saved(self, state: State[M], file: SavedFile) -> None:
        self.saved, self.file, self.notes = state, file, []
        self.changed.emit()

    def notice_pixels(self, checksums: Mapping[int, str]) -> list[int]:
        """Take in planes' checksums as they are now, and return the planes that have changed.

        Those are segmented again, and their review marks lapse until their old pixels are back.
        """
        known = self.findings.checksums
        changed = sorted(z for z, new in checksums.items() if known.get(z, new) != new)
        if changed:
            self._start_afresh(self.method.image, known | dict(checksums))
        else:
            known.update(checksums)
            self.store.check_reviews()
        return changed

    def use_image(self, image: Image) -> None:
        """Go on with other pixels of the same shape. `notice_pixels` brings back any review mark
        whose plane is as it was."""
        self._start_afresh(image, {})

    def adopt(self, state: State[M]) -> None:
        """Become `state`, in one step that undo takes back with its settings."""
        other = state, self.findings
        # Drawing a region is no step of undo, so a step that left the regions alone always does.
        with_regions = state.regions != self.regions

        def swap() -> None:
            nonlocal other
            (wanted, findings), other = other, (self.state, self.findings)
            if findings is not self.findings:  # The pixels have changed since.
                self.store.method = wanted.method.with_image(self.method.image)
            elif wanted.method is not self.method:
                self.store.method = wanted.method
            self._depth, self.measure = wanted.depth, wanted.measure
            if with_regions:
                self.regions = wanted.regions

        self.store.restore(dict.fromkeys(self.store.corrections) | dict(state.corrections), swap)

    def _start_afresh(self, image: Image, checksums: dict[int, str]) -> None:
        self.findings = self.findings.after_change(checksums)
        self.store.reconfigure(self.method.with_image(image), self.findings)

    def _on_change(self) -> None:
        self.changed.emit()


def _check_linkable(corrections: Mapping[int, Corrections]) -> None:
    given = (each.given.extents for each in corrections.values() if each.given)
    if {extent.first < extent.last for extents in given for extent in extents.values()} == {False}:
        raise NucsegError(
            "These labels were taken over plane by plane. To have them as 3-D objects, segment the "
            "image anew, choose 3-D, and take them over again."
        )


def name_planes(planes: Iterable[int]) -> str:
    """Ascending numbers as "planes 1, 4–6"."""
    spans = [[z for _, z in run] for _, run in groupby(enumerate(planes), lambda p: p[1] - p[0])]
    text = ", ".join(f"{s[0]}–{s[-1]}" if len(s) > 1 else f"{s[0]}" for s in spans)
    return f"plane{'' if text.isdigit() else 's'} {text}" if text else "none"


@functools.lru_cache(maxsize=16)
def _checksum_at(path: Path, stamp: tuple[int, ...]) -> str:
    """A file is read again only if its size, time or identity has changed."""
    return file_checksum(path)
