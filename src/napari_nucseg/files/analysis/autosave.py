"""Keeps a copy of unsaved corrections, to be offered back when the same image is opened again."""

import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path
from psygnal import Signal

from ...atomic import atomic
from ...errors import NucsegError
from ...image.image import Image
from ...labels.analysis import Analysis, State
from ...labels.checksums import plane_checksums
from ...labels.recovery import Recovery
from ..migrations import reviewed_on, v1_autosave_keys
from .archive import SUFFIX, Archive, SavedAnalysis, describe_analysis, reading_file, write_archive
from .image_record import ImageRecord

DELAY_SECONDS = 1.5
# An autosave knows its image by the planes that were looked at, and by this much of the others.
SAMPLE_PIXELS = 32_000_000


def folder() -> Path:
    chosen = os.environ.get("NUCSEG_AUTOSAVE")
    return Path(chosen) if chosen else user_state_path("napari-nucseg", False) / "autosave"


@dataclass(frozen=True)
class LeftBehind:
    """An autosave that holds something which the open analysis lacks."""

    about: SavedAnalysis
    newer: bool
    """Than the analysis's last save."""


class Autosave:
    """Each open analysis has a file of its own, so that new work never overwrites lost work."""

    failed = Signal(str)

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self._path = folder() / f"{analysis.method.kind}-{uuid.uuid4().hex}{SUFFIX}"
        self._lock = _lock_of(self._path)
        self._pending = False
        self._failing = False
        self._writing = threading.Lock()
        analysis.changed.connect(self._schedule)

    def left_behind(self) -> list[LeftBehind]:
        """The autosaves for this image of analyses that are no longer open, newest first."""
        method, found = self.analysis.method, []
        for path in self._path.parent.glob(f"{method.kind}-*{SUFFIX}"):
            with suppress(NucsegError, OSError):  # One bad file must not hide the others.
                about = describe_analysis(path)
                if (
                    (self._follows(about) or _is_of(about, method.image))
                    and not _in_use(path)
                    and self.recovered(about)
                ):
                    found.append(LeftBehind(about, self._newer(about)))
        return sorted(found, key=lambda left: left.about.saved_at, reverse=True)

    def recovered(self, about: SavedAnalysis) -> State | None:
        """The analysis with an autosave's work added, or None if that adds nothing."""
        analysis = self.analysis
        now, file = analysis.state, analysis.file
        with reading_file(about.path) as opened:
            archive = Archive(about.path, opened)
            method = archive.method(now.method.image, archive.about.settings)
            corrections = archive.corrections(method)
        checksums = plane_checksums(method.image, planes=list(corrections))
        for z, checksum in checksums.items():
            analysis.findings.checksums.setdefault(z, checksum)
        if not about.checksums:
            corrections = reviewed_on(corrections, checksums)
        return Recovery(
            now,
            analysis.saved,
            State(method, corrections, about.depth, about.measure, about.regions),
            has_file=file is not None,
            follows=self._follows(about),
            newer=self._newer(about),
        ).result()

    def take_over(self, about: SavedAnalysis, state: State | None) -> None:
        """Become what `recovered` gave. The old file goes only once this one holds its work."""
        if state:
            self.analysis.adopt(state)
        if self.write():
            discard(about.path)

    def write(self) -> bool:
        """Bring the file up to date now. Tells whether that worked."""
        with self._writing:
            self._pending = False
            try:
                self._write()
            except (NucsegError, OSError) as error:
                if not self._failing:
                    self.failed.emit(f"Your corrections are not being autosaved. {error}")
                self._failing = True
            else:
                self._failing = False
            return not self._failing

    def close(self) -> None:
        self.analysis.changed.disconnect(self._schedule)
        self.write()
        self._unlock()

    def _write(self) -> None:
        analysis = self.analysis
        state, file, checksums = analysis.state, analysis.file, analysis.findings.checksums
        if not (analysis.unsaved and (state.holds_work or analysis.saved.holds_work)):
            self._path.unlink(missing_ok=True)
            self._unlock()
            return
        image = state.method.image
        unread = [z for z in {*state.corrections, *_sample(image)} if z not in checksums]
        for z, checksum in plane_checksums(image, planes=unread).items():
            checksums.setdefault(z, checksum)
        record = ImageRecord.of(image, image.source, checksums, self._path)
        with atomic(self._path) as scratch:
            if not self._lock.is_locked:
                self._lock.acquire()
            write_archive(scratch, state, record, follows=file.checksum if file else None)

    def _unlock(self) -> None:
        if self._lock.is_locked:
            self._lock.release()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()

    def _follows(self, about: SavedAnalysis) -> bool:
        file = self.analysis.file
        return file is not None and about.follows == file.checksum

    def _newer(self, about: SavedAnalysis) -> bool:
        file = self.analysis.file
        return file is None or self._follows(about) or about.saved_at >= file.saved_at

    def _schedule(self) -> None:
        if not self._pending:
            self._pending = True
            # Not a daemon thread: Python waits for it on exit, so the last stroke is written too.
            timer = threading.Timer(DELAY_SECONDS, lambda: self._pending and self.write())
            timer.daemon = False
            timer.start()


def discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
        Path(_lock_of(path).lock_file).unlink()


def _lock_of(path: Path) -> FileLock:
    """Held while the autosave's analysis is open. The system lets it go if the program dies."""
    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _in_use(path: Path) -> bool:
    lock = _lock_of(path)
    if not Path(lock.lock_file).exists():
        return False
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


def _sample(image: Image) -> range:
    height, width = image.shape[-2:]
    step = -(-image.planes * height * width // SAMPLE_PIXELS)
    return range(min(step, image.planes) // 2, image.planes, step)


def _shows_something(image: Image, z: int) -> bool:
    plane = image.plane(z)
    return bool(plane.min() != plane.max())


def _is_of(about: SavedAnalysis, image: Image) -> bool:
    """By the pixels, so that the image is known even if it was moved."""
    record = about.image
    if not record.shape:
        return about.path.name.split("-")[1] in v1_autosave_keys(image)
    if (record.planes, record.shape[-2:]) != (image.planes, image.shape[-2:]):
        return False
    recorded = {z: checksum for z, checksum in enumerate(record.checksums) if checksum}

    def agreement() -> Iterator[tuple[int, bool]]:
        """Lazy, so that another image is told by its first plane that differs."""
        for z, checksum in recorded.items():
            yield from ((z, now == checksum) for now in plane_checksums(image, planes=[z]).values())

    if image.source is not None and record.source == image.source:
        # In the same file, changed planes do not make another image. Blank ones prove nothing.
        same = (z for z, agrees in agreement() if agrees)
        if any(z in about.corrected or _shows_something(image, z) for z in same):
            return True
    verdicts = (agrees for _, agrees in agreement())
    return next(verdicts, False) and all(verdicts)
