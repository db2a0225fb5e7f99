"""Python source as syntax trees: what a class needs of its file, and what its code changes."""

import ast
import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any

_CHANGING = "append", "extend", "insert", "add", "update", "setdefault", "pop", "clear"


@functools.lru_cache(256)
def parsed(text: bytes) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):  # Its text then stands for it.
        return ast.parse(repr(text))


def plain_form(node: Any) -> str:
    """A tree as text, without docstrings, and without the empty fields that each Python adds."""
    if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str):
        return ""
    if isinstance(node, ast.AST):
        fields = (f"{name}={plain_form(v)}" for name, v in ast.iter_fields(node) if v != [])
        return f"{type(node).__name__}({','.join(fields)})"
    return ",".join(filter(None, map(plain_form, node))) if isinstance(node, list) else ascii(node)


@functools.lru_cache(256)
def needed(tree: ast.Module, qualname: str) -> ast.Module:
    """The statements that define a class or function, or any name that those use."""
    scope, _, name = qualname.rpartition("<locals>.")
    binding = {each: _bound(each) for each in _flat(tree.body, scope.split("."))}
    wanted, kept = {name.partition(".")[0], "*"}, set[ast.stmt]()
    while more := {each for each, names in binding.items() if names & wanted} - kept:
        kept |= more
        wanted.update(*map(_outer_names, more))
    return ast.Module([each for each in binding if each in kept], [])


def imported(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """The number of leading dots and the name of each module that may be imported, even late."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            dots, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            yield from ((dots, f"{package}.{alias.name}".lstrip(".")) for alias in node.names)


def changed(tree: ast.Module) -> Iterator[str]:
    """The names and `.attributes` that functions change, apart from setting up `self`.

    One that is changed as in `self.count += 1` is also given as `self.count`.
    """
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            own = {argument.arg for argument in function.args.args[:1]} - {"cls"} | {"self"}
            for node in ast.walk(function):
                yield from node.names if isinstance(node, ast.Global | ast.Nonlocal) else ()
                target = _target(node.target if isinstance(node, ast.AugAssign) else node)
                holder, dot, name = target.rpartition(".")
                is_setting = function.name == "__init__" or isinstance(node, ast.Attribute)
                if not (is_setting and holder in own):
                    yield dot + name
                if isinstance(node, ast.AugAssign) and holder in own:
                    yield f"self.{name}"


def nested(code: CodeType) -> list[CodeType]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [code, *(deeper for each in inner for deeper in nested(each))]


def globals_of(code: CodeType) -> set[str]:
    steps = (step for each in nested(code) for step in dis.get_instructions(each))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def _flat(body: list[ast.stmt], scopes: list[str]) -> Iterator[ast.stmt]:
    """The statements, with a script's guard, its loops and the functions `scopes` opened up."""
    for each in body:
        is_guard = isinstance(each, ast.If) and "__main__" in ast.unparse(each.test)
        is_opened = is_guard or isinstance(each, ast.For) or getattr(each, "name", None) in scopes
        yield from _flat(getattr(each, "body", []), scopes) if is_opened else [each]


def _bound(node: ast.AST) -> set[str]:
    """The names that a statement binds or changes. Every class needs one that binds `*`."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Name(name, ast.Store()) | ast.alias(name, None) | ast.alias(_, str(name)):
            return {name.partition(".")[0]}
        case ast.ImportFrom("__future__"):
            return {"*"}
    return {_target(node).partition(".")[0]}.union(*map(_bound, ast.iter_child_nodes(node)))


def _outer_names(statement: ast.stmt) -> set[str]:
    try:
        return globals_of(compile(ast.Module([statement], []), "", "exec", dont_inherit=True))
    except SyntaxError:  # It has `nonlocal`, and cannot stand alone.
        return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _target(node: ast.AST) -> str:
    """What is changed by `a.b = 1`, `a[0] = 1` or `a.append(1)`: `a.b`, `a` and `a`."""
    match node:
        case ast.Call(ast.Attribute(target, method)) if method in _CHANGING:
            return ast.unparse(target).partition("[")[0]
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            return ast.unparse(node).partition("[")[0]
    return ""
