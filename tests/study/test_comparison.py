import doctest

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_nucseg import NucsegError, compare_groups
from napari_nucseg.study import statistics
from tools.simulated_studies import simulated_planes, usual_ncr

LEVELS = {"control": [0.9, 1.0, 1.2, 0.8], "treated": [1.7, 2.3, 2.0, 1.5, 2.6]}


def exact(levels=LEVELS, depths=(0, 16, 32), **by_group):
    """One stack a subject, whose NCR is its level times the usual, with no noise."""
    rows = [
        (group, f"{group} {i}", f"{group} {i}", depth, level * usual_ncr(depth))
        for group, own in levels.items()
        for i, level in enumerate(own)
        for depth in by_group.get(group, depths)
    ]
    return pd.DataFrame(rows, columns=["group", "subject", "name", "depth_um", "ncr"])


def test_the_example_runs():
    (example,) = doctest.DocTestFinder().find(compare_groups)
    assert doctest.DocTestRunner().run(example) == (0, 5)


@pytest.mark.parametrize("effect", ["ratio", "difference"])
def test_the_numbers_are_welchs_on_the_subjects_means(effect):
    study = compare_groups(exact(), effect=effect)
    control, treated = (np.multiply(LEVELS[group], usual_ncr(16)) for group in LEVELS)
    there, back = (np.log, np.exp) if effect == "ratio" else (np.asarray, np.asarray)
    test = stats.ttest_ind(there(treated), there(control), equal_var=False)
    (row,) = study.overall.itertuples()
    assert (row.group, row.reference, row.subjects, row.reference_subjects) == (
        "treated",
        "control",
        5,
        4,
    )
    assert row.effect == pytest.approx(back(there(treated).mean() - there(control).mean()))
    assert [row.ci_low, row.ci_high] == pytest.approx(back(test.confidence_interval()))
    assert row.p == pytest.approx(test.pvalue)
    assert study.by_depth["p_uncorrected"].tolist() == pytest.approx([test.pvalue] * 3)
    assert study.by_depth["p"].tolist() == pytest.approx([3 * test.pvalue] * 3)
    mean = study.means.query("group == 'control' and depth_um == 16").iloc[0]
    interval = stats.ttest_1samp(control, 0).confidence_interval()
    assert mean[["mean", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [control.mean(), *interval]
    )


def test_more_stacks_planes_and_time_points_of_a_subject_add_nothing():
    planes = exact()
    first = planes[planes["subject"] == "control 0"]
    more = pd.concat([planes, *(first.assign(name=f"again {k}") for k in range(20)), first])
    pd.testing.assert_frame_equal(compare_groups(more).overall, compare_groups(planes).overall)
    times = [planes.assign(time=t, name=planes["name"] + f"_time{t}") for t in range(3)]
    study = compare_groups(pd.concat(times).drop(columns="subject"))
    assert study.overall["p"][0] == pytest.approx(compare_groups(planes).overall["p"][0])
    assert "each stack is counted as one" in " ".join(study.notes)


def test_one_time_point_or_the_course_in_time():
    planes = exact()
    both = pd.concat([planes.assign(time=0), planes.assign(time=1, ncr=3 * planes["ncr"])])
    first = compare_groups(planes).overall["mean"][0]
    assert compare_groups(both, time=1).overall["mean"][0] == pytest.approx(3 * first)
    assert compare_groups(both, by="time").by_depth["mean"].tolist() == pytest.approx(
        [first, 3 * first]
    )


def test_error_rates_and_power():
    """The quick form of `python -m benchmarks.study proof`."""
    rng = np.random.default_rng(0)
    null = pd.concat([compare_groups(simulated_planes(rng)).overall for _ in range(150)])
    assert 0.01 <= (null["p"] < 0.05).mean() <= 0.09
    assert stats.kstest(null["p"], "uniform").pvalue > 0.05
    assert ((null["ci_low"] < 1) & (null["ci_high"] > 1)).equals(null["p"] > 0.05)
    doubled = pd.concat([compare_groups(simulated_planes(rng, (1, 2))).overall for _ in range(40)])
    assert (doubled["p"] < 0.05).mean() >= 0.9
    assert ((doubled["ci_low"] < 2) & (doubled["ci_high"] > 2)).mean() >= 0.875


@pytest.mark.parametrize("first", [0, 7.93, 8])
def test_z_steps_that_differ_a_little_pool_at_every_depth(first):
    steps = {"a": 15.85, "b": 15.9, "c": 16}
    depths = {group: first + step * np.arange(12) for group, step in steps.items()}
    study = compare_groups(exact(dict.fromkeys(steps, (0.9, 1, 1.1)), **depths))
    assert study.means["subjects"].tolist() == [3] * 36
    assert study.by_depth["effect"].to_numpy() == pytest.approx(1, abs=2e-3)


def test_uneven_depths_pool_with_those_near_them():
    papers = np.array([7.93, 23.78, 39.63, 63.40])
    alike = dict.fromkeys("ab", (0.9, 1, 1.1))
    assert (
        compare_groups(exact(alike, a=papers, b=papers + np.r_[0, 0, 0, 0.1]))
        .means["subjects"]
        .tolist()
        == [3] * 8
    )
    frames = exact(alike, a=papers, b=papers.round()).assign(name=lambda table: table.index)
    assert compare_groups(frames).by_depth["subjects"].tolist() == [3] * 4


def test_fine_and_coarse_steps_of_one_tissue_do_not_differ():
    alike = dict.fromkeys("ab", (0.99, 1, 1.01))
    study = compare_groups(exact(alike, a=np.arange(0, 72, 4), b=np.arange(0, 72, 16)))
    assert study.bins.width == 16
    assert study.by_depth["effect"].to_numpy() == pytest.approx(1, abs=0.01)
    assert len(compare_groups(exact(alike, np.arange(0, 150, 0.5))).by_depth) == 25
    assert len(compare_groups(exact(alike, np.arange(0, 60, 2)), bin_width=20).by_depth) == 3


def test_a_count_is_never_moved_below_zero():
    planes = exact(dict.fromkeys("ab", (1, 2, 3)), a=(0, 16, 32), b=(5, 21, 37))
    planes["count"] = np.tile([0, 1, 100], 6)
    assert compare_groups(planes, "count").subjects_by_depth["count"].min() == 0


def test_deeper_stacks_do_not_pass_for_a_higher_ncr():
    alike = dict.fromkeys("ab", (0.8, 0.9, 1, 1.1, 1.2))
    planes = exact(alike, a=(0, 16, 32), b=(0, 16, 32, 48, 64))
    planes = planes[~planes["subject"].isin(["a 0", "a 4"]) | (planes["depth_um"] < 20)]
    study = compare_groups(planes)
    assert study.overall["effect"][0] == pytest.approx(1)
    assert study.by_depth["depth_um"].tolist() == [0, 16, 32]
    assert "0 to 32 µm alone. That leaves out 10 planes" in study.notes[0]
    apart = compare_groups(exact(alike, a=(0, 16), b=(48, 64)))
    assert "share no depth" in apart.overall["note"][0] and apart.overall["p"].isna().all()


def test_flagged_planes_are_left_out_openly():
    planes = exact().assign(flag=None)
    bad = planes[:3].assign(ncr=[9, 9, np.nan], flag=["saturated", "", ""], depth_um=[0, -16, 0])
    study = compare_groups(pd.concat([planes, bad]))
    pd.testing.assert_frame_equal(study.overall, compare_groups(planes).overall)
    assert all(
        f"{why} (1)" in study.notes[0] for why in ("saturated", "above the surface", "no value")
    )


def test_a_weight_counts_within_a_bin():
    planes = pd.DataFrame({"group": "a", "name": "s", "share": [0.0, 1.0], "row_weight": [99, 1]})
    assert compare_groups(planes, "share").subjects["share"][0] == pytest.approx(0.01)


def test_the_same_subjects_in_two_groups_are_paired():
    levels = {"tumour": [1.2, 2.3, 4.9, 9.5], "normal": [1, 2, 4, 8, 3]}
    planes = exact(levels)
    planes["subject"] = planes["subject"].str[-1]
    study = compare_groups(planes.sample(frac=1, random_state=0))
    test = stats.ttest_rel(np.log(levels["tumour"]), np.log(levels["normal"][:4]))
    assert study.overall.loc[0, ["reference", "test"]].tolist() == ["normal", "paired t-test"]
    assert study.overall["p"][0] == pytest.approx(test.pvalue)
    assert "lack a group: 4." in study.notes[-1]
    assert compare_groups(planes, paired=False).overall["p"][0] > 0.5
    namesakes = planes.assign(name=planes["subject"]).drop(columns="subject")
    assert compare_groups(namesakes).overall["test"][0] == "Welch's t-test"


def test_three_groups():
    levels = LEVELS | {"a dose": [1.1, 1.6, 1.2]}
    study = compare_groups(exact(levels))
    assert study.overall["reference"].tolist() == ["control", "control", "a dose"]
    assert (
        study.overall["p"].tolist()
        == statistics.holm(study.overall["p_uncorrected"].to_numpy()).tolist()
    )
    anova = stats.f_oneway(*map(np.log, levels.values()), equal_var=False)
    assert study.across_groups == ("Welch's ANOVA", pytest.approx(anova.pvalue))
    assert compare_groups(exact(levels), reference="TREATED").groups[0] == "treated"


def test_holms_correction():
    corrected = statistics.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6, 0.9]))
    np.testing.assert_allclose(corrected, [0.12, np.nan, 0.05, 0.12, 1, 1])


@pytest.mark.parametrize(
    ("levels", "why"),
    [
        ({"a": [1, 1.1], "b": [2, 2.1, 2.2]}, "fewer than 3"),
        ({"a": [1] * 3, "b": [2] * 3}, "do not vary"),
    ],
)
def test_no_test_is_possible(levels, why):
    study = compare_groups(exact(levels))
    assert study.overall[["p", "ci_low"]].isna().all(axis=None) and why in study.overall["note"][0]
    assert study.overall["effect"][0] == pytest.approx(2, abs=0.01) and len(study.means) == 6
    assert "no test is possible" in str(study)


def test_any_measure_along_any_column():
    planes = exact().rename(columns={"ncr": "mean_area_um2"})
    planes["stain"] = planes["mean_area_um2"] - 0.06
    planes["subfield"] = planes.pop("depth_um").map({0: "DG", 16: "CA3", 32: "CA1"})
    study = compare_groups(planes, "Area")
    assert (study.measure, study.kind) == ("mean_area_um2", "ratio")
    assert study.by_depth["subfield"].tolist() == ["CA1", "CA3", "DG"]
    assert compare_groups(planes, "stain").kind == "difference"
    with pytest.raises(NucsegError, match="above zero"):
        compare_groups(planes, "stain", effect="ratio")


@pytest.mark.parametrize("measure", ["ncr", "density_per_mm2"])
def test_what_is_of_a_frame_is_not_compared_with_what_is_of_tissue(measure):
    planes = exact().rename(columns={"ncr": measure}).assign(field="tissue")
    odd = planes["subject"] == "control 0"
    planes.loc[odd, ["field", measure]] = "frame", 0.001
    study = compare_groups(planes, measure)
    assert study.overall["effect"][0] == compare_groups(planes[~odd], measure).overall["effect"][0]
    assert "not the tissue, as the others' is: control 0" in study.overall["note"][0]
    again = compare_groups(study.planes.assign(area=study.planes[measure]), "area")
    assert "control 0" in again.members["control"]


@pytest.mark.parametrize("column", ["settings", "field"])
def test_unlike_results_are_never_compared_in_silence(column):
    planes = exact().rename(columns={"ncr": "mean_area_um2"})
    study = compare_groups(planes.assign(**{column: planes["group"]}), "area")
    assert "Unlike the rest: control 0" in study.overall["note"][0] and "Warning" in str(study)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: t.drop(columns="group"), {}, "column called group"),
        (lambda t: t.drop(columns=["subject", "name"]), {}, "as if they were animals"),
        (lambda t: t.assign(group=t["group"].mask(t.index == 0)), {}, "no group: control 0"),
        (lambda t: t.assign(ncr="0,05"), {}, "ncr must hold numbers"),
        (lambda t: t.assign(depth_um="deep"), {}, "depth_um must hold numbers"),
        (lambda t: t.assign(flag="no tissue"), {}, "No plane can be used: no tissue"),
        (lambda t: t[:0], {}, "no rows"),
        (lambda t: t.to_dict(), {}, "DataFrame"),
        (lambda t: t, {"measure": "nrc"}, "The measures are: ncr"),
        (lambda t: t, {"reference": "sham"}, "The groups are: control, treated"),
        (lambda t: t, {"paired": True}, "no subject is in both"),
        (lambda t: t, {"by": "region"}, "compared by: depth"),
        (lambda t: t, {"by": "group"}, "compared by: depth"),
        (lambda t: t, {"bin_width": 0}, "bin_width must be"),
    ],
)
def test_bad_input(spoil, options, message):
    with pytest.raises(NucsegError, match=message):
        compare_groups(spoil(exact()), **options)


def test_nuclei_in_3d_are_added_up_however_many_planes_a_stack_has():
    rows = [
        (group, f"{group}{i}", time, 2.0 * z - 2, (40 + 4 * i) / planes, "unresolved" * (z == 1))
        for group, planes in (("control", 4), ("treated", 8))
        for i in range(3)
        for time in range(2)
        for z in range(planes)
    ]
    table = pd.DataFrame(rows, columns=["group", "name", "time", "depth_um", "count_3d", "flag"])
    embryos = compare_groups(table, "count_3d")
    assert embryos.subjects["count_3d"].tolist() == [40, 44, 48] * 2
    assert embryos.overall["effect"].tolist() == [1]
    by_depth = compare_groups(table, "count_3d", by="depth").means
    assert by_depth.query("group == 'control'")["mean"].tolist() == [11, 11, 11]
    with pytest.raises(NucsegError, match="row_weight must hold numbers"):
        compare_groups(table.assign(row_weight="heavy"), "count_3d")
