"""YAML 1.2 that may have come from anyone: no tags, no repeated keys, and bounded work."""

import io
import re
import warnings
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.representer import SafeRepresenter

from .arguments import ONE_GROUP, Dotted
from .errors import KozyriError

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
# YAML allows a tab wherever a space separates things, but ruamel's scanner does not.
_SEPARATING_TAB = re.compile(r"""(^[ \t]*(?=[^#\s])|"[^"\n]*"|'[^'\n]*')|\t""", re.MULTILINE)
_NUMBER = re.compile(r"[+-]?\d[\d.]*(e[+-]?\d+)?")


class _Constructor(SafeConstructor):
    def construct_float(self, node: Any) -> float:
        number: float = self.construct_yaml_float(node)
        return Dotted(number) if ONE_GROUP.fullmatch(node.value) else number


_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.construct_float)


def parse_yaml(text: str, source: str) -> Any:
    """The plain data in `text`. `source` names it in messages."""
    text = _SEPARATING_TAB.sub(lambda m: " " if m[1] is None else m[1], text.translate(_PASTED))
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        _check_events(text)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            documents = [d for d in yaml.load_all(text) if d is not None]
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
    key, before, in_mapping = "", None, [False]
    for event in YAML(typ="safe", pure=True).parse(text):
        line = f"line {event.start_mark.line + 1}"
        if getattr(event, "tag", None) not in _PLAIN_TAGS:
            raise KozyriError(f"{line}: {key}: the tag {event.tag} is refused; write plain values")
        if isinstance(event, events.AliasEvent):
            inside = any(anchor == event.anchor for anchor, _ in opened)
            values += MAX_VALUES if inside else sizes.get(event.anchor, 1)
        elif isinstance(event, events.ScalarEvent):
            if isinstance(before, events.ScalarEvent):
                _check_comma(text, before, event, in_mapping[-1])
            key, values = event.value[:80], values + 1
        elif isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
            in_mapping.append(isinstance(event, events.MappingStartEvent))
            values += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, at_start = opened.pop()
            sizes[anchor or ""] = values - at_start
            in_mapping.pop()
        before = event
        if len(opened) > MAX_DEPTH:
            raise KozyriError(f"{line}: nesting is deeper than the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise KozyriError(f"{line}: over the limit of {MAX_VALUES:,} values, aliases expanded")


def _check_comma(text: str, left: Any, right: Any, in_mapping: bool) -> None:
    """Refuse two values in brackets that may be one number, as in [1,024] or [0,001]."""
    a, b = left.value, right.value
    written = text[left.start_mark.index : right.end_mark.index]
    if written != f"{a},{b}" or not a.lstrip("+-").isdecimal() or not _NUMBER.fullmatch(b):
        return
    spaced = ", " in text[max(left.start_mark.index - 2, 0) : right.end_mark.index + 2]
    thousands = ONE_GROUP.fullmatch(written) and (len(a) == 1 or spaced)
    if in_mapping or thousands or re.match(r"0\d", b) or (int(a[-9:]) == 0 and "." not in b):
        readings = [f"{a}.{b}", *[a + b] * bool(thousands), *[f"{a}, {b}"] * (not in_mapping)]
        raise KozyriError(
            f"line {left.start_mark.line + 1}: the comma in {written[:40]} is ambiguous, since in "
            f"brackets it separates values; write {' or '.join(readings)[:120]}"
        )


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """`key=value` arguments, whose values are YAML."""
    parsed = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise KozyriError(f"expected KEY=VALUE, not {assignment!r}")
        if re.fullmatch(r"\w+,\s*[\w.]+=.*", value):
            raise KozyriError(f"{assignment!r} has several settings; give each by itself")
        parsed[key.strip()] = parse_yaml(value, f"the value of {key}")
    return parsed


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
