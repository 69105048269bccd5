"""The paragraph for a paper's methods section."""

from collections.abc import Iterator
from importlib import metadata

from ..files.provenance import LIBRARIES
from ..jobs import job_for
from ..measure.columns import title_of, unit_of
from ..wording import counted, listed
from .comparison import Comparison
from .rows import TOTALS
from .study import PROGRAM, Study

ALWAYS_NAMED = ("method", "threshold")
SCIPY = (
    "Virtanen et al. (2020), SciPy 1.0: fundamental algorithms for scientific computing in Python, "
    "Nature Methods 17, 261–272."
)
HOLM = (
    "Holm (1979), A simple sequentially rejective multiple test procedure, Scandinavian Journal of "
    "Statistics 6, 65–70."
)


def methods_text(study: Study) -> str:
    compared = study.comparison
    parts = _segmentation(study), _exclusions(study), _averaging(compared), _tests(compared)
    return " ".join(sentence for part in (*parts, compared.warnings) for sentence in part)


def citations(study: Study) -> list[str]:
    tested = study.comparison.overall["p"].notna().any()
    return [study.job.citation, *([SCIPY, HOLM] if tested else [])]


def _segmentation(study: Study) -> Iterator[str]:
    libraries = [f"{n} {listed(_values(study, n))}" for n in LIBRARIES[1:] if _values(study, n)]
    program = f"{PROGRAM} {listed(_values(study, PROGRAM))}".strip()
    program += f" (with {', '.join(libraries)})" * bool(libraries)
    yield f"{program} was used to {study.job.method}."
    if settings := list(_settings(study)):
        models = listed(checksum[:8] for checksum in _values(study, "model_sha256"))
        yield f"The settings were: {'; '.join(settings)}; model {models}; all else by default."
    if corrected := sum(entry.result.record.corrected for entry in study.counted):
        inputs = counted(len(study.counted), study.job.input_word)
        yield f"Outlines were corrected by hand in {corrected} of {inputs}."


def _settings(study: Study) -> Iterator[str]:
    """Those that were typed or read from the files, and the main ones of those that were found."""
    found = {name for text in _values(study, "inferred") for name in text.split()}
    records = [entry.result.record for entry in study.counted]
    calibrated = bool(_values(study, "pixel_size"))
    for cls in job_for(study.kind).settings_classes:
        defaults = cls().to_dict()
        for name, about in cls.descriptions().items():
            typed = any(r.settings.get(name) not in (None, defaults[name]) for r in records)
            telling = typed or name in ALWAYS_NAMED or (name in found and not about.advanced)
            if telling and name != "surface" and (values := _values(study, name)):
                unit = about.unit if calibrated else about.unit.replace("µm", "pixels")
                origin = " (automatic)" * (name in found and not typed)
                yield f"{name.replace('_', ' ')} {_range(values)} {unit}".strip() + origin


def _exclusions(study: Study) -> Iterator[str]:
    compared, stack, plane = study.comparison, study.job.input_word, study.job.row_word
    if out := [entry.left_out for entry in study.entries if entry.left_out]:
        yield f"We left out {counted(len(out), stack)} ({listed(out)})."
    if compared.bins:
        ways = " or ".join(sorted({entry.surface_from for entry in study.counted}))
        yield (
            f"Depth was measured from each {stack}'s surface, which was {ways}, and {plane}s were "
            f"put in bins of {compared.bins.width:g} {unit_of(str(compared.axis))}."
        )
    reasons = compared.planes["left_out"]
    if len(given := reasons[reasons != ""]):
        yield (
            f"Of {counted(len(reasons), plane)}, {len(given):,} did not count in the overall "
            f"values ({listed(given)})."
        )


def _averaging(compared: Comparison) -> Iterator[str]:
    stack = compared.input_word
    total = compared.measure in TOTALS
    verb, again = ("added up", "averaged ") if total else ("averaged", "")
    averaged = f"{title_of(compared.measure)} was {verb} within each {stack}"
    if compared.named_subjects:
        yield f"{averaged} and then {again}within each subject, which was the unit of analysis."
    else:
        yield f"{averaged}. No subjects were given, so each {stack} was taken for one."
    totals = compared.subjects.groupby("group", sort=False)["stacks"].agg(["size", "sum"])
    sizes = [
        f"{group}, {counted(subjects, 'subject')} with {counted(stacks, stack)}"
        for group, subjects, stacks in totals.itertuples()
    ]
    yield f"The groups were: {'; '.join(sizes)}."
    if len(compared.shared) > 1:
        yield f"A subject's overall value is its mean over what the groups shared: {compared.span}."
        if compared.values[compared.shared].isna().any(axis=None):
            yield (
                "Where it lacked a value, that was estimated from its others and from the profile "
                "of all subjects."
            )


def _tests(compared: Comparison) -> Iterator[str]:
    yield "Group means are given with Student's 95% confidence intervals."
    tested = compared.overall.dropna(subset="p")
    if tested.empty:
        yield from ["No test was possible."] * bool(compared.pairs)
        return
    tests = " or ".join(tested["test"].unique()).replace("paired", "the paired")
    scale = " on logarithms, giving ratios of geometric means" * (compared.kind == "ratio")
    yield f"Groups were compared by {tests} (two-sided; SciPy {metadata.version('scipy')}){scale}."
    if compared.across_groups:
        yield f"All groups together were compared by {compared.across_groups[0]}."
    families = ["the pairs of groups"] * (len(tested) > 1)
    families += [f"the tests at each {compared.level_word}"] * (len(compared.values.columns) > 1)
    if families:
        each = ", and separately for ".join(families)
        yield f"Holm's method corrected p values, but not intervals, for {each}."


def _values(study: Study, name: str) -> list[str]:
    """Each that the results' provenance has for this name, once."""
    each = (entry.result.provenance.get(name, "") for entry in study.counted)
    return list(dict.fromkeys(filter(None, each)))


def _range(values: list[str]) -> str:
    """Numbers as "7.5 to 9.1", and anything else as a list."""
    try:
        numbers = sorted(map(float, values))
    except ValueError:
        return listed({"True": "yes", "False": "no"}.get(value, value) for value in values)
    return " to ".join(dict.fromkeys(f"{number:.4g}" for number in (numbers[0], numbers[-1])))
