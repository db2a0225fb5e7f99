"""Python source as syntax trees: what a class needs of its file, and what a function changes."""

import ast
import functools
import symtable
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_DEFINITIONS = *_FUNCTIONS, ast.ClassDef
_IMPORTS = ast.Import, ast.ImportFrom
_GUARDS = "__name__ == '__main__'", "'__main__' == __name__"
_BY_TEXT = {"globals", "eval", "__name__"}  # Code that uses these may look up any name.
_CHANGING = {
    *("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "put"),
    *("pop", "popleft", "remove", "discard", "clear", "load_state_dict"),
}
CONSTRUCTORS = "__init__", "__post_init__"


@functools.lru_cache(256)
def parsed(source: bytes | str) -> ast.Module:
    """The tree of a file. One that does not parse is a single constant, its text."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([ast.Expr(ast.Constant(ascii(source).encode()))], [])


def plain_form(node: Any) -> str:
    """A tree as text, without docstrings. Unlike `ast.dump`, it is the same in every Python."""
    if isinstance(node, list):
        return f"[{','.join(plain_form(item) for item in node if not _is_docstring(item))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: v for name, v in ast.iter_fields(node) if v is not None and v != []}
    fields.pop("kind", None)
    if isinstance(node, ast.JoinedStr):
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    return f"{type(node).__name__}({','.join(f'{k}={plain_form(v)}' for k, v in fields.items())})"


def needed(
    tree: ast.Module,
    qualnames: Collection[str],
    has_effect: Callable[[ast.stmt], bool] = lambda _: False,
) -> list[ast.stmt]:
    """The statements that define these classes and functions, or any name that those use.

    So a script's calls of `fit` are left out. Statements for which `has_effect` holds are kept,
    unless they are under `if __name__ == "__main__"`.
    """
    scopes = {part.split(".")[0] for name in qualnames for part in name.split("<locals>.")[:-1]}
    wanted = {name.rpartition("<locals>.")[2].partition(".")[0] for name in qualnames} | {"*"}
    effects = [each for each in tree.body if not _is_guard(each) and has_effect(each)]
    statements = [*_flat(tree.body, scopes, effects)]
    binding, kept = [*map(bound, statements)], set[int]()

    def is_needed(statement: ast.stmt, names: set[str]) -> bool:
        found_by_text = bool(wanted & _BY_TEXT) and isinstance(statement, _DEFINITIONS)
        return statement in effects or bool(names & wanted) or found_by_text

    while more := {at for at, s in enumerate(statements) if is_needed(s, binding[at])} - kept:
        kept |= more
        wanted = wanted.union(*(_read(statements[at]) for at in more))
    return [statements[at] for at in sorted(kept)]


def only_binds(statement: ast.stmt) -> bool:
    """Whether it just gives a name a meaning, so that it matters only to code with that name."""
    if isinstance(statement, _DEFINITIONS):
        return not statement.decorator_list
    if isinstance(statement, ast.Assign):
        return all(isinstance(target, ast.Name | ast.Tuple) for target in statement.targets)
    return isinstance(statement, (ast.AnnAssign, *_IMPORTS)) or _is_docstring(statement)


def bound(statement: ast.AST) -> set[str]:
    """The names that a statement binds, or whose values it changes."""
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    if isinstance(statement, _IMPORTS):
        if getattr(statement, "module", "") == "__future__":
            return {"*"}
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.Name):
        return {statement.id} if isinstance(statement.ctx, ast.Store) else set()
    if isinstance(statement, ast.comprehension):
        return set()
    inner = map(bound, ast.iter_child_nodes(statement))
    return {_root(target) for target in [_target(statement)] if target}.union(*inner)


def imported(statements: Iterable[ast.stmt]) -> Iterator[tuple[int, str]]:
    """The number of leading dots and the name of each module that may be imported, even late."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield node.level, f"{node.module or ''}.{alias.name}".lstrip(".")
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names = (arg.value for arg in node.args[:1] if isinstance(arg, ast.Constant))
            yield from ((0, str(name)) for name in names)


def functions_at(tree: ast.Module, line: int) -> list[ast.AST]:
    """The functions and lambdas that begin on a line, with their decorators."""
    return _functions_by_line(tree).get(line, [])


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def changed_by(function: ast.AST) -> set[str]:
    """The outer names, and as `.name` the attributes, that a function assigns to or adds to.

    What a constructor puts on `self` is not among them.
    """
    is_constructor = getattr(function, "name", "") in CONSTRUCTORS
    found = {name for node in ast.walk(function) for name in _declared(node)}
    for target in _targets(function):
        if isinstance(target, ast.Name):
            found.add(target.id)
        elif isinstance(target, ast.Attribute) and not (is_constructor and _root(target) == "self"):
            found.add(f".{target.attr}")
    return found


def literals(tree: ast.Module, function: str) -> set[str]:
    """The names that a top-level function, or a class in it, sets alike whenever it is called."""
    scopes = (each for each in tree.body if getattr(each, "name", "") == function)
    return {
        name
        for node in (node for scope in scopes for node in ast.walk(scope))
        if isinstance(node, ast.Assign) and not _read(ast.Expr(node.value))
        for name in bound(node)
    }


@functools.lru_cache(256)
def _functions_by_line(tree: ast.Module) -> dict[int, list[ast.AST]]:
    found: dict[int, list[ast.AST]] = {}
    for node in ast.walk(tree):
        if isinstance(node, (*_FUNCTIONS, ast.Lambda)):
            first = [*getattr(node, "decorator_list", ()), node][0]
            found.setdefault(first.lineno, []).append(node)
    return found


def _flat(body: list[ast.stmt], scopes: set[str], whole: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Statements, with those inside a script's guard, its loops, and the functions `scopes`."""
    for each in body:
        is_scope = isinstance(each, _FUNCTIONS) and each.name in scopes
        if each in whole:
            yield each
        elif is_scope or _is_guard(each) or isinstance(each, ast.For):
            yield from _flat(getattr(each, "body", []), scopes, whole)
        elif isinstance(each, ast.Assign) and (pairs := _pairs(each)):  # as in `SIGN, SEED = 1, 0`
            yield from (ast.copy_location(ast.Assign([a], b, lineno=0), each) for a, b in pairs)
        else:
            yield each


def _pairs(statement: ast.Assign) -> list[tuple[ast.expr, ast.expr]]:
    match statement:
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if len(names) == len(values):
            return [] if _read(statement) else [*zip(names, values, strict=True)]
    return []


def _read(statement: ast.stmt) -> set[str]:
    """The outer names that a statement reads. A method's own variables are not among them."""

    def outer(table: symtable.SymbolTable) -> set[str]:
        is_function = isinstance(table, symtable.Function)
        used = (each for each in table.get_symbols() if each.is_referenced())
        names = {each.get_name() for each in used if each.is_global() or not is_function}
        return names.union(*map(outer, table.get_children()))

    try:
        return outer(symtable.symtable(ast.unparse(statement), "", "exec"))
    except SyntaxError:  # It has `nonlocal`, and cannot stand alone.
        return names_in(statement)


def _targets(tree: ast.AST) -> Iterator[ast.expr]:
    return filter(None, map(_target, ast.walk(tree)))


def _target(node: ast.AST) -> ast.expr | None:
    """What is changed by `a.b = 1`, `a[0] = 1` or `a.append(1)`: `a.b`, `a` and `a`."""
    match node:
        case ast.Call(ast.Attribute(target, method)) if method in _CHANGING:
            pass
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            target = node
        case _:
            return None
    while isinstance(target, ast.Subscript):
        target = target.value
    return target


def _root(target: ast.expr) -> str:
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return getattr(target, "id", "")


def _declared(node: ast.AST) -> list[str]:
    return node.names if isinstance(node, ast.Global | ast.Nonlocal) else []


def _is_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) in _GUARDS


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)
