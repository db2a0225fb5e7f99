"""The processes that train together under `torchrun`. Alone, each operation does nothing."""

import atexit
import contextlib
import datetime
import importlib
import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from ..support.arguments import as_count
from ..support.errors import KozyriError

_PATIENCE = datetime.timedelta(minutes=10)  # for a rank that neither answers nor dies
_LONGEST_WAIT = datetime.timedelta(days=7)  # for a leader that is known to have long work


class Distributed:
    """This process's rank among the others. Only tensors cross between them, through Gloo."""

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size

    @property
    def leads(self) -> bool:
        """Whether this is rank 0, which alone reads and writes the run folder."""
        return self.rank == 0

    def total(self, *numbers: int) -> list[int]:
        """The sum of each number over the ranks."""
        sums = torch.tensor(numbers)
        if self.size > 1:
            with _contact():
                dist.all_reduce(sums)
        return sums.tolist()

    def average_common(self, tensors: Mapping[str, Tensor]) -> None:
        """Average the tensors that every rank has, under one name and in one shape.

        One rank may make a module or use an optimiser before another. Only those tensors wait.
        """
        keys = {
            f"{name} {tensor.dtype} {[*tensor.shape]}": tensor for name, tensor in tensors.items()
        }
        common, text = sorted(keys), json.dumps(sorted(keys)).encode()
        number = zlib.crc32(text) >> 12  # Its square must not overflow.
        total, squares = self.total(number, number**2)
        if total**2 != self.size * squares:  # The numbers have a variance, so they differ.
            each = (json.loads(self.share(text, rank)) for rank in range(self.size))
            common = sorted(set(keys).intersection(*each))
        self.average([keys[key] for key in common])

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""
        if self.size > 1 and tensors:
            place = tensors[0].device if tensors[0].is_cuda else "cpu"  # Gloo knows no other.
            flat = torch.cat([tensor.flatten().to(place) for tensor in tensors])
            with _contact():
                self._add_up(flat)
            parts = flat.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def _add_up(self, values: Tensor) -> None:
        """Sum in place. With two ranks the leader adds, which is quicker than Gloo's ring."""
        if self.size > 2 or values.device.type != "cpu":
            dist.all_reduce(values)
        elif self.leads:
            theirs = torch.empty_like(values)
            dist.recv(theirs, 1)
            dist.send(values.add_(theirs), 1)
        else:
            dist.send(values, 0)
            dist.recv(values, 0)

    def share(self, data: bytes, sender: int = 0) -> bytes:
        """The sender's bytes, on every rank."""
        if self.size == 1:
            return data
        (length,) = self.total(len(data) if self.rank == sender else 0)
        buffer = np.frombuffer(data if self.rank == sender else bytes(length), np.uint8).copy()
        if length:
            with _contact():
                dist.broadcast(torch.from_numpy(buffer), sender)
        return buffer.tobytes()

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """If any rank fails in this block, the others raise its message as a `KozyriError`."""
        failed = [0] * self.size
        try:
            yield
        except (Exception, SystemExit) as error:
            failed[self.rank] = 1
            with contextlib.suppress(KozyriError):  # Its own error says more than a lost contact.
                message = str(error) if isinstance(error, KozyriError) else repr(error)
                self.share(message.encode(errors="replace"), self.total(*failed).index(1))
            raise
        if self.size > 1 and any(failed := self.total(*failed)):
            raise KozyriError(self.share(b"", failed.index(1)).decode())

    @contextlib.contextmanager
    def awaiting_leader(self) -> Iterator[None]:
        """A block that may take the leader hours. The others wait at its end, unless it dies."""
        try:
            yield
        finally:
            with _contact():
                if self.leads:
                    for rank in range(1, self.size):
                        dist.send(torch.zeros(1), rank)
                elif answer := dist.irecv(torch.zeros(1), 0):
                    answer.wait(_LONGEST_WAIT)


def join_ranks() -> Distributed:
    """Join the ranks that the environment describes, until the process ends."""
    if "RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        return Distributed()
    if not dist.is_initialized():
        if missing := [name for name in ("MASTER_ADDR", "MASTER_PORT") if not os.environ.get(name)]:
            raise KozyriError(
                f"RANK and WORLD_SIZE ask for several processes, but {' and '.join(missing)} must "
                "be set too; start them with torchrun, or unset RANK to train alone"
            )
        rank, size = os.environ["RANK"], os.environ["WORLD_SIZE"]
        as_count("RANK", rank, 0, as_count("WORLD_SIZE", size, 1, 2**16) - 1)
        # Optimisers import this. Its default arguments would keep a group that exists by then
        # alive past its destruction, and the group's threads can abort a process as it exits.
        importlib.import_module("torch.distributed.nn.functional")
        with _contact():
            dist.init_process_group("gloo", timeout=_PATIENCE)
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
    return Distributed(dist.get_rank(), dist.get_world_size())


@contextlib.contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        cause = str(error).splitlines()[0][-120:]
        raise KozyriError(f"lost contact with another rank ({cause})") from error
