"""Take one result up again: to correct it, and then to measure it anew."""

from pathlib import Path

from ..errors import NucsegError
from ..files.analysis import analyses_beside, open_analysis
from ..files.settings import SETTINGS_SUFFIX, StoredSettings, load_settings
from ..jobs import job_for
from ..labels.analysis import Analysis, State
from ..measure.settings import DepthSettings, MeasureSettings
from ..progress import Progress
from .records import read_record
from .report import BatchReport
from .runner import run_batch
from .specimens import specimen_of


def analysis_of(folder: Path, progress: Progress) -> Analysis:
    """The input's saved analysis, or else a new one with the settings and model of its result."""
    record = read_record(folder)
    job, specimen = job_for(record.kind), record.specimen
    if specimen.analysis:
        return open_analysis(specimen.analysis, progress)
    if not specimen.source.path.exists():
        raise NucsegError(
            f"{specimen.source.path} is gone. If it has moved, run its batch again from there."
        )
    # One that was saved since the batch holds work that the user would not want to do twice.
    for saved in analyses_beside(specimen.source.path):
        if saved.kind == job.kind and specimen_of(saved).place == specimen.place:
            return open_analysis(saved.path, progress)
    stored, image = _settings(folder, record.kind), job.read_image(specimen.source)
    reporter = job.reporter_class().for_image(image, stored.values, stored.given, stored.model)
    depth = DepthSettings.from_dict(DepthSettings.among(reporter.settings))
    measure = MeasureSettings.from_dict(MeasureSettings.among(reporter.settings))
    return Analysis(State(reporter.method, depth=depth, measure=measure))


def measure_again(folder: Path, analysis: Path, progress: Progress) -> BatchReport:
    """Replace one result with that of its saved analysis. The others are not touched."""
    kind = read_record(folder).kind
    stored = _settings(folder, kind)._replace(overrules=())
    return run_batch(
        kind, [analysis], folder.parent, settings=stored, overwrite=True, progress=progress
    )


def _settings(folder: Path, kind: str) -> StoredSettings:
    return load_settings(folder / f"settings{SETTINGS_SUFFIX}", *job_for(kind).settings_classes)
