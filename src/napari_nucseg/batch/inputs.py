"""The inputs that lie in a study's parent folder, at any depth."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import NucsegError, SeveralStacks
from ..image.formats import format_of, is_frames, open_scenes
from ..image.formats.folder import entries, images_in
from ..image.reading import read_stack

RESULTS = "nucseg-results"
"""Where results go if the user names no folder."""
WRITTEN_BY_US = (["provenance.csv"], ["report.html", "study.xlsx"])
"""What tells the folder of a result, and that of a study. Their pictures are no inputs."""


def inputs_in(folder: Path) -> list[Path]:
    """Each image file, and each folder of frames, in or under a folder."""
    return list(dict.fromkeys(_walk(folder, ())))


def expanded(path: Path) -> list[Path]:
    """A path that was given as an input: itself if it can be one, and else those that it holds."""
    if not is_frames(path):
        return [path]
    loose, stacks = images_in(path), _holds_stacks(path)
    if len(loose) > 1 and not stacks:
        return [path]
    inside = inputs_in(path)
    # One file, or one frame in each subfolder, is one stack.
    simple = all(format_of(each) and each.parents[0 if loose else 1] == path for each in inside)
    return [path] if inside in ([], [path]) or (simple and not stacks) else inside


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link that leads round in a circle.
        return
    result, study = (all((folder / name).exists() for name in names) for names in WRITTEN_BY_US)
    if result:
        return
    loose = [path for path in images_in(folder) if not (study and path.suffix == ".png")]
    if not loose and _names_depths(folder):
        yield folder
        return
    yield from [folder] if len(loose) > 1 and not _holds_stacks(folder) else loose
    for path in entries(folder):
        if path.is_dir() and not format_of(path):
            yield from _walk(path, (*above, real))


def _holds_stacks(folder: Path) -> bool:
    try:
        open_scenes(folder)
    except NucsegError as error:  # Any other fault is told when the folder's turn comes.
        return isinstance(error, SeveralStacks)
    return False


def _names_depths(folder: Path) -> bool:
    """Subfolders of one frame each may be the depths of a stack, or animals with a picture each."""
    try:
        image = read_stack(folder, channel=0, scene=0, time=0)
    except NucsegError:
        return False
    return image.depths is not None and len([p for p in entries(folder) if p.is_dir()]) > 1
