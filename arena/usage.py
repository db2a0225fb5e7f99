"""What agents' moves took, as every kind of result shows it."""

from collections.abc import Mapping

from ..agents.calls import Usage
from ..report.tables import Table


def usage_tables(usage: Mapping[str, Usage]) -> list[Table]:
    """One table of the language models among the agents, or none."""
    models = {
        label: used
        for label, used in usage.items()
        if used.prompt_tokens or label.lower().startswith("llm:")  # some servers count no tokens
    }
    header = ["agent", "calls", "retries", "prompt tokens", "completion tokens", "random moves"]
    rows = [[label, *(f"{count:,}" for count in used)] for label, used in models.items()]
    return [Table("Calls", header, rows)] if rows else []


def illegal_warnings(usage: Mapping[str, Usage]) -> list[str]:
    return [
        f"{label} chose {used.illegal_moves:,} illegal moves, and random legal ones were played in "
        "their place."
        for label, used in usage.items()
        if used.illegal_moves
    ]
