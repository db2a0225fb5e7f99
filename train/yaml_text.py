"""YAML 1.2 that may have come from anyone: no tags, no repeated keys, and bounded work."""

import io
import warnings
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.representer import SafeRepresenter

from ..engine.errors import KozyriError

MAX_BYTES = 64 * 1024
MAX_DEPTH = 16
MAX_VALUES = 10_000  # with every alias written out

_PLAIN_TAGS = {
    None,
    "!",
    *(f"tag:yaml.org,2002:{t}" for t in ("str", "int", "float", "bool", "null", "seq", "map")),
}
# What word processors and web pages leave in pasted text.
_PASTED = str.maketrans(
    {"\u00a0": " ", "\u202f": " ", "\u200b": None, "\u201c": '"', "\u201d": '"'}
)


def parse_yaml(text: str, source: str) -> Any:
    """The plain data in `text`. `source` names it in messages."""
    text = text.translate(_PASTED)
    try:
        _check_events(text)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            documents = [d for d in YAML(typ="safe", pure=True).load_all(text) if d is not None]
    except DuplicateKeyError as error:
        key = str(error.problem).split('"')[1]
        line = error.problem_mark.line + 1
        raise KozyriError(f"{source}, line {line}: duplicate key {key!r}") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        hint = " (YAML is indented with spaces, not tabs)" if "'\\t'" in str(error.problem) else ""
        raise KozyriError(f"{source}, line {mark.line + 1}: {error.problem}{hint}") from None
    except KozyriError as error:
        raise KozyriError(f"{source}, {error}") from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        raise KozyriError(f"{source} is not valid YAML: {error}") from None
    if len(documents) > 1:
        raise KozyriError(f"{source} holds {len(documents)} YAML documents, and must hold one")
    return documents[0] if documents else None


def _check_events(text: str) -> None:
    """Apply the limits to the parser's events, before anything is built from them."""
    values = 0
    sizes: dict[str, int] = {}  # of each anchor's content
    opened: list[tuple[str | None, int]] = []
    key = ""
    for event in YAML(typ="safe", pure=True).parse(text):
        line = f"line {event.start_mark.line + 1}"
        if getattr(event, "tag", None) not in _PLAIN_TAGS:
            raise KozyriError(f"{line}: {key}: the tag {event.tag} is refused; write plain values")
        if isinstance(event, events.AliasEvent):
            inside = any(anchor == event.anchor for anchor, _ in opened)
            values += MAX_VALUES if inside else sizes.get(event.anchor, 1)
        elif isinstance(event, events.ScalarEvent):
            key, values = event.value[:80], values + 1
        elif isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor or ""] = values - before
        if len(opened) > MAX_DEPTH:
            raise KozyriError(f"{line}: nesting is deeper than the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise KozyriError(f"{line}: over the limit of {MAX_VALUES:,} values, aliases expanded")


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """`key=value` arguments, whose values are YAML."""
    parsed = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise KozyriError(f"expected KEY=VALUE, not {assignment!r}")
        parsed[key.strip()] = whole_floats(parse_yaml(value, f"the value of {key}"))
    return parsed


def whole_floats(value: Any) -> Any:
    """YAML reads `1e3` as a float, where the rules want a count."""
    if isinstance(value, list):
        return [whole_floats(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _InlineLists(SafeRepresenter):
    """A subclass, because ruamel's representers are shared by all users of a class."""


_InlineLists.add_representer(
    list, lambda self, items: self.represent_sequence("tag:yaml.org,2002:seq", items, True)
)


def dump_yaml(data: Any) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _InlineLists
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, stream)
    return stream.getvalue()
