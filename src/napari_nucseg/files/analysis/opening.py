"""Open a saved analysis, on its image as that is now."""

import hashlib
import io
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import MissingImage, NucsegError
from ...image.image import Image
from ...jobs import job_for
from ...labels.analysis import Analysis, SavedFile, State, name_planes
from ...labels.checksums import plane_checksums
from ...labels.findings import Findings, Recipes, SavedPlane
from ...labels.method import GUIDES, is_linked
from ...labels.moving import moved, plane_places
from ...progress import Progress, unwatched
from ..migrations import matches_v1_checksum, reviewed_on, v1_readings
from .archive import MAX_BYTES, Archive, SavedAnalysis, reading_file


def read_analysis(
    path: str | Path,
    progress: Progress = unwatched,
    *,
    kind: str | None = None,
    image: str | Path | None = None,
) -> Analysis:
    """Open a saved analysis, with the image that it was made from.

    Parameters
    ----------
    path
        A `.nucseg` file.
    progress
        Called with the number of planes checked so far, and of all planes.
    kind
        "nuclei" or "hippocampus", to refuse the other kind.
    image
        Where the image is now, if it has moved and is not beside the analysis.

    Returns
    -------
    analysis
        `analysis.store.labels(z)` is a plane as it was saved, corrections included.
        `analysis.method.image` is the image.

    Raises
    ------
    NucsegError
        If the file is damaged or of a later format, or if its image cannot be found.

    Warns
    -----
    UserWarning
        If planes of the image have changed. They keep their corrections, and are segmented again.
        `analysis.notes` has the same words.

    Examples
    --------
    >>> analysis = read_analysis("stack.nucseg", image="E:/moved/stack.tif")  # doctest: +SKIP
    >>> analysis.store.labels(0).shape  # doctest: +SKIP
    (1000, 1000)
    """
    analysis = open_analysis(path, progress, kind=kind, image=image)
    for note in analysis.notes:
        warnings.warn(note, stacklevel=2)
    return analysis


def open_analysis(
    path: str | Path,
    progress: Progress = unwatched,
    *,
    kind: str | None = None,
    image: str | Path | None = None,
) -> Analysis:
    """As `read_analysis`, for a caller that shows the analysis's `notes` itself."""
    path = Path(path).absolute()
    with reading_file(path) as file:
        # All at once, so that the checksum is of what was opened, whoever saves meanwhile.
        content = file.read(min(path.stat().st_size + 1, MAX_BYTES))
    archive = Archive(path, io.BytesIO(content))
    about = archive.about
    if kind not in (None, about.kind):
        raise NucsegError(f"{path} is a {about.kind} analysis, not a {kind} one.")
    match = _find_image(about, image, progress)
    analysis = _as_saved(archive, match) if match.in_place else _rearranged(archive, match)
    analysis.notes = _notes(about, match)
    if match.in_place:
        # Otherwise it has no file yet: the old one holds the corrections of planes that are gone.
        analysis.file = SavedFile(path, hashlib.sha256(content).hexdigest(), about.saved_at)
    return analysis


@dataclass(frozen=True)
class _Match:
    """An image, held against the one that was saved."""

    image: Image
    before: tuple[str, ...]
    """The saved planes' checksums; "" is unknown."""
    now: dict[int, str]
    places: dict[int, int]
    """Where each saved plane is now."""
    in_place: bool
    """Whether the planes have the numbers and the size that they had."""

    @property
    def unchanged(self) -> int:
        return sum(self.before[old] == self.now.get(new) for old, new in self.places.items())

    @property
    def checksums(self) -> dict[int, str]:
        """A plane that cannot be read is taken to be as it was."""
        saved = {new: self.before[old] for old, new in self.places.items() if self.before[old]}
        return saved | self.now


def _find_image(about: SavedAnalysis, given: str | Path | None, progress: Progress) -> _Match:
    """In the first likely place where most planes are unchanged, or else in the best."""
    record, name = about.image, about.path.name
    if record.source is None or not record.shape:
        raise NucsegError(f"{name} is an autosave. Segment its image, and it is offered back.")
    was = record.source.path
    places = (
        [replace(record.source, path=Path(given).absolute())]
        if given
        else record.places(about.path)
    )
    if not record.checksums:
        places = [reading for place in places for reading in v1_readings(place)]
    problems, matches = [], []
    for source in places:
        try:
            image = job_for(about.kind).read_image(source)
        except NucsegError as error:
            problems.append(f"The image of {name} cannot be read: {error}")
            continue
        match = _match(about, image, progress)
        if 2 * match.unchanged > record.planes:
            return match
        if match.unchanged or (match.in_place and match.now):
            matches.append(match)
        elif match.in_place:
            problems.append(f"No plane of {source.path}, the image of {name}, can be read.")
        else:
            problems.append(
                f"{source.path} is not the image of {name}: it has the shape {image.shape}, and "
                f"not {record.shape}."
            )
    if not matches:
        missing = (
            f"The image of {name} is missing. It was at {was}. "
            f"Put it back, or put {was.name} in the same folder as the analysis."
        )
        raise MissingImage(next(iter(problems), missing))
    return max(matches, key=lambda match: match.unchanged)


def _match(about: SavedAnalysis, image: Image, progress: Progress) -> _Match:
    record, readable = about.image, plane_checksums(image, progress)
    now = tuple(readable.get(z, "") for z in range(image.planes))
    same_size = (image.planes, image.shape[-2:]) == (record.planes, record.shape[-2:])
    before = record.checksums or ("",) * record.planes
    if not record.checksums and same_size and matches_v1_checksum(image, record.whole_checksum):
        before = now
    places = plane_places(before, now)
    in_place = same_size and all(places.get(z) == z for z in range(record.planes))
    return _Match(record.calibrate(image, places), before, readable, places, in_place)


def _as_saved(archive: Archive, match: _Match) -> Analysis:
    about = archive.about
    method = archive.method(match.image, about.settings)
    corrections = archive.corrections(method)
    if not about.checksums:
        corrections = reviewed_on(corrections, dict(enumerate(match.before)))
    found, saved = archive.found(), {}
    linked = is_linked(method)
    if found and not (linked and any(match.checksums.get(z) != match.before[z] for z in found)):
        recipes = Recipes(method)
        with archive.parsing():
            saved = {z: SavedPlane(found[z], recipes[z], match.before[z], linked) for z in found}
    state = State(method, corrections, about.depth, about.measure, about.regions)
    return Analysis(state, Findings(saved, match.checksums))


def _rearranged(archive: Archive, match: _Match) -> Analysis:
    """Planes have come, gone or changed places. The user's work goes with its planes."""
    about, places = archive.about, match.places
    settings = dict(about.settings)
    if GUIDES in settings:
        with archive.parsing():
            guides = {int(z): guide for z, guide in settings[GUIDES].items()}
        settings[GUIDES] = {str(places[z]): guide for z, guide in guides.items() if z in places}
    method = archive.method(match.image, settings)
    corrections = {
        places[z]: moved(plane, z, places[z], method)
        for z, plane in archive.corrections(method).items()
        if z in places
    }
    depth = about.depth
    if depth.surface is not None:
        depth = depth.replace(surface=places.get(depth.surface))
    # Regions that are all on one plane reach through the stack, even if that plane has gone.
    through = len({sketch.plane for sketch in about.regions}) == 1
    regions = tuple(
        replace(sketch, plane=None if sketch.plane is None else places.get(sketch.plane))
        for sketch in about.regions
        if through or sketch.plane is None or sketch.plane in places
    )
    state = State(method, dict(sorted(corrections.items())), depth, about.measure, regions)
    return Analysis(state, Findings(checksums=match.checksums))


def _notes(about: SavedAnalysis, match: _Match) -> list[str]:
    image, name = match.image.name, about.path.name
    if not about.checksums and not match.unchanged:
        return [
            f"{image} has changed since {name} was saved, by a release that did not record which "
            "planes. The corrections are kept. Look them over, and mark planes as reviewed again."
        ]
    pairs = sorted((new, match.before[old]) for old, new in match.places.items())
    changed = [z for z, before in pairs if before and match.now.get(z, before) != before]
    unreadable = [z for z, before in pairs if before and z not in match.now]
    gone = [z for z in range(about.image.planes) if z not in match.places]
    notes = []
    if changed:
        notes.append(changed_planes_note(image, changed))
    if unreadable:
        notes.append(
            f"In {image}, {name_planes(unreadable)} cannot be read. Nothing saved is lost."
        )
    if not match.in_place:
        notes.append(
            f"{image} has other planes than when {name} was saved: {match.image.planes}, against "
            f"{about.image.planes}. Corrections have moved with their planes."
            + f" Those of the old {name_planes(gone)}, now gone, are only in {name}."
            * bool(gone)
        )
    return notes


def changed_planes_note(image: str, planes: list[int]) -> str:
    return (
        f"Pixels have changed on {name_planes(planes)} of {image}. There your corrections are "
        "kept, the rest is segmented again, and review marks have lapsed."
    )
