"""Who an agent is, whatever it is called. Leagues, comparisons, journals and cards all ask here."""

from .code import code_of
from .content import content_of
from .kinds import BY_MOVES, caveat, declared_identity, identity_of
from .probe import PROBE_CALLS

__all__ = [
    "BY_MOVES",
    "PROBE_CALLS",
    "caveat",
    "code_of",
    "content_of",
    "declared_identity",
    "identity_of",
]
