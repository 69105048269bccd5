import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import sampled_from
from scipy.optimize import linear_sum_assignment

from napari_nucseg import NucsegError, evaluate, read_labels, read_stack
from napari_nucseg.measure.scores import (
    IOU_THRESHOLDS,
    agreement_map,
    compare,
    nuclear_to_cytoplasmic_ratio,
    scores,
)

labels = arrays(np.uint64, (3, 5), elements=sampled_from([0, 0, 1, 2, 7, 2**40]))


@given(labels, labels)
def test_matches_are_the_best_one_to_one_assignment(ours, theirs):
    masks = [[image == i for i in np.unique(image) if i] for image in (ours, theirs)]
    iou = np.array([[(a & b).sum() / (a | b).sum() for b in masks[1]] for a in masks[0]])
    iou = iou.reshape(len(masks[0]), len(masks[1]))
    found = compare(ours, theirs)
    for threshold, count in zip(IOU_THRESHOLDS, found.matches, strict=True):
        close = iou >= threshold
        assert count == close[linear_sum_assignment(close, maximize=True)].sum()
    assert found.hits == (iou > 0).any(axis=0).sum()
    assert found.false_objects == (iou == 0).all(axis=1).sum()


def test_the_papers_scores_by_hand():
    ours, theirs = np.zeros((2, 10, 10), int)
    theirs[0, :4], theirs[2, :4] = 1, 2
    ours[0, 1:5], ours[5, :2] = 1, 2
    field = np.arange(100).reshape(10, 10) < 58
    result = scores([compare(ours, theirs, field)])
    assert (result["hits"], result["false_objects"], result["f1"]) == (1, 1, 0.5)
    assert (result["pixel_sensitivity"], result["specificity"]) == (3 / 8, 47 / 50)
    assert result["f_measure"] == pytest.approx(2 / (8 / 3 + 50 / 47))
    assert result["dice"] == 6 / 14
    assert result["ncr_error"] == pytest.approx(1 - (6 / 52) / (8 / 50))
    assert np.bincount(agreement_map(ours, theirs).ravel()).tolist() == [89, 3, 5, 3]


@pytest.mark.parametrize(
    ("observer", "row"), [("AV", (0.827, 0.773, 0.12)), ("MH", (0.763, 0.724, 0.21))]
)
def test_the_observers_score_as_published(data, observer, row):
    test = data / "rcm" / "test"
    theirs, gold = (read_labels(test / name).data for name in (f"observer_{observer}", "labels"))
    pooled = evaluate(theirs, gold, read_stack(test / "images")).iloc[-1]
    assert (round(pooled.f1, 3), round(pooled.dice, 3), round(pooled.ncr_error, 2)) == row


def test_a_mask_counts_by_its_parts_and_planes_never_outlined_are_not_pooled():
    ours = np.zeros((2, 9, 9), int)
    ours[:, :3, :3], ours[:, 5:, 5:] = 4, 9
    mask = (ours > 0) * np.uint8(255)
    mask[1] = 0
    table = evaluate(ours, mask)
    assert table["f1"].tolist() == [1, 0, 1]
    assert "ncr" not in table
    with pytest.raises(NucsegError, match="shape"):
        evaluate(ours, mask[0])


def test_a_field_that_is_all_nuclei_has_no_ncr():
    assert np.isnan(nuclear_to_cytoplasmic_ratio(0.1 + 0.2, 0.3))
