"""The data that ships with `kozyri bench`. Run `python benchmarks/reference.py [scale] [scores]`.

scale: each level's blame against each, for the tables that have no scale yet.
scores: the ratings of the bundled agents, which cards show beside an agent's own.
"""

import dataclasses
import json
import sys
import warnings

import kozyri
from kozyri.agents.specs import LEVELS
from kozyri.arena.bench import meet_levels
from kozyri.arena.scorecard import REFERENCE_FILE, sums_of
from kozyri.arena.suites import SCALE_FILE, SUITES
from kozyri.runner.job import Job

AGENTS = "random", "greedy", "counter", "champion:1", "champion:2", "champion:3"
NAMES = "standard", "rules", "llm"  # `quick` has the tables of `standard`
WORKERS = 2


def scale():
    known = json.loads(SCALE_FILE.read_text())
    for suite in map(SUITES.get, NAMES):
        if suite.calls:  # a scale needs every level, and many more games
            suite = dataclasses.replace(suite, calls=None, games=SUITES["standard"].games)
        for rules in (table for table in suite.tables if str(table) not in known):
            known[str(rules)] = [blames(suite, rules, level) for level in LEVELS]
            write(SCALE_FILE, known)


def blames(suite, rules, level):
    job, met = Job(WORKERS), {}
    meet_levels(job, suite, job.enter(level, rules), met)
    return [round(each.total / each.samples, 5) for each in sums_of(met).values()]


def scores():
    found = {}
    for name in NAMES:
        for agent in AGENTS:
            for table in kozyri.bench(agent, name, workers=WORKERS).tables:
                figures = table.rating, table.low, table.high
                found.setdefault(table.name, {})[agent] = [round(each, 5) for each in figures]
    write(REFERENCE_FILE, found)


def write(path, tables):
    lines = (f" {json.dumps(name)}: {json.dumps(figures)}" for name, figures in tables.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*other house rules")
    for section in sys.argv[1:] or ["scale", "scores"]:
        {"scale": scale, "scores": scores}[section]()
