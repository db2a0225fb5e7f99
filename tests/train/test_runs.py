import errno
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALLEST, TINY, weights_of
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import writer

import kozyri
from kozyri.train import folder
from kozyri.train.trainer import Trainer

POOL = {"opponents": {"self": 1, "past": 1, "random": 1}, "snapshot_every": 700}


def contents(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def curves(run):
    events = EventAccumulator(str(Path(run, "tensorboard"))).Reload()
    return {tag: [point.step for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def fail_after(monkeypatch, moves, action):
    real = Trainer.train_batch

    def train_batch(trainer, progress):
        if trainer.moves >= moves:
            action(trainer)
        return real(trainer, progress)

    monkeypatch.setattr(Trainer, "train_batch", train_batch)


def test_run_folder_has_config_logs_and_checkpoints():
    tiny_run = kozyri.fit(TINY)
    assert tiny_run.config.ppo.hidden == (16,)
    assert kozyri.__version__ in (tiny_run.path / "run.json").read_text()
    assert len(tiny_run.checkpoints) == 4
    assert set(curves(tiny_run)) == set(tiny_run.metrics().columns) - {"time"}
    assert set(curves(tiny_run)) >= {
        *("evaluation/loss_rate_vs_greedy", "games/draw_rate", "games/unfinished_rate"),
        *("games/length", "ppo/approx_kl", "ppo/clip_fraction", "ppo/entropy"),
        "ppo/explained_variance",
    }


def test_existing_folder_is_never_overwritten():
    kozyri.fit(TINY, "run")
    Path("notes").mkdir()
    Path("notes/mine.txt").write_text("keep")
    before = contents(".")
    for out, resume in (
        ("run", False),
        ("notes", False),
        ("notes", True),
        ("notes/mine.txt", False),
    ):
        with pytest.raises(kozyri.KozyriError, match=r"already exists|not a folder"):
            kozyri.fit(TINY, out, resume=resume)
    with pytest.raises(kozyri.KozyriError, match=r"ppo\.games was 32 and is now 8"):
        kozyri.fit(TINY, "run", resume=True, ppo={"games": 8})
    assert contents(".") == before


def test_mistake_found_at_the_start_leaves_no_folder():
    for mistake in (
        {"pool": {"opponents": {"gredy": 1}}},
        {"start_from": "absent"},
        {"device": "cuda:99"},
    ):
        with pytest.raises(kozyri.KozyriError):
            kozyri.fit(TINY, "run", **mistake)
        assert not Path("run").exists()


def test_default_folder_is_taken_once_and_given_back_after_a_mistake():
    with pytest.raises(kozyri.KozyriError):
        kozyri.fit(TINY, start_from="absent")
    assert not Path("runs").exists()
    with folder.new_folder("kryt") as chosen:  # as by a run that has yet to write anything
        assert (chosen.name, kozyri.fit(TINY, total_moves=1).path.name) == ("kryt", "kryt-2")


def test_folder_with_only_a_desktops_files_is_used():
    Path("run").mkdir()
    Path("run/.DS_Store").write_text("view")
    assert kozyri.fit(TINY, "run", total_moves=1).moves
    assert Path("run/.DS_Store").read_text() == "view"


def test_line_of_the_metrics_that_is_no_row_is_skipped():
    run = kozyri.fit(TINY, "run", total_moves=1)
    before, file = run.metrics(), Path("run/metrics.jsonl")
    odd = '12\n[1]\nnull\n{}\n{"moves": "a", "time": 0}\n{"moves": NaN, "time": 0}\n{"moves": 1}\n'
    file.write_text(odd + file.read_text())
    assert run.metrics().equals(before)
    assert len(kozyri.fit(run, resume=True, total_moves=run.moves + 1).metrics()) == 2


def test_signal_during_the_last_save_is_passed_on(monkeypatch):
    save = folder.save_checkpoint

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        save(*arguments)

    monkeypatch.setattr(folder, "save_checkpoint", interrupted)
    with pytest.raises(KeyboardInterrupt, match="saved in run"):
        kozyri.fit(TINY, "run", total_moves=1)
    assert kozyri.Run("run").moves


def test_run_with_a_bundled_configs_name_is_resumed_as_a_path():
    run = kozyri.fit(TINY, "quick", total_moves=1)
    with pytest.raises(kozyri.KozyriError, match="needs the run folder"):
        kozyri.fit("quick", resume=True)
    assert kozyri.fit("./quick", resume=True) == run


def test_folder_in_use_is_refused():
    with folder.claim(Path("run"), resume=False):  # noqa: SIM117
        with pytest.raises(kozyri.KozyriError, match="another process"):
            kozyri.fit(TINY, "run", resume=True)


@pytest.mark.parametrize("algorithm", ["ppo", "sb3"])
def test_resumed_run_equals_an_uninterrupted_one(algorithm, monkeypatch):
    config = {**TINY, "algorithm": algorithm, "pool": POOL, "checkpoint_every": 1500}
    whole = kozyri.fit(config, "whole")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        fail_after(patch, 2600, lambda _: 1 / 0)
        kozyri.fit(config, "broken")
    resumed = kozyri.fit("broken", resume=True)
    assert np.array_equal(weights_of(resumed), weights_of(whole))
    assert curves(resumed)["ppo/entropy"] == curves(whole)["ppo/entropy"]
    assert not np.array_equal(weights_of(kozyri.fit(config, seed=1)), weights_of(whole))


@pytest.mark.parametrize("algorithm", ["ppo", "sb3"])
def test_run_can_be_extended_and_started_from(algorithm):
    first = weights_of(kozyri.fit(TINY, "run", algorithm=algorithm))
    frozen = {"algorithm": algorithm, algorithm: {"learning_rate": 0}, "seed": 1}
    assert np.array_equal(weights_of(kozyri.fit(TINY, start_from="run", **frozen)), first)
    with pytest.raises(kozyri.KozyriError, match=r"start_from.*hidden=\[16\]"):
        kozyri.fit(TINY, start_from="run", **{"algorithm": algorithm, algorithm: {"hidden": [8]}})
    longer = kozyri.fit("run", resume=True, total_moves=6000)
    assert longer.metrics().index[-1] >= longer.config.total_moves == 6000


def test_lost_checkpoint_is_made_again_and_a_lost_state_is_never_trained_over():
    run = kozyri.fit(TINY, "run", keep_checkpoints=2)
    weights = weights_of(run)
    run.checkpoints[-1].unlink()
    assert np.array_equal(weights_of(kozyri.fit(run, resume=True)), weights)
    Path("run/resume.state").unlink()
    with pytest.raises(kozyri.KozyriError, match="start_from=run"):
        kozyri.fit(run, resume=True)


def test_pruning_keeps_the_newest_and_spreads_the_rest():
    kept = []
    for moves in range(1, 101):
        kept.append(moves)
        kept = [number for number in kept if number not in folder.surplus(kept, 6)]
    assert (len(kept), kept[-1]) == (6, 100)
    assert np.diff([0, *kept]).max() < 35
    assert len(kozyri.fit(TINY, keep_checkpoints=2).checkpoints) == 2


def fill_disk(monkeypatch, _):
    def fsync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


def poison(_, trainer):
    trainer.learner.network.module.head.bias.data[-1] = np.inf


@pytest.mark.parametrize(
    ("mishap", "message"), [(fill_disk, "No space left"), (poison, "not finite")]
)
def test_mishap_stops_the_run_and_leaves_the_last_good_checkpoint(mishap, message, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(kozyri.KozyriError, match=message):
        fail_after(patch, 2000, lambda trainer: mishap(patch, trainer))
        kozyri.fit(TINY, "run")
    assert len(kozyri.Run("run").checkpoints) >= 2
    assert np.isfinite(weights_of("run")).all()
    assert not list(Path("run").rglob("*.partial"))
    assert np.array_equal(weights_of(kozyri.fit("run", resume=True)), weights_of(kozyri.fit(TINY)))


def test_tensorboard_that_is_running_follows_a_resume(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        fail_after(patch, 2600, lambda _: 1 / 0)
        kozyri.fit(TINY, "run", checkpoint_every=1500)
    running, before = (
        plugin_event_accumulator.EventAccumulator("run/tensorboard", None, {"scalars": 0}),
        contents("run/tensorboard"),
    )
    running.Reload()
    run = kozyri.fit("run", resume=True)
    assert before.items() <= contents("run/tensorboard").items()
    assert [point.step for point in running.Reload().Tensors("ppo/entropy")] == [
        *run.metrics().index
    ]


def test_tracker_that_listens_to_torchs_writer_gets_every_point_under_a_name_that_it_takes(
    monkeypatch,
):
    heard = []

    class Listener(writer.EventFileWriter):  # W&B puts a subclass of its own here.
        def add_event(self, event):
            heard.extend((value.tag, event.step) for value in event.summary.value)
            super().add_event(event)

    monkeypatch.setattr(writer, "EventFileWriter", Listener)
    rows, tables = [], [{"rules": {"take": [2, 4, "all"]}}, {}]
    kozyri.fit(SMALLEST, game="svoi", players=None, tables=tables, callback=rows.append)
    assert heard == [(name, row["moves"]) for row in rows for name in row if "/" in name]
    assert sum(name.startswith("loss_rate_vs_greedy/") for name in rows[-1]) == 2
    assert all(re.fullmatch(r"[\w./ -]*\w", name) for name in rows[-1])  # That is MLflow's rule.


def test_events_that_cannot_be_written_stop_the_run_and_do_not_hang_it(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("threading.excepthook", lambda _: None)  # The writer's thread dies.
    fail_after(monkeypatch, 1500, lambda _: monkeypatch.setattr(RecordWriter, "write", full))
    with pytest.raises(kozyri.KozyriError, match=r"(?s)No space left.*last good state"):
        kozyri.fit(TINY, "run")
