"""Who an agent is, whatever it is called. Leagues, comparisons, journals and cards all ask here."""

from .content import content_of
from .kinds import BY_MOVES, caveat, declared_identity, identity_of

__all__ = ["BY_MOVES", "caveat", "content_of", "declared_identity", "identity_of"]
