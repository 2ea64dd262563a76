"""The API reference: a page for the package's own names, and one for each subpackage's."""

import ast
from pathlib import Path

from website.definitions import Definition, find, members, parse, public_names
from website.docstrings import as_markdown


def pages(package: Path) -> dict[str, str]:
    top = package / "__init__.py"
    found = {"api/index.md": _page(top, package.name, package)}
    for module in sorted(package.glob("*/__init__.py")):
        if public_names(module):
            name = module.parent.name
            found[f"api/{name}.md"] = _page(module, f"{package.name}.{name}", package)
    return found


def _page(module: Path, dotted: str, package: Path) -> str:
    top, names = package / "__init__.py", sorted(public_names(module), key=str.lower)
    # Each name is described once, where it is shortest to import.
    above = [name for name in names if module != top and name in public_names(top)]
    # Not `py:module`, which would claim the name that the function `audit` has too.
    parts = [f"# {dotted}", f"```{{py:currentmodule}} {dotted}\n```"]
    parts.append(as_markdown(ast.get_docstring(parse(module)) or ""))
    if above:
        links = ", ".join(f"{{py:obj}}`~{package.name}.{name}`" for name in above)
        parts.append(f"Here too, and described under `{package.name}`: {links}.")
    parts += [_entry(n, find(n, module, package.parent)) for n in names if n not in above]
    return "\n\n".join(parts) + "\n"


def _entry(name: str, definition: Definition, in_class: bool = False) -> str:
    node, body = definition.node, [as_markdown(definition.doc)]
    if isinstance(node, ast.ClassDef):
        inside = members(node.body)
        made = inside["__init__"].node if "__init__" in inside else None
        kind, signature = "class", name
        if isinstance(made, ast.FunctionDef):
            signature += _parameters(made)
        body += [_entry(n, member, True) for n, member in inside.items() if n[0] != "_"]
    elif isinstance(node, ast.FunctionDef):
        decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
        returns = ast.unparse(node.returns).strip("'") if node.returns else "None"
        if decorators & {"property", "cached_property"}:
            kind, signature = "property", f"{name}\n:type: {returns}"
        else:
            kind = "method" if in_class else "function"
            signature = f"{name}{_parameters(node)} -> {returns}"
            signature += "\n:classmethod:" * ("classmethod" in decorators)
    else:
        kind, signature = "attribute" if in_class else "data", name
        if isinstance(node, ast.AnnAssign):
            signature += f"\n:type: {ast.unparse(node.annotation)}"
            if in_class and node.value and not isinstance(node.value, ast.Call):
                signature += f"\n:value: {ast.unparse(node.value)}"
    signature += "\n:no-contents-entry:" * in_class
    fence = "`" * (4 if in_class else 5)  # Longer than any fence within it.
    return "\n\n".join([f"{fence}{{py:{kind}}} {signature}", *body, fence])


def _parameters(function: ast.FunctionDef) -> str:
    first, _, rest = (written := ast.unparse(function.args)).partition(", ")
    return f"({rest if first in ('self', 'cls') else written})"
