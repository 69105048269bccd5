"""Estimates and tests on one value for each subject. NaN stands for a subject that has none."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from scipy import stats

FEWEST_SUBJECTS = 3
"""With two in a group, Welch's test no longer keeps its level."""
CONFIDENCE = 0.95

Columns = dict[str, np.ndarray]


def group_means(values: np.ndarray) -> Columns:
    """Of each column of a table with a row for each subject, with Student's interval."""
    subjects = np.isfinite(values).sum(axis=0)
    with _undefined_is_nan():
        mean, sd = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
        reach = stats.t.ppf((1 + CONFIDENCE) / 2, subjects - 1) * sd / np.sqrt(subjects)
    reach[subjects < FEWEST_SUBJECTS] = np.nan
    return {"subjects": subjects, "mean": mean, "ci_low": mean - reach, "ci_high": mean + reach}


def contrast(values: np.ndarray, reference: np.ndarray, *, paired: bool, ratio: bool) -> Columns:
    """Each column of one group's subjects against the same column of another's.

    If they are `paired`, a row is the same subject in both. A ratio is that of geometric means.
    """
    if paired:
        both = np.isfinite(values) & np.isfinite(reference)
        values, reference = np.where(both, values, np.nan), np.where(both, reference, np.nan)
    ours, theirs = (np.log(values), np.log(reference)) if ratio else (values, reference)
    counts = [np.isfinite(each).sum(axis=0) for each in (ours, theirs)]
    testable = np.minimum(*counts) >= FEWEST_SUBJECTS
    low, high, p, df = np.full((4, values.shape[1]), np.nan)
    with _undefined_is_nan():
        means = np.nanmean(values, axis=0), np.nanmean(reference, axis=0)
        effect = np.nanmean(ours, axis=0) - np.nanmean(theirs, axis=0)
        if testable.any():
            pair = ours[:, testable], theirs[:, testable]
            if paired:
                test = stats.ttest_rel(*pair, nan_policy="omit")
            else:
                test = stats.ttest_ind(*pair, equal_var=False, nan_policy="omit")
            low[testable], high[testable] = test.confidence_interval(CONFIDENCE)
            p[testable], df[testable] = test.pvalue, test.df
        # Subjects that are all alike are copies or a constant, and no proof of anything.
        scale = 1 if ratio else np.maximum(*np.abs(means))
        alike = ~(high - low > 1e-9 * scale)
    low[alike] = high[alike] = p[alike] = df[alike] = np.nan
    effect, low, high = np.exp([effect, low, high]) if ratio else (effect, low, high)
    return {
        "subjects": counts[0],
        "reference_subjects": counts[1],
        "mean": means[0],
        "reference_mean": means[1],
        "effect": effect,
        "ci_low": low,
        "ci_high": high,
        "p": p,
        "df": df,
    }


def any_difference(groups: Sequence[np.ndarray], *, paired: bool) -> tuple[str, float]:
    """The name and p of a test of three or more groups at once."""
    if paired:
        everywhere = np.isfinite(groups).all(axis=0)
        name, samples = "Friedman's test", [values[everywhere] for values in groups]
    else:
        name, samples = "Welch's ANOVA", [values[np.isfinite(values)] for values in groups]
    if min(map(len, samples)) < FEWEST_SUBJECTS or not all(map(np.ptp, samples)):
        return name, np.nan
    test = (
        stats.friedmanchisquare(*samples) if paired else stats.f_oneway(*samples, equal_var=False)
    )
    return name, float(test.pvalue)


def holm(p: np.ndarray) -> np.ndarray:
    """Corrected for their number, by Holm's method. NaN is no test, so does not count."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def profile(table: np.ndarray) -> np.ndarray:
    """What each column adds to a row's own height, by least squares.

    Columns' plain means would not do, since they are of different rows where cells are missing.
    """
    known = np.isfinite(table)
    table, known = table[known.any(axis=1)], known[known.any(axis=1)].astype(float)
    shares = known / known.sum(axis=1, keepdims=True)
    centred = np.nan_to_num(table - np.nanmean(table, axis=1, keepdims=True))
    normal = np.diag(known.sum(axis=0)) - known.T @ shares
    return np.linalg.lstsq(normal, centred.sum(axis=0), rcond=1e-10)[0]


def row_means(table: np.ndarray, *, ratio: bool) -> np.ndarray:
    """Each row's mean, as if it had every column.

    A missing cell is the row's own height on the profile of all rows. Without that, a subject
    whose stacks end early would pass for one with a low NCR.
    """
    scaled = np.log(table) if ratio else table
    with _undefined_is_nan():
        shape = profile(scaled)
        expected = np.nanmean(scaled - shape, axis=1, keepdims=True) + shape
        whole = np.where(np.isfinite(table), table, np.exp(expected) if ratio else expected)
        return whole.mean(axis=1)


@contextmanager
def _undefined_is_nan() -> Iterator[None]:
    """NumPy and SciPy warn of the mean of nothing and the spread of a constant."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        yield
