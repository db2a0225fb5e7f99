import hashlib
import itertools
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, TINY, positions, redealt

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.agents.search.agent import SearchAgent
from kozyri.engine.rules import Rules
from kozyri.nn.architecture import Architecture
from kozyri.nn.network import Network

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")


def running(*table, seed=1, **rules):
    return itertools.takewhile(lambda game: not game.over, positions(*table, seed, **rules))


def untrained(rules, critic):
    torch.manual_seed(0)
    args = {"hidden": [70], "activation": "relu", "traits": critic}
    shape = Architecture("cards", args=args, critic=critic)
    network = Network(shape, rules.players)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    return NetworkAgent(network, rules)


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 4), ("svoi", 3)])
def test_search_knows_only_what_its_seat_knows(table):
    rng, changed = random.Random(0), 0
    one, other = (kozyri.load_agent("search:200", *table, seed=3) for _ in range(2))
    for game in itertools.islice(running(*table), 25):
        twin = redealt(game, game.mover, rng)
        assert one.analyse(game.turn()) == other.analyse(twin.turn())
        changed += game.hands != twin.hands
    assert changed > 10


def test_a_move_does_not_depend_on_the_batch():
    agent = kozyri.load_agent("search:300", "svoi", seed=0)
    seen = [game.observe() for game in itertools.islice(running("svoi", 4), 30)]
    batch = (np.array([each[key] for each in seen]) for key in ("observation", "action_mask"))
    assert agent.act_batch(*batch).tolist() == [agent.act(each) for each in seen]


def test_analysis_names_every_move_with_its_value_error_and_prior():
    turn = kozyri.Game("svoi", seed=0).turn()
    agent, prior = (
        kozyri.load_agent("search:1500:champion:1", "svoi", seed=0),
        kozyri.load_agent("champion:1", "svoi"),
    )
    analysis, priors = agent.analyse(turn), prior.assess(turn)[0]
    assert sorted(m.move for m in analysis.moves) == sorted(turn.legal_moves)
    assert analysis.best == kozyri.ACTION_NAMES[agent.move(turn)]
    for each in analysis.moves:
        assert each.prior == pytest.approx(priors[kozyri.ACTION_NAMES.index(each.move)], abs=1e-5)
        assert (each.value is None) == (each.error is None) == (each.samples == 0)
    assert -1 < analysis.value < 0.4
    assert 0 < analysis.moves[0].error < 0.3


def test_budget_is_kept_on_average_and_goes_to_the_close_decisions():
    agent, game, spent = (
        kozyri.load_agent("search:400", "svoi", seed=0),
        kozyri.Game("svoi", seed=0),
        [],
    )
    while not game.over:
        analysis = agent.analyse(game.turn())
        spent += [analysis.evaluations] * (len(game.legal_moves) > 1)
        game.play(analysis.best)
    assert 200 < np.mean(spent) < 600
    assert np.quantile(spent, 0.9) > 3 * np.quantile(spent, 0.2)


@pytest.mark.parametrize("critic", [True, False])
@pytest.mark.parametrize(
    "rules",
    [
        Rules.of("svoi", 2, ranks=3, max_moves=60),
        Rules.of("kryt", 5, ranks=4, hand_size=2, old_pile="removed", take=[2, 2, 2], max_moves=80),
    ],
    ids=str,
)
def test_search_improves_any_network(rules, critic):
    network = untrained(rules, critic)
    options = {"vs": network, "deals": 60 // rules.players, "rules": rules.house}
    report = kozyri.rank([SearchAgent(network, 600)], **options)
    assert report.ranking[0].loss_rate < 0.65 * report.par


def test_specs(tiny_run):
    agent = kozyri.load_agent(f"Search:1k:{tiny_run}")
    assert (agent.budget, agent.network.architecture.args["hidden"]) == (1000, [16])
    assert kozyri.load_agent("search:1500:champion:1", "svoi").budget == 1500
    report = kozyri.rank([f"search:5:{tiny_run}"], vs="champion:1", deals=1, max_moves=10)
    assert list(report.checkpoints.values()) == [f"search:5:{tiny_run.checkpoints[-1]}"]

    shutil.copytree(tiny_run.path, "search")
    assert isinstance(kozyri.load_agent("search"), SearchAgent)
    assert isinstance(kozyri.load_agent("./search"), NetworkAgent)
    Path("search.py").write_text("class Mine:\n    def act(self, observation): return 36")
    with pytest.raises(kozyri.KozyriError, match="budget"):
        kozyri.load_agent("search:Mine")
    assert kozyri.load_agent("search.py:Mine").name == "search.py:Mine"


def test_first_champions_never_change():
    files = sorted((ROOT / "agents/champions/1").iterdir())
    assert (
        hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16] == "e84792bab1fe9f8c"
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("search:0", "budget of search.* 1 to 100,000"),
        ("search:1e9", "budget of search"),
        ("search:10:greedy", "greedy is not one"),
        ("search:10:mine.py:Mine", "mine.py:Mine is not one"),
        ("search:10:search", "search is not one"),
        ("search:10:runs/absent", "no run folder"),
        ("champion:7", "generation '7'"),
    ],
)
def test_bad_spec_names_the_cause(spec, message):
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.load_agent(spec)


def test_users_network_is_searched_and_a_recurrent_one_is_refused():
    class Linear(torch.nn.Linear):
        def __init__(self, inputs, players):
            super().__init__(inputs, 37 + players)

        def forward(self, x):
            return super().forward(x).split(37, dim=1)

    for name, network in (("own", Linear), ("gru", "gru")):
        kozyri.fit(TINY, name, total_moves=1, ppo={"network": network})
    turn = kozyri.Game("kryt", seed=0).turn()
    assert kozyri.load_agent("search:50:own", trust_code=True).analyse(turn).evaluations > 10
    for spec, message in (("search:50:own", "--trust-code"), ("search:50:gru", "recurrent")):
        with pytest.raises(kozyri.KozyriError, match=message):
            kozyri.load_agent(spec)
