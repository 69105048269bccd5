"""Save an analysis, so that a save that succeeds always opens."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
import tifffile

from ...atomic import atomic
from ...errors import NucsegError, SavedElsewhere
from ...image.image import Image, Source
from ...jobs import job_for
from ...labels.analysis import Analysis, SavedFile, State, name_planes
from ...labels.checksums import file_checksum, plane_checksums, stored_type
from ...labels.findings import Findings, Recipes, SavedPlane
from ...labels.method import StorableMethod
from ...labels.packing import pack_labels
from ...labels.store import LabelStore
from ...progress import Progress, unwatched
from .archive import SUFFIX, write_archive
from .image_record import ImageRecord


class Runner(Protocol):
    def __call__[T](self, work: Callable[[Progress], T], text: str, /) -> T:
        """Do slow work, such as in the background under a dialog with this text."""


def _run_here[T](work: Callable[[Progress], T], text: str) -> T:
    return work(unwatched)


def save_analysis(analysis: Analysis, path: str | Path, run: Runner = _run_here) -> list[int]:
    """Save whole or not at all, with the labels of every plane.

    An image that no file holds is saved beside the analysis. Returns the planes whose pixels turned
    out to have changed since they were segmented.
    """
    path, earlier = Path(path).absolute(), analysis.file
    _check_free(path, earlier)
    analysis.store.commit()
    image = analysis.method.image
    readable = run(lambda progress: plane_checksums(image, progress), "Checking the image…")
    changed = analysis.notice_pixels(readable)
    store, state, findings = analysis.store.snapshot(), analysis.state, analysis.findings

    def write(progress: Progress) -> SavedFile:
        source = _source(state.method, readable, path, progress)
        found = _every_plane(store, findings, progress)
        return _write(
            path, state, ImageRecord.of(image, source, findings.checksums, path), found, earlier
        )

    analysis.mark_saved(state, run(write, "Saving the labels of every plane…"))
    return changed


def _write(
    path: Path,
    state: State,
    record: ImageRecord,
    found: dict[int, bytes],
    earlier: SavedFile | None,
) -> SavedFile:
    with atomic(path) as scratch:
        saved_at = write_archive(scratch, state, record, found=found)
        file = SavedFile(path, file_checksum(scratch), saved_at)
        _check_free(path, earlier)  # Again, as segmenting may have taken minutes.
    return file


def _check_free(path: Path, earlier: SavedFile | None) -> None:
    with suppress(OSError):  # A file that has gone holds nobody's work.
        if earlier and path.samefile(earlier.path) and not earlier.intact():
            raise SavedElsewhere(
                f"{path.name} has been saved from another window since this one opened it. "
                "Save under another name, so that the work of both is kept."
            )


def _every_plane(store: LabelStore, findings: Findings, progress: Progress) -> dict[int, bytes]:
    """What the method finds on each plane that needs it. The next save uses it again."""
    recipes, found = Recipes(store.method), {}
    for z in range(store.planes):
        progress(z, store.planes)
        if not findings.holding(z, recipes) and store.needs_method(z):
            # A plane that fails, for whatever cause, must not keep the corrections from being
            # saved. It is tried again when it is shown, and reported then.
            with suppress(Exception):
                plane = store.found(z)
                findings.saved[z] = SavedPlane(
                    pack_labels(plane), recipes[z], plane.checksum, store.linked
                )
        if saved := findings.holding(z, recipes):
            found[z] = saved.packed
    progress(store.planes, store.planes)  # A slide's search may have been cancelled.
    return found


def _source(
    method: StorableMethod, readable: Mapping[int, str], analysis: Path, progress: Progress
) -> Source:
    """A file or folder from which opening will get these very pixels."""
    image = method.image

    def holds(source: Source) -> bool:
        """Another plugin's reader may have given other pixels, or a script have changed them."""
        try:
            again = job_for(method.kind).read_image(source)
        except NucsegError:
            return False
        there = plane_checksums(again, progress)
        if (again.planes, again.shape[-2:]) != (image.planes, image.shape[-2:]):
            # A folder has gained or lost a frame. Opening finds the planes by their checksums.
            return bool(readable) and set(readable.values()) <= set(there.values())
        return bool(readable) and readable.items() <= there.items()

    if image.source and holds(image.source):
        return image.source
    if unreadable := [z for z in range(image.planes) if z not in readable]:
        where = image.source.path if image.source else image.name
        raise NucsegError(
            f"The analysis was not saved, since it would not open again: {name_planes(unreadable)} "
            f"of {where} cannot be read. Put the image back, and save again."
        )
    digest = hashlib.sha256("".join(readable.values()).encode()).hexdigest()
    copy = Source(analysis.with_name(f"{analysis.stem} image {digest[:8]}.tif"))
    if not holds(copy):
        _write_copy(image, copy.path, progress)
        if not holds(copy):
            raise NucsegError(
                f"The analysis was not saved: {copy.path.name} does not give back the pixels of "
                f"{image.name}. Save the image as TIFF, and segment that file."
            )
    return copy


def copied_for(image: Path) -> Path | None:
    """If this is named as the copy of an image that is saved beside an analysis, that analysis."""
    named = re.fullmatch(r"(.+) image [0-9a-f]{8}\.tif", image.name)
    return image.with_name(named[1] + SUFFIX) if named else None


def _write_copy(image: Image, path: Path, progress: Progress) -> None:
    picture, stack = image.picture, len(image.shape) == 3

    def planes() -> Iterator[np.ndarray]:
        for z in range(image.planes):
            progress(z, image.planes)
            yield np.asarray(picture[z] if stack else picture, stored_type(picture))

    with atomic(path) as scratch:
        tifffile.imwrite(
            scratch,
            planes(),
            shape=picture.shape,
            dtype=stored_type(picture),
            bigtiff=True,
            photometric="rgb" if image.coloured else "minisblack",
            metadata={"axes": "Z" * stack + "YX" + "S" * image.coloured},
        )
