"""An identity is text whose first word says how the agent is known."""

import hashlib

from ...support.errors import as_integer
from ..base import Agent
from ..networks import NetworkAgent
from ..scripted import SolverAgent
from ..search import IsmctsAgent, SearchAgent
from ..user import UserAgent
from .code import objects_used_by
from .content import content_of, weights_among, weights_of
from .probe import probe

BY_MOVES, _BY_NAME = "moves:", "unrepeatable:"


def identity_of(agent: Agent, name: str = "") -> str:
    """The same text for the same agent at the same table, in any process and on any machine.

    Unless it declares an identity or is one of our own, a copy of the agent plays a few seeded
    games. One that does not repeat them is known by its `name`, code and attributes: see `caveat`.
    """
    inner = agent.inner if isinstance(agent, UserAgent) else agent
    if (declared := declared_identity(agent)) is not None:
        return declared
    # A search is costly to ask, and a larger budget seldom shows in a move.
    if type(inner) is IsmctsAgent:
        return f"ismcts:{inner.iterations}"
    if type(inner) is SolverAgent:
        return "solver"
    if type(inner) is SearchAgent:
        players = filter(None, [NetworkAgent(inner.network, inner.rules), inner.rivals])
        return f"search:{inner.budget}:{'+'.join(identity_of(each, name) for each in players)}"
    weights = ""
    if type(inner) is NetworkAgent:
        if inner.network.architecture.built_in and not inner.network.hooks():
            return f"weights:{_short(content_of(inner))}"
        weights = weights_of(inner.network)

    content = content_of(agent)  # first, since an agent that cannot be copied plays itself
    if (moves := probe(agent)) is None:
        content += weights_among(objects_used_by(type(inner)))
        return _BY_NAME + _short(content + (name or getattr(agent, "name", "")))
    return f"weights:{_short(weights + moves)}" if weights else BY_MOVES + _short(moves)


def declared_identity(agent: Agent) -> str | None:
    """From its attribute `identity`, if that is text or a number. The agent is not called."""
    given = getattr(agent.inner if isinstance(agent, UserAgent) else agent, "identity", None)
    text = given if isinstance(given, str) else as_integer(given)
    return None if text in (None, "") else f"declared:{text}"


def caveat(name: str, identity: str) -> str | None:
    """A warning, if this identity might stay the same when the agent changes."""
    if _BY_NAME not in identity or identity.startswith("declared:"):
        return None
    return (
        f"{name} does not repeat its moves for the same seed, so it is known only by its name, "
        "code and attributes. Give it an attribute `identity`, and change that when it changes."
    )


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]
