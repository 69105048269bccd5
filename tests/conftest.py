import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real images, which may not be redistributed."""
    folder = Path(os.environ.get("NUCSEG_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"needs the reference images in {folder}")
    return folder


@pytest.fixture(autouse=True)
def autosave_folder(tmp_path_factory, monkeypatch):
    """No test reads or leaves an autosave of the user's."""
    folder = tmp_path_factory.mktemp("autosave")
    monkeypatch.setenv("NUCSEG_AUTOSAVE", str(folder))
    return folder


@pytest.fixture(scope="session")
def tissue():
    """A small simulated stack at 0.75 µm a pixel. Read-only, so no code can change it unseen."""
    from napari_nucseg.nuclei.simulate import simulate_stack

    stack, _ = simulate_stack(planes=10, size=192, seed=3)
    stack.flags.writeable = False
    return stack
