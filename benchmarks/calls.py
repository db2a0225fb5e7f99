"""How much faster a slow agent is ranked with 16 calls at once. It takes about half a minute.

python benchmarks/calls.py [--serial]

One call at a time cannot take less than the calls times their delay, and that bound stands in for
it. `--serial` measures it instead, which takes some minutes more.
"""

import asyncio
import sys
import tempfile
import time

import kozyri

DELAY, AT_ONCE, DEALS, TARGET = 0.05, 16, 50, 12


class Waits:
    identity, concurrency = "waits", AT_ONCE

    def __init__(self) -> None:
        self.greedy = kozyri.load_agent("greedy")

    def move(self, turn: kozyri.Turn) -> int:
        time.sleep(DELAY)
        return self.greedy.move(turn)


class Awaits(Waits):
    async def move(self, turn: kozyri.Turn) -> int:
        await asyncio.sleep(DELAY)
        return self.greedy.move(turn)


def timed(agent: type, **options: object) -> tuple[float, int]:
    start = time.perf_counter()
    report = kozyri.rank({"slow": agent}, vs="counter", **{"deals": DEALS, **options})
    return time.perf_counter() - start, report.usage["slow"].calls


def main() -> None:
    timed(Waits, deals=1, max_moves=6)  # to compile
    serial = timed(Waits, concurrency=1)[0] if "--serial" in sys.argv else None
    with tempfile.TemporaryDirectory() as folder:
        for name, agent, options in (
            ("threads", Waits, {}),
            ("async, with a journal", Awaits, {"journal": f"{folder}/journal"}),
        ):
            seconds, calls = timed(agent, **options)
            gain = (serial or calls * DELAY) / seconds
            verdict = "met" if gain >= TARGET else "MISSED"
            print(
                f"{name}: {calls:,} calls in {seconds:.1f} s, {gain:.1f} times as fast as one at "
                f"a time; target {TARGET}: {verdict}"
            )


if __name__ == "__main__":
    main()
