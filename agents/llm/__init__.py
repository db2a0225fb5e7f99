"""`llm:MODEL`: a language model behind the OpenAI chat protocol."""

from .player import LanguageModel
from .prompt import PROMPT_VERSION
from .settings import Settings

__all__ = ["PROMPT_VERSION", "LanguageModel", "Settings"]
