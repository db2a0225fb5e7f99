"""MkDocs calls these functions as it builds the site. They write the reference from the code."""

import json
import re
from pathlib import Path

import typer.main
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

from kozyri.cli.app import app
from kozyri.train.config.algorithms import SECTIONS
from kozyri.train.config.schema import Config, EvaluationConfig, PoolConfig, TableEntry

ROOT = Path(__file__).resolve().parent.parent
FROM_THE_ROOT = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}
# A line of python.md: "- `kozyri.Name`", with "(...)" after a class that users build themselves.
# If it goes on with ": `member`, `member`", these are shown in place of all the documented ones.
PYTHON_NAME = re.compile(r"^- `(kozyri\.[\w.]+)(\(\.\.\.\))?`(?:: (.*))?$", re.MULTILINE)


def on_files(files, config):
    """Add the README as the home page, the changelog, and the icon of `kozyri web`."""
    for page, source in FROM_THE_ROOT.items():
        text = (ROOT / source).read_text("utf-8")
        text = re.sub(r"\]\((?!http|#)", "](../", text).replace("](../docs/", "](")
        files.append(File.generated(config, page, content=text))
    icon = ROOT / "play" / "web" / "page" / "icon.svg"
    files.append(File.generated(config, "icon.svg", abs_src_path=str(icon)))


def on_page_markdown(markdown, page, **_):
    markdown = re.sub(r"\[([^\]]+)\]\(\.\./([^)]+)\)", link_out_of_docs, markdown)
    match page.file.src_uri:
        case "python.md":
            return PYTHON_NAME.sub(python_name, markdown)
        case "command-line.md":
            return "\n\n".join([markdown, *commands()])
        case "config.md":
            return "\n\n".join([markdown, *config_keys()])
    return markdown


def link_out_of_docs(link):
    """The site does not hold the source, so a link into the repository becomes its text."""
    text, path = link.groups()
    for page, source in FROM_THE_ROOT.items():
        if path.startswith(source):
            return f"[{text}]({path.replace(source, page)})"
    if not (ROOT / path).exists():
        raise PluginError(f"{link[0]} names no file")
    return text


def python_name(line):
    """The lines that tell mkdocstrings to show a name."""
    name, constructor, members = line.groups()
    options = {"merge_init_into_class": bool(constructor)}
    if members:
        options |= {"members": re.findall(r"\w+", members), "show_if_no_docstring": True}
    return f"::: {name}\n    options: {json.dumps(options)}\n"


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command, info_name=f"kozyri {name}")
        usage = command.get_usage(context).removeprefix("Usage: ")
        yield f"## kozyri {name}\n\n```text\n{usage}\n```\n\n{command.help}"
        records = (parameter.get_help_record(context) for parameter in command.params)
        if rows := [(f"`{flags}`", text.replace("[", r"\[")) for flags, text in records]:
            yield table(("Argument", "Meaning"), rows)


def config_keys():
    parts = {"tables": TableEntry, "pool": PoolConfig, "evaluation": EvaluationConfig, **SECTIONS}
    for name, model in {"Top level": Config, **parts}.items():
        yield f"## {name}\n\n{model.__doc__}"
        rows = []
        for key, field in model.model_fields.items():
            if key in parts:
                rows.append((f"[`{key}`](#{key})", "", field.description))
            else:
                default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
                rows.append((f"`{key}`", default.replace('"', ""), field.description))
        yield table(("Key", "Default", "Meaning"), rows)


def table(head, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
