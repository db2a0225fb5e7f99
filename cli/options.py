"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..support.arguments import read_count
from ..support.errors import KozyriError


def count(help: str) -> Any:
    """An option for a count. The function that gets it checks its bounds."""

    def parse(text: str) -> object:
        try:
            return read_count(text)
        except KozyriError as error:
            raise typer.BadParameter(str(error)) from None

    return Option(help=help, parser=parse, metavar="N")


Agents = Annotated[list[str], Argument(help="Agent specs: see `kozyri list`.")]
ConfigSource = Annotated[str, Argument(help="A YAML file, a bundled name or a run folder.")]
Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="As in rules.max_moves=500.")
]
Workers = Annotated[int, count("Processes to use. The result is the same.")]
ReportFolder = Annotated[Path | None, Option(help="Write a page and its data to this folder.")]
GameOption = Annotated[str | None, Option(help="kryt or svoi. Default: a checkpoint's, or kryt.")]
Players = Annotated[int | None, count("Table size. Default: a checkpoint's, or the game's.")]
HouseRules = Annotated[
    list[str] | None, Option("--rule", metavar="KEY=VALUE", help="A house rule; the value is YAML.")
]
SeedOption = Annotated[int, count("Seeds the deals and the agents.")]
Plain = Annotated[bool, Option("--plain", help="No colour and no Unicode.")]
JsonFile = Annotated[Path | None, Option(help="Write the result to this file.")]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Run the class that a checkpoint of a user's network names.")
]
OnIllegal = Annotated[
    str, Option(help="stop, or random: play a random move instead, and count it.")
]
Journal = Annotated[
    Path | None, Option(help="Keep agents' answers in this file, and go on from those in it.")
]
Concurrency = Annotated[int | None, count("An agent's calls at once. The result is the same.")]
MaxCalls = Annotated[int | None, count("Stop after this many calls to agents, and report.")]
Transcripts = Annotated[
    Path | None, Option(help="Write games as text to this folder, with what a model said.")
]


def transcripts_for(folder: Path | None, report: Path | None, specs: list[str]) -> Path | None:
    """A report on a language model has them, unless they are to go elsewhere."""
    from ..agents.specs import model_of

    if folder is None and report is not None and any(map(model_of, specs)):
        return report / "transcripts"
    return folder


def house(assignments: list[str] | None) -> dict[str, Any]:
    from ..support.yaml_text import parse_assignments

    return parse_assignments(assignments or [])
