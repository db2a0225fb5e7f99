"""Networks that read a token for each card, and the latest moves."""

import random
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from helpers import ROOT, SMALLEST, positions, redealt, weights_of

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.nn.building import architecture_of
from kozyri.nn.network import Network
from kozyri.support.imports import import_object
from kozyri.train.config.resolve import load_config
from kozyri.train.trainer import Trainer

SOURCE = """
import torch
from torch import nn

class Reader(nn.Module):
    reads, history_size, weighs_traits = ("cards", "history"), 5, True

    def __init__(self, inputs, players, card_features):
        super().__init__()
        self.card, self.moves = nn.Linear(card_features, 1), nn.Linear(3 * self.history_size, 1)
        self.rest, self.sizes = nn.Linear(inputs, 17 + players), [17, players]

    def forward(self, x, *, history, cards):
        past = self.moves(history.flatten(1) / 36)
        more, values = (self.rest(x) + past).split(self.sizes, dim=1)
        return torch.cat([self.card(cards)[:, :, 0] * past, more], dim=1), values

class Remembering(Reader):
    memory_size = 1

    def forward(self, x, memory, cards, history):
        logits, values = super().forward(x + memory, cards=cards, history=history)
        return logits, values, values[:, :1].tanh()

class Cards(nn.Module):
    reads, history_size = "cards", "not read"

    def __init__(self, inputs, players, size, width=2):
        super().__init__()
        self.card, self.rest = nn.Linear(size, 1), nn.Linear(inputs, 1 + players)

    def forward(self, x, cards):
        rest = self.rest(x)
        return torch.cat([self.card(cards)[:, :, 0], rest[:, :1]], dim=1), rest[:, 1:]

class Chosen(nn.Module):
    def __init__(self, inputs, players, reads=(), card_features=1):
        super().__init__()
        self.reads, self.card_features = reads, card_features

class Averaging(Reader):
    def forward(self, x, cards, history):
        made = (history >= 0).sum(dim=(1, 2))
        return super().forward(x / made[:, None], cards=cards, history=history)

class Mixing(Reader):
    def forward(self, x, cards, history):
        return super().forward(x, cards=cards, history=history.cumsum(dim=0))
"""


@pytest.fixture(autouse=True)
def source():
    Path("readers.py").write_text(SOURCE)


def config(network="Reader", **more):
    options = {"network": f"readers.py:{network}", "games": 4, "steps": 4, **more}
    return {**SMALLEST, "ppo": options, "rules": {"max_moves": 30}}


def network_of(name, encoding="cards", players=2, **args):
    return Network(architecture_of(f"readers.py:{name}", args, encoding), players)


def watch(network):
    """A list that gets the `cards` and `history` of each call of the module."""
    shown = []
    network.module.register_forward_pre_hook(
        lambda _, x, read: shown.append(read), with_kwargs=True
    )
    return shown


def encoded(game, encoding):
    rules = game.rules
    seen = game.observe().values()
    return kozyri.encode(*seen, rules.game, rules.players, encoding=encoding, **rules.house)


def plain_history(moves, game, encoding, size):
    """The history, from each move's seat, name and the phase that it was made in."""
    view, rows = encoded(game, encoding), [[-1, -1, -1]] * size
    for seat, move, phase in moves:
        place = view.seats[0].tolist().index((seat - game.mover) % game.rules.players)
        slot = view.actions[0].tolist().index(kozyri.ACTION_NAMES.index(move))
        kind = 3 if move == "take" else ["lead", "respond", "load"].index(phase)
        rows.append([place, slot, kind])
    return rows[-size:]


@pytest.mark.parametrize("encoding", ["cards", "matchups", "general", "rotated", "raw"])
@pytest.mark.parametrize(("name", "players"), [("kryt", 3), ("svoi", 4)])
def test_columns_of_a_token(encoding, name, players):
    """Checkpoints depend on these. The tokens are compared with the named cards of a position."""
    knows_rules, rules = (
        encoding not in ("rotated", "raw"),
        {"old_pile": "removed", "max_moves": 90},
    )
    for game in positions(name, players, 1, **rules):
        if game.over or len(game.history) % 5:
            continue
        view, seen = encoded(game, encoding), game.position(game.mover)
        hands = [set(seen.hands[(game.mover + seat) % players]) for seat in view.seats[0, :players]]
        hidden = [at for at in range(players) if game.hands[at] != seen.hands[at]]
        if knows_rules and len(hidden) == 1 and len(game.stock) <= 1:  # They can be worked out.
            hands = [set(game.hands[(game.mover + s) % players]) for s in view.seats[0, :players]]
        hands += [set()] * (4 - players if encoding == "general" else 0)
        taken, after = set(), game.copy()
        if knows_rules and game.phase == "respond":
            after.play("take")
            taken = set(after.hands[game.mover]) & set(game.pile)
        turned = {seen.turned} if game.stock else set()
        unseen = set(game.stock).union(*game.hands).difference(turned, *hands)
        gone = set(kozyri.ACTION_NAMES).difference(game.stock, game.pile, *game.hands)
        exposed = set(game.position((game.mover + 1) % players).hands[game.mover])
        for slot, token in enumerate(view.cards[0]):
            card = kozyri.ACTION_NAMES[view.actions[0, slot]]
            depth = game.pile[::-1].index(card) if card in game.pile else np.inf
            expected = ["6789TJQKA".index(card[0]) / 8, *np.eye(4)[slot // 9]]
            expected += [card[1] == seen.trumps[game.mover], card in turned, card in unseen]
            expected += [card in gone, 2 / (depth + 2) if knows_rules else 1 / (depth + 1)]
            expected += [depth == 0, card in taken, card in exposed, *(card in h for h in hands)]
            expected += [*view.traits[0, slot] / 32]
            assert np.abs(token - expected).max() < 1e-6, (card, token, expected)
    assert view.cards.dtype == np.float32
    assert len(view) == 5


def test_training_shows_what_play_does_at_tables_of_several_sizes():
    settings = config(encoding="general", games=6)
    del settings["rules"]
    settings["tables"] = [{"players": n, "rules": {"ranks": 3, "hand_size": 2}} for n in (2, 5)]
    trainer = Trainer(load_config(settings, {"pool.opponents": {"self": 1, "past": 1}}))
    trainer.deal()
    network, practice, kinds, outs = trainer.policy(), trainer.practice, set(), 0
    shown = watch(network)
    for _ in range(25):
        states, log = practice.states.copy(), practice.log.copy()
        shown.clear()
        batch = trainer.games.play(network, 1)
        trained = shown[0]
        assert torch.equal(trained["history"], batch.history)
        for row in range(6):
            game = kozyri.Game._at(practice.tables[row], states[row : row + 1].copy())
            game._log += log[row, : states["moves"][row]].tobytes()
            NetworkAgent(network, game.rules).assess(game.turn())
            for name in ("cards", "history"):
                assert torch.equal(shown[-1][name][0], trained[name][row])
            assert np.array_equal(encoded(game, "general").cards[0], trained["cards"][row])
            outs += not all(game.hands)
        kinds |= set(batch.history[:, :, 2].flatten().tolist())
    assert outs
    assert kinds == {-1, 0, 1, 2, 3}


@pytest.mark.parametrize(("encoding", "players"), [("cards", 4), ("general", 5)])
def test_history_in_play_is_the_latest_moves_and_shows_no_hidden_card(encoding, players):
    network, moves, rng = network_of("Reader", encoding, players), [], random.Random(0)
    shown, outs = watch(network), 0
    for game in positions("kryt", players, 2, ranks=4, hand_size=2, max_moves=60):
        moves[-1:] = [(moves[-1][0], game.history[-1], moves[-1][2])] if moves else []
        if not game.over:
            agent = NetworkAgent(network, game.rules)
            for twin in (game, redealt(game, game.mover, rng)):
                agent.assess(twin.turn())
            assert shown[-2]["history"][0].tolist() == plain_history(moves, game, encoding, 5)
            assert all(torch.equal(shown[-1][name], shown[-2][name]) for name in shown[-1])
            moves.append((game.mover, None, game.phase))
            outs += not all(game.hands)
    assert outs
    assert shown[0]["history"].dtype == torch.int64


def test_dataset_has_the_history_that_a_network_reads(monkeypatch, cli):
    monkeypatch.setattr("kozyri.arena.dataset._ROWS", 16)  # so that games span row groups
    options = "--players", 3, "--rule", "max_moves=20", "--games", 2, "--out", "g.parquet"
    cli("collect", "greedy", *options, "--history", 4, status=2)
    cli("collect", "greedy", *options, "--history", 4, "--encoding", "general")
    for _, rows in pandas.read_parquet("g.parquet").groupby("game"):
        moves = []
        for row in rows.itertuples():
            slots = row.actions.tolist()
            expected = [[(s - row.seat) % 3, slots.index(a), kind] for s, a, kind in moves]
            assert row.history.reshape(4, 3).tolist() == ([[-1] * 3] * 4 + expected)[-4:]
            phase = kozyri.decode(row.observation)["phase"].argmax()
            moves.append((row.seat, row.action, 3 if row.action == 36 else phase))


def test_recurrent_reader_learns_from_what_it_played_by():
    trainer = Trainer(load_config(config("Remembering", steps=8)))
    trainer.deal()
    batch = trainer.games.play(trainer.policy(), 8)
    for part in trainer.learner.minibatches(batch):
        again = trainer.policy()(part).log_probabilities
        assert torch.allclose(again, part.log_probabilities, atol=1e-5)


def test_run_resumes_exactly_and_its_checkpoint_is_an_agent():
    pool = {"opponents": {"self": 1, "past": 1}, "snapshot_every": 30}
    settings = {
        **config(),
        "total_moves": 90,
        "pool": pool,
        "evaluation": {"deals": 1, "points": 3},
    }
    parts = kozyri.fit(settings, "parts", callback=lambda row: row["moves"] < 30)
    assert parts.moves < 90
    whole = kozyri.fit(settings, "whole")
    assert np.array_equal(weights_of(kozyri.fit("parts", resume=True)), weights_of(whole))
    assert kozyri.rank([whole, "greedy"], deals=2, trust_code=True).to_dict()


def test_dmc_keeps_the_history():
    settings = config()
    assert kozyri.fit(SMALLEST, algorithm="dmc", dmc=settings["ppo"]).moves


def test_compiled_reader_gives_the_same_logits():
    trainer = Trainer(load_config(config()))
    trainer.deal()
    network, batch = trainer.policy(), trainer.games.observe()
    compiled = torch.compile(network, backend="eager")
    assert torch.allclose(compiled(batch).logits, network(batch).logits, atol=1e-5)


def saved(name, **options):
    module = network_of(name, **options).module
    return module, kozyri.save_network(module, f"{name}.safetensors", "kryt", **options)


def test_saved_reader_of_cards_plays_from_observations_and_in_search():
    module, file = saved("Cards", encoding="rotated")
    game, agent = kozyri.Game("kryt", seed=0), kozyri.load_agent(file, trust_code=True)
    view = encoded(game, "rotated")
    logits, _ = module(torch.from_numpy(view.inputs), torch.from_numpy(view.cards))
    chances = agent.assess(game.observe())[0][view.actions[view.legal]]
    assert chances == pytest.approx(logits[view.legal].softmax(dim=0).tolist(), abs=1e-6)
    game.play(kozyri.load_agent(f"search:4:{file}", trust_code=True).act(game.observe()))


def test_reader_of_moves_is_refused_where_there_are_none():
    game, (_, file) = kozyri.Game("kryt", seed=0), saved("Reader")
    agent = kozyri.load_agent(file, trust_code=True)
    game.play(agent.move(game.turn()))
    with pytest.raises(kozyri.KozyriError, match="reads the history of moves, and a bare"):
        agent.act(game.observe())
    with pytest.raises(kozyri.KozyriError, match="lacks its earlier ones"):
        agent.assess(kozyri.sample_game(game.observe(), "kryt").turn())
    with pytest.raises(kozyri.KozyriError, match=r"search cannot use .* reads the history"):
        kozyri.load_agent(f"search:4:{file}", trust_code=True)
    with pytest.raises(kozyri.KozyriError, match="this batch has no history"):
        agent.network(encoded(game, "cards"))


def test_what_a_module_reads_is_found_once_it_is_built():
    network = network_of("Chosen", reads=["history"])
    assert (network.history_size, network.module.card_features) == (32, 13 + 2 + 16)
    assert "card_features" not in network.architecture.args
    assert network_of("Chosen", reads=4).reads == ()
    with pytest.raises(kozyri.KozyriError, match=r"unknown reads of network .* 'card'"):
        network_of("Chosen", reads=["card"])


@pytest.mark.parametrize(("name", "cause"), [("Averaging", "history is -1"), ("Mixing", "mixes")])
def test_misuse_of_the_history_is_refused_before_the_run(name, cause):
    with pytest.raises(kozyri.KozyriError, match=cause):
        Trainer(load_config(config(name)))


def test_edit_to_the_use_of_the_history_is_noticed(monkeypatch):
    _, file = saved("Reader")
    kind = import_object("readers.py:Reader", "network")
    forward = kind.forward
    monkeypatch.setattr(
        kind,
        "forward",
        lambda s, x, cards, history: forward(s, x, cards=cards, history=history.flip(1)),
    )
    with pytest.raises(kozyri.KozyriError, match="no longer gives the outputs"):
        kozyri.load_agent(file, trust_code=True)


def test_network_that_reads_no_moves_has_none_kept():
    trainer = Trainer(load_config(config("Cards")))
    trainer.deal()
    assert not hasattr(trainer.games.play(trainer.policy(), 2), "history")
    assert not trainer.practice.log.size


def test_logits_are_the_scores_before_the_mask():
    trainer = Trainer(load_config(config()))
    trainer.deal()
    batch = trainer.games.observe()
    outputs = logs, _, _, _ = trainer.policy()(batch)
    assert isinstance(batch, kozyri.Batch)
    assert isinstance(changed := outputs._replace(values=None), kozyri.Outputs)
    with torch.no_grad():
        assert torch.equal(outputs.logits, changed.logits)
    assert outputs.logits.requires_grad
    assert outputs.logits.abs().max() < 100
    expected = outputs.logits.masked_fill(~batch.legal, -1e9).log_softmax(dim=1)
    assert torch.allclose(logs, expected, atol=1e-5)
    with pytest.raises(kozyri.KozyriError, match="have no logits"):
        trainer.games.play(trainer.policy(), 1, lambda _, outputs: outputs.logits)


def test_transformer_example_meets_the_built_in_network():
    contest = import_object(f"{ROOT / 'docs/examples/transformer.py'}:contest", "example")
    result = contest(seconds=0.01, seeds=1, deals=1, batches={"games": 4, "steps": 4})
    names = {group.name for group in result.groups}
    assert names == {"transformer", "mlp, equal moves", "mlp, equal seconds"}
