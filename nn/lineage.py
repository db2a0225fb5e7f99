"""A network's *lineage*: what its training is known to have used. Checkpoints keep it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from ..engine.rules import Rules


class Influence(NamedTuple):
    """An agent that had a part in a training.

    Attributes:
        role: `opponent`, `teacher` or `parent`.
        name: For people to read. It holds no folder or address, since checkpoints are shared.
        core: What it plays by: a digest of its weights, or a script's name. Agents that only
            add slips or search to one network have that network's.
    """

    role: str
    name: str
    core: str


@dataclass(frozen=True)
class Lineage:
    """`a | b` is that of a training which used all that either did.

    Attributes:
        rules: The unusual house rules of its tables, as in `hand_size=6`.
        complete: Whether it is known to have used nothing else. A user's code may use anything.
    """

    agents: frozenset[Influence] = frozenset()
    rules: frozenset[str] = frozenset()
    complete: bool = True

    def __or__(self, other: "Lineage") -> "Lineage":
        complete = self.complete and other.complete
        return Lineage(self.agents | other.agents, self.rules | other.rules, complete)

    @classmethod
    def at(cls, tables: Iterable[Rules]) -> Self:
        return cls(rules=frozenset(rule for table in tables for rule in table.unusual))

    def to_dict(self) -> dict[str, Any]:
        agents = [each._asdict() for each in sorted(self.agents)]
        return {"agents": agents, "rules": sorted(self.rules), "complete": self.complete}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        agents = (
            Influence(*(str(each[key]) for key in Influence._fields)) for each in data["agents"]
        )
        return cls(frozenset(agents), frozenset(map(str, data["rules"])), data["complete"] is True)


UNKNOWN = Lineage(complete=False)
