"""The options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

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
    list[str] | None, Argument(metavar="KEY=VALUE", help="As in rules.max_moves=500.")
]
Workers = Annotated[int, count("Processes to use. The result is the same.")]
ReportFolder = Annotated[Path | None, Option(help="Write a page and its data to this folder.")]
GameOption = Annotated[str | None, Option(help="kryt or svoi. Default: a checkpoint's, or kryt.")]
Players = Annotated[int | None, count("Table size. Default: a checkpoint's, or the game's.")]
HouseRules = Annotated[
    list[str] | None,
    Option(
        "--rule",
        metavar="KEY=VALUE",
        help="A house rule, in YAML. The others are a checkpoint's, unless you add --rule usual.",
    ),
]
SeedOption = Annotated[int, count("Seeds the deals and the agents.")]
Plain = Annotated[bool, Option("--plain", help="No colour and no Unicode.")]
JsonFile = Annotated[Path | None, Option(help="Write the result to this file.")]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Run the user's code that a checkpoint or a league names.")
]

Command = TypeVar("Command", bound=Callable[..., None])


def _job_options(
    workers: Annotated[
        int, count("Processes to use, unless calls overlap or are counted. The result is the same.")
    ] = 1,
    trust_code: TrustCode = False,
    on_illegal: Annotated[
        str, Option(help="stop, or random: play a random move instead, and count it.")
    ] = "stop",
    journal: Annotated[
        Path | None, Option(help="Keep agents' answers in this file for good, and go on from them.")
    ] = None,
    concurrency: Annotated[
        int | None, count("How many of an agent's calls may run at once.")
    ] = None,
    max_calls: Annotated[int | None, count("Stop, with status 3, after this many calls.")] = None,
    transcripts: Annotated[
        Path | None, Option(help="Write games as text to this folder, with what a model said.")
    ] = None,
) -> None:
    """Only its signature is used."""


def with_job_options(command: Command) -> Command:
    """Give a command the options of a `Job`. It gets them as its `**job`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_job_options).parameters.values()
    vars(command)["__signature__"] = inspect.Signature([*own, *shared])
    return command


def house(assignments: list[str] | None) -> dict[str, Any]:
    from ..support.yaml_text import parse_assignments

    return parse_assignments(
        ["usual=true" if each == "usual" else each for each in assignments or []]
    )
