import io
import zipfile

import pytest
import torch

from kozyri import KozyriError
from kozyri.nn.maskable import read_state_dict


def saved(tensors):
    stream = io.BytesIO()
    torch.save(tensors, stream)
    return stream.getvalue()


def rewritten(data, ending, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(ending) else old.read(name))
    return stream.getvalue()


def test_tensors_saved_from_a_gpu_load_on_the_cpu():
    def move(index):
        assert b"\3\0\0\0cpu" in index
        return index.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:0")

    data = rewritten(saved({"weight": torch.ones(2)}), "data.pkl", move)
    assert read_state_dict(data)["weight"].tolist() == [1, 1]


def test_small_file_that_stands_for_a_huge_tensor_is_refused():
    with pytest.raises(KozyriError, match="unpacks to more than"):
        read_state_dict(saved({"weight": torch.ones(1).expand(10**6, 10**6)}))


def test_archive_that_unpacks_to_too_much_is_refused_before_torch_reads_it(monkeypatch):
    data = saved({"weight": torch.ones(1000)})
    monkeypatch.setattr("kozyri.nn.maskable._MAX_BYTES", 1000)
    monkeypatch.setattr(torch, "load", None)
    with pytest.raises(KozyriError, match="unpacks to more than"):
        read_state_dict(data)
