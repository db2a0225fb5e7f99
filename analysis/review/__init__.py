"""Where a game was lost: what each move gave away, judged on what its mover knew."""

from .judging import judge
from .records import review
from .result import REVIEW, Review, report_files

__all__ = ["REVIEW", "Review", "judge", "report_files", "review"]
