"""Where a game was lost: what each move gave away, judged on what its mover knew."""

from .judging import judge
from .records import review
from .result import FILES, REVIEW, Review

__all__ = ["FILES", "REVIEW", "Review", "judge", "review"]
