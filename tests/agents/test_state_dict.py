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


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_tensors_come_back_as_they_were_saved(dtype):
    grid = torch.randn(300, 300, generator=torch.Generator().manual_seed(0)).to(dtype)
    tensors = {"turned": grid.T, "part": grid[250:, 3::2], "one": grid[1, 2]}
    tensors |= {f"row {row}": grid[row].clone() for row in range(100)}  # over 256 references
    found = read_state_dict(saved(tensors))
    assert list(found) == list(tensors)
    torch.testing.assert_close(found, tensors, rtol=0, atol=0)


def test_tensors_saved_from_a_gpu_load_on_the_cpu():
    def move(index):
        assert b"\3\0\0\0cpu" in index
        return index.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:0")

    data = rewritten(saved({"weight": torch.ones(2)}), "data.pkl", move)
    assert read_state_dict(data)["weight"].tolist() == [1, 1]


def test_small_file_that_stands_for_a_huge_tensor_is_refused():
    with pytest.raises(KozyriError, match="unpacks to more than"):
        read_state_dict(saved({"weight": torch.ones(1).expand(10**6, 10**6)}))


def test_values_that_are_cut_short_or_in_another_byte_order_are_refused():
    data = saved({"weight": torch.ones(4)})
    with pytest.raises(RuntimeError, match=r"out of bounds|not resizable"):
        read_state_dict(rewritten(data, "data/0", lambda values: values[:8]))
    with pytest.raises(KozyriError, match="another byte order"):
        read_state_dict(rewritten(data, "byteorder", lambda _: b"big"))
