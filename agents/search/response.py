"""How a search imagines the agent that it responds to."""

from typing import Any

from ..base import Agent
from ..mixture import MixtureAgent, members_of
from ..neural import NetworkAgent
from ..players import seated
from ..user import UserAgent


def can_imagine(target: Agent) -> bool:
    """A sampled world has no history and no memory, so an agent that needs turns cannot play it."""
    return not any(member.needs_turns for member in members_of(target))


def imagined(target: Agent) -> Agent:
    """An agent that searches is imagined as its network, which still gives a lower bound."""
    if isinstance(target, MixtureAgent):
        members = map(imagined, target.members)
        return MixtureAgent([*zip(target.weights, members, strict=True)], target.name, None)
    network = network_of(target)
    return seated(target) if network is None else NetworkAgent(network, target.rules)


def network_of(agent: Agent) -> Any:
    """An agent that the user loaded is wrapped, as the user's own agents are."""
    is_loaded = isinstance(agent, UserAgent) and agent.parts
    return getattr(agent.parts[0] if is_loaded else agent, "network", None)
