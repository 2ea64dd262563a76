"""Finding public names in source files. Importing would need torch, and spell out every alias."""

import ast
from functools import cache
from pathlib import Path
from typing import NamedTuple

from website import SiteError


class Definition(NamedTuple):
    node: ast.stmt
    doc: str


@cache
def parse(path: Path) -> ast.Module:
    return ast.parse(path.read_text(encoding="utf-8"))


def members(body: list[ast.stmt]) -> dict[str, Definition]:
    """What a module or a class defines. A variable's docstring is the string after it."""
    found = {}
    for node, after in zip(body, [*body[1:], None], strict=False):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                found[name] = Definition(node, ast.get_docstring(node) or "")
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                rest = ast.Module([after] if after else [], [])
                found[name] = Definition(node, ast.get_docstring(rest) or "")
    return found


def public_names(module: Path) -> list[str]:
    match members(parse(module).body).get("__all__"):
        case Definition(node=ast.Assign(value=names)):
            return ast.literal_eval(names)
    return []


def find(name: str, module: Path, root: Path) -> Definition:
    """Follow `from ... import name` from `module` to where the name is defined."""
    if definition := members(parse(module).body).get(name):
        return definition
    for node in ast.walk(parse(module)):
        if isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                path = root.joinpath(*node.module.split("."))
                path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
                if (alias.asname or alias.name) == name and path.exists():
                    return find(alias.name, path, root)
    raise SiteError(f"{module} neither defines {name} nor imports it from the package.")
