"""A folder of frames as one stack, or as one for each position that their names tell apart."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from ...errors import NucsegError, SeveralStacks, UnequalFrames
from . import file_scenes, format_of, open_scenes
from .axes import HOW, AmbiguousAxes
from .frame_names import Part, parts_of
from .scene import Scene, Window, reading

# Opening compares the sizes of about this many frames. The rest are checked as they are read.
FRAMES_CHECKED = 40


def entries(folder: Path) -> list[Path]:
    """In natural order, without hidden files such as .DS_Store and ._name."""
    visible = (path for path in folder.iterdir() if path.name[0] != "." and path.name != "__MACOSX")
    return natsorted(visible, key=lambda path: path.name, alg=ns.IGNORECASE)


def images_in(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if format_of(path)]


def frames_in(folder: Path) -> list[Path]:
    files = images_in(folder) or _one_in_each_subfolder(folder)
    if not files:
        raise NucsegError("the folder holds no images")
    # ImageXpress puts a small copy beside each frame.
    return [file for file in files if "_thumb" not in file.name.lower()] or files


def scenes(folder: Path, raw: bool, axes: str | None) -> Sequence[Scene]:
    return scenes_of(frames_in(folder), folder, raw, axes)


def scenes_of(files: list[Path], folder: Path, raw: bool, axes: str | None) -> Sequence[Scene]:
    """Of some frames that lie in or under a folder."""
    frames = _Frames(folder, raw)
    sample = frames.sample(files) if len(files) > 1 else {}
    first = next(iter(sample), files[0])
    if not sample or _is_stack(sample[first]):
        whole = open_scenes(first, raw=raw, axes=axes)
        parts = {first.resolve()} | {file for scene in whole for file in scene.files}
        if not parts >= {file.resolve() for file in files}:  # Else one OME-TIFF in many files.
            raise SeveralStacks(f"it holds stacks, such as {first.name}. Give them one by one")
        return [replace(scene, files=(first, *scene.files)) for scene in whole]
    alike = len({(frame.shape, frame.types[0].dtype) for frame in sample.values()}) == 1
    try:
        varying = parts_of([frames.name(file) for file in files], axes)
    except AmbiguousAxes:
        frames.model(sample)  # Pictures of different sizes are no stack, whatever their names.
        raise
    positions = _grouped(range(len(files)), varying, "P")
    return [
        _stack(frames, name, files, indices, varying, sample if alike else None)
        for name, indices in positions.items()
    ]


class _Frames:
    """Reads the frames of one folder, and holds them to one size and type."""

    def __init__(self, folder: Path, raw: bool) -> None:
        self.folder, self.raw = folder, raw

    def name(self, file: Path) -> str:
        return file.relative_to(self.folder).as_posix()

    def sample(self, files: Sequence[Path]) -> dict[Path, Scene]:
        """Some frames' headers. A bad frame fails when its plane is read, and spares the others."""
        sample, errors = {}, []
        for path in dict.fromkeys([*files[:: 1 + len(files) // FRAMES_CHECKED], files[-1]]):
            try:
                frame, *others = file_scenes(path, self.raw)
            except NucsegError as error:
                errors.append(error)
                continue
            # Further scenes or files make it more than a frame. A preview does not.
            count = 1 + sum(other.shape == frame.shape for other in others)
            count += format_of(path) == "tiff" and len(frame.files) > 1
            sample[path] = replace(frame, sizes={"P": count} | frame.sizes)
            if _is_stack(sample[path]):
                return {path: sample[path]}
        if not sample:
            raise errors[0]
        return sample

    def model(self, sample: Mapping[Path, Scene]) -> tuple[Path, Scene]:
        """The frame that stands for all; one in colour if there is any."""
        model = max(sample.items(), key=lambda item: item[1].types[0].colour)
        for path, frame in sample.items():
            self.check(path, frame, *model)
        return model

    def check(self, path: Path, frame: Scene, model_path: Path, model: Scene) -> None:
        sizes = frame.steps.get("X"), model.steps.get("X")
        if _kind(frame) != _kind(model):
            what, ours, theirs = "size or type", _kind(frame), _kind(model)
        elif sizes[0] and sizes[1] and not math.isclose(sizes[0], sizes[1], rel_tol=0.01):
            what, ours, theirs = "pixel size", f"{sizes[0]:g} µm", f"{sizes[1]:g} µm"
        else:
            return
        raise UnequalFrames(
            f"the frames differ in {what}: {self.name(path)} is {ours}, "
            f"but {self.name(model_path)} is {theirs}"
        )


def _stack(
    frames: _Frames,
    name: str,
    files: list[Path],
    indices: list[int],
    varying: list[Part],
    sample: Mapping[Path, Scene] | None,
) -> Scene:
    """The frames of one position. Without a `sample` for all, each channel has its own."""
    channels, times = _grouped(indices, varying, "C"), _grouped(indices, varying, "T")
    depth = next((part.depths for part in varying if part.axis == "Z" and part.depths), None)
    time_of = {i: t for t, members in enumerate(times.values()) for i in members}
    grid: dict[tuple[int, int], list[int]] = defaultdict(list)
    for c, members in enumerate(channels.values()):
        for i in members:
            grid[time_of[i], c].append(i)
    planes = next(iter(grid.values()))
    if len(grid) != len(times) * len(channels) or len({len(p) for p in grid.values()}) > 1:
        listed = "; ".join(part.examples for part in varying)
        raise NucsegError(
            "by their names, its channels or time points differ in number of frames. If the parts "
            f"that vary ({listed}) mean something else, say so with {HOW}"
        )
    order = depth or next((part.places for part in varying if part.axis == "Z"), None)
    for members in grid.values():
        # Frames that share depths are of several sites, and stay in the order of their names.
        if order and len({order[i] for i in members}) == len(members):
            members.sort(key=order.__getitem__)
    samples = [sample or frames.sample([files[i] for i in each]) for each in channels.values()]
    models = [frames.model(each) for each in samples]
    model = models[0][1]
    for path, other in models:
        frames.check(path, replace(other, types=model.types), *models[0])
    named = len(channels) > 1
    if named and model.size("C") > 1:
        raise NucsegError("both the frames' names and the frames themselves have channels")

    def read(at: Mapping[str, int], window: Window) -> np.ndarray:
        channel = at.get("C", 0) if named else 0
        path = files[grid[at.get("T", 0), channel][at.get("Z", 0)]]
        frame = file_scenes(path, frames.raw)[0]
        with reading(path):
            frames.check(path, frame, *models[channel])
            return frame.read({"C": 0 if named else at.get("C", 0)}, window)

    sizes = {"T": len(times), "C": len(channels) * model.size("C"), "Z": len(planes)}
    watched = [*samples[0], *{file.parent for file in samples[0]}]
    return Scene(
        sizes | dict(zip("YX", model.shape, strict=True)),
        tuple(frame.types[0] for _, frame in models) if named else model.types,
        read,
        {axis: model.steps.get(axis) for axis in "YX"},
        positions=tuple(depth[i] for i in planes) if depth else None,
        name=name,
        channels=tuple(map(_channel_name, channels)) if named else model.channels,
        tiled=model.tiled,
        holds_labels=model.holds_labels,
        lossy=model.lossy,
        files=tuple(watched),
    )


def _grouped(indices: Sequence[int], varying: list[Part], axis: str) -> dict[str, list[int]]:
    """The frames at each place along an axis, in the natural order of the places' names."""
    parts = [part for part in varying if part.axis == axis]
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for i in indices:
        groups[tuple(part.values[i].lower().lstrip("0") or "0" for part in parts)].append(i)
    return {
        " ".join((part.text or part.values)[groups[key][0]] for part in parts): groups[key]
        for key in natsorted(groups)
    }


def _channel_name(text: str) -> str:
    """DAPI for MetaMorph's w1DAPI."""
    return text[2:] if text[:1] == "w" and text[1:2].isdigit() and text[2:3].isalpha() else text


def _one_in_each_subfolder(folder: Path) -> list[Path]:
    subfolders = {path: images_in(path) for path in entries(folder) if path.is_dir()}
    for subfolder, files in subfolders.items():
        if len(files) > 1:
            raise SeveralStacks(f"it holds stacks, such as {subfolder.name}. Give them one by one")
    return [file for files in subfolders.values() for file in files]


def _is_stack(frame: Scene) -> bool:
    return frame.size("Z") * frame.size("T") * frame.size("P") > 1


def _kind(frame: Scene) -> str:
    sizes = [*reversed(frame.shape), *[frame.size("C")] * (frame.size("C") > 1)]
    return "×".join(map(str, sizes)) + f" {frame.types[0].dtype}"
