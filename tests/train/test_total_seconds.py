"""Runs that stop by the clock. Here each batch takes a set time, and nothing else takes any."""

from types import SimpleNamespace

import pytest
from helpers import SMALLEST

import kozyri
from kozyri.train.trainer import Trainer

TIMED = {**SMALLEST, "total_seconds": 2.5}


@pytest.fixture
def clock(monkeypatch):
    """A trainer's first batch takes a minute more. `progress` has that of each later one."""
    clock, real = SimpleNamespace(now=1000.0, batch=0.25, progress=[]), Trainer.train_batch

    def train_batch(trainer, progress):
        if hasattr(trainer, "is_warm"):
            clock.progress.append(progress)
        clock.now += clock.batch + (0 if hasattr(trainer, "is_warm") else 60)
        trainer.is_warm = True
        return real(trainer, progress)

    monkeypatch.setattr(Trainer, "train_batch", train_batch)
    monkeypatch.setattr("kozyri.train.fit.working_seconds", lambda: clock.now)
    return clock


def test_schedules_and_evaluations_follow_the_clock(clock):
    run = kozyri.fit(TIMED, "run", evaluation={"points": 2})
    assert clock.progress == pytest.approx([step / 10 for step in range(10)])
    assert run.moves > 5 * SMALLEST["total_moves"]
    measured = run.metrics().dropna(subset="evaluation/loss_rate_vs_greedy")
    assert measured["process/seconds"].tolist() == [1.25, 2.5]
    assert run.seconds == 2.5


def test_a_run_trains_at_least_one_batch(clock):
    assert kozyri.fit(TIMED, "run", total_seconds="1e-6", total_moves=10**9).moves
    assert clock.progress == [0]


def test_an_evaluation_that_uses_the_time_up_is_the_last(clock, monkeypatch):
    def evaluate(trainer):
        clock.now += 5
        return {"evaluation/loss_rate_vs_greedy": 0.5}

    monkeypatch.setattr("kozyri.train.fit.evaluate", evaluate)
    assert kozyri.fit(TIMED, "run", evaluation={"points": 2}).seconds == 6.25
    assert len(clock.progress) == 5


def test_a_resume_goes_on_with_what_is_left(clock):
    kozyri.fit(TIMED, "run", callback=lambda row: row["process/seconds"] < 1)
    with pytest.raises(kozyri.KozyriError, match="no run is finished"):
        kozyri.compare("run")
    clock.now += 3600
    moves = kozyri.fit("run", resume=True).moves
    assert clock.progress == pytest.approx([step / 10 for step in range(10)])
    assert kozyri.fit("run", resume=True).moves == moves
    assert len(clock.progress) == 10
    with pytest.raises(kozyri.KozyriError, match="raise total_seconds"):
        kozyri.fit("run", resume=True, total_moves=10**6)
    assert kozyri.fit("run", resume=True, total_seconds=3).seconds == 3
    assert clock.progress[10:] == pytest.approx([2.5 / 3, 2.75 / 3])


def test_seeds_of_a_timed_setting_are_pooled_although_their_moves_differ(clock):
    timed = {**TIMED, "total_seconds": 0.5, "total_moves": 10**9}
    assert kozyri.sweep(timed, "runs", seeds=1).trained == 1
    clock.batch = 0.5
    sweep = kozyri.sweep(timed, "runs", seeds=2, total_moves=1)
    assert (sweep.trained, len({run.moves for run in sweep.runs})) == (1, 2)
    for seed, change in enumerate([{"total_seconds": 0.4}, {"evaluation": {"deals": 2}}], 2):
        kozyri.fit(timed, f"runs/base/seed-{seed}", seed=seed, **change)
    groups = kozyri.compare("runs", deals=2).to_dict()["groups"]
    assert sorted(len(group["runs"]) for group in groups) == [1, 1, 2]


@pytest.mark.parametrize("seconds", ["0", "-1", ".nan", ".inf", "true", "soon"])
def test_a_time_that_is_none_is_refused(seconds, cli):
    assert "total_seconds" in cli("train", "quick", f"total_seconds={seconds}", status=2).err
