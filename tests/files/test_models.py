import dataclasses
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_nucseg import NucsegError, load_model, save_model, segment_nuclei
from napari_nucseg.files.models import model_from_bytes, model_to_bytes
from napari_nucseg.hippocampus import model as hippocampus
from napari_nucseg.models.model import model_checksum
from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.nuclei.simulate import image_model

PAPER = model_to_bytes(shipped_model("paper"))


@pytest.mark.parametrize("method", ["general", "reflectance", "paper"])
def test_a_saved_model_gives_the_same_labels(method, tmp_path):
    save_model(shipped_model(method), tmp_path / "my model")
    model, image = load_model(tmp_path / "my model"), image_model(size=128, count=12)[0]
    assert model_to_bytes(model) == model_to_bytes(shipped_model(method))
    chosen = {"method": model.method, "reflectance": method != "general"}
    labels = segment_nuclei(image, model=model, **chosen)
    assert labels.any() and np.array_equal(labels, segment_nuclei(image, **chosen))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 3}, "format version 3"),
        ({"features": ["area", "colour"]}, "other features"),
        ({"hidden_bias": np.zeros(3)}, "weights are damaged"),
        ({"output_bias": [np.nan]}, "weights are damaged"),
        ({"network": np.zeros(9, np.uint8)}, "network is damaged"),
        ({"low": np.array([{}], object)}, "damaged"),
        ({"kind": "hippocampus"}, "a nuclei model is needed"),
    ],
)
def test_a_foreign_model_is_refused(changes, cause):
    buffer = io.BytesIO()
    np.savez(buffer, **{**np.load(io.BytesIO(model_to_bytes(shipped_model("general")))), **changes})
    with pytest.raises(NucsegError, match=cause):
        model_from_bytes(buffer.getvalue(), "nuclei")


def test_the_hippocampus_network_is_in_the_model_and_its_checksum():
    shipped = hippocampus.shipped_model()
    # The same graph, with a description added.
    networks = dataclasses.replace(
        shipped.networks, finder=shipped.networks.finder + b"\x32\x04mine"
    )
    other = dataclasses.replace(shipped, networks=networks)
    assert model_checksum(other) != model_checksum(shipped)
    assert model_from_bytes(model_to_bytes(other)).networks == networks
    swapped = dataclasses.replace(networks, finder=networks.outliner)
    with pytest.raises(NucsegError, match="network is damaged"):
        model_from_bytes(model_to_bytes(dataclasses.replace(shipped, networks=swapped)))


@given(st.integers(0, len(PAPER) - 1))
def test_a_truncated_file_is_refused(length):
    with pytest.raises(NucsegError, match="damaged"):
        model_from_bytes(PAPER[:length])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NucsegError, match=r"gone\.npz"):
        load_model(tmp_path / "gone.npz")
