import os
from functools import partial

import pandas as pd
import psutil
import pytest

from napari_nucseg import NucsegError
from napari_nucseg.cores import limited_to
from napari_nucseg.files import helper
from napari_nucseg.files.helper import helped, meanwhile
from napari_nucseg.files.tables import write_csv


def test_work_goes_to_another_process_and_comes_back_if_that_dies(tmp_path, monkeypatch):
    here, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda old, new: here.append(new) or replace(old, new))

    def write(name):
        with meanwhile(partial(write_csv, pd.DataFrame({"x": [1]}), tmp_path / name)):
            pass
        return (tmp_path / name).exists(), tmp_path / name in here

    with limited_to(2), helped():
        assert write("there.csv") == (True, False)
        with pytest.raises(NucsegError, match="Could not write"):
            write("there.csv/below a file.csv")
        psutil.Process(helper._helper.get().submit(os.getpid).result()).kill()
        assert write("after.csv") == write("later.csv") == (True, True)
