"""The data of the panels in `arena/panels`. Run `python benchmarks/reference.py [scale] [scores]`.

scale: each level's blame against each opponent.
scores: the ratings of the bundled agents, which cards show beside an agent's own.

Only what is missing is played, since a panel's figures never change. All of it takes under an hour.
"""

import dataclasses
import json
import sys
import warnings

import joblib

from kozyri.agents.specs import LEVELS
from kozyri.arena.bench import meet_panel
from kozyri.arena.panel import FOLDER
from kozyri.arena.scorecard import TableGames
from kozyri.arena.suites import SUITES, find_suite
from kozyri.nn.lineage import UNKNOWN
from kozyri.runner.job import Job

AGENTS = "random", "greedy", "counter", "champion:1", "champion:2", "champion:3"
SEARCHES = "search:100:champion:3", "search:1000:champion:3"
MEASURED = [suite for suite in SUITES if suite.family != "quick"]  # It has `standard`'s tables.
WORKERS = 2


def play(suite, rules, agent, workers=1):
    """The games that `bench` rates an agent by."""
    warnings.filterwarnings("ignore", ".*other house rules")
    job, games = Job(workers), TableGames(rules, "", UNKNOWN)
    meet_panel(job, suite, job.enter(agent, rules), games)
    return games


def play_each(suite, rules, agents):
    return joblib.Parallel(WORKERS)(joblib.delayed(play)(suite, rules, each) for each in agents)


def scale():
    for suite in MEASURED:
        if suite.calls:  # A scale needs every level, and many more games.
            suite = dataclasses.replace(suite, calls=None, games=find_suite("standard-1").games)
        for rules in (table for table in suite.tables if str(table) not in suite.panel.scale):
            suite.panel.scale[str(rules)] = [*map(blames, play_each(suite, rules, LEVELS))]
            save(suite)


def blames(games):
    return [round(each.blame[0, 0] / each.samples, 5) for each in games.in_order().values()]


def scores():
    for suite in MEASURED:
        for rules in (table for table in suite.tables if str(table) not in suite.panel.reference):
            agents = [agent for agent in AGENTS if agent != "champion:1" or rules.players <= 4]
            for agent, games in zip(agents, play_each(suite, rules, agents), strict=True):
                note(suite, agent, games)
    # Search is slow, so it plays only the main tables.
    suite = find_suite("standard")
    for agent in SEARCHES:
        for rules in suite.tables_of(None, players=2):
            if agent not in suite.panel.reference[str(rules)]:
                note(suite, agent, play(suite, rules, agent, WORKERS))


def note(suite, agent, games):
    rating = [round(each, 5) for each in games.rating(suite.panel)]
    suite.panel.reference.setdefault(str(games.rules), {})[agent] = rating
    save(suite)


def save(suite):
    """One line for each table."""
    parts = [f' "opponents": {json.dumps(suite.panel.opponents)}']
    for key in ("scale", "reference"):
        tables = getattr(suite.panel, key).items()
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(data)}" for name, data in tables)
        parts.append(f' "{key}": {{\n{lines}\n }}')
    (FOLDER / f"{suite.version}.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    for section in sys.argv[1:] or ["scale", "scores"]:
        {"scale": scale, "scores": scores}[section]()
