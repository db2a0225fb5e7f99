"""Where a game was lost: what each move gave away, judged on what its mover knew."""

from .appraisal import Appraisal
from .judging import Option, verdict
from .records import review
from .result import FILES, REVIEW, Review

__all__ = ["FILES", "REVIEW", "Appraisal", "Option", "Review", "review", "verdict"]
