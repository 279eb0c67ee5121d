"""Cuts the function that Inductor generates into statements, and each of those into a pattern and its atoms.

An atom is a numbered name, such as `buf7`, or a tuple of sizes. A function has thousands of statements but few
patterns, so only the patterns are parsed.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

Pattern = tuple[str | None, ...]
"""A statement's text in pieces, with None for each atom."""

# The name of a function, an attribute's owner or a keyword is no atom, and nor is one as long as a kernel's.
_NAME, _SIZES = r"[A-Za-z_]{1,24}\d\w{0,8}(?![\w.(]|=[^=])", r"\(\d+,[\d, ]*\)"
_MARK_AND_ATOM = re.compile(f"([ (=[])({_NAME}|{_SIZES})")
_GOES_ON = re.compile(r"[)\]}]|(else|elif|except|finally)\b")


def dotted_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def nodes_in(root: ast.AST) -> list[ast.AST]:
    """What `ast.walk` gives, but for constants and the contexts of names."""
    found = [root]
    for each in found:
        children: Iterable[ast.AST]
        if type(each) is ast.Name:
            continue
        if type(each) is ast.Tuple:
            children = each.elts
        elif type(each) is ast.Call:
            children = each.func, *each.args, *each.keywords
        elif type(each) is ast.Attribute or type(each) is ast.keyword or type(each) is ast.Expr:
            children = (each.value,)
        elif type(each) is ast.Assign:
            children = *each.targets, each.value
        elif type(each) is ast.Delete:
            children = each.targets
        else:
            children = ast.iter_child_nodes(each)
        found += [child for child in children if type(child) is not ast.Constant]
    return found


def _lines_of(function: Any, lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The number, indent and text of each line in the body of `call`. Any other function gives none."""
    first = function.__code__.co_firstlineno if inspect.isfunction(function) else 0
    margin, keyword, _ = lines[first - 1].partition("def call(") if 0 < first <= len(lines) else ("", "", "")
    for number, line in enumerate(lines[first:] if keyword else [], first + 1):
        text = line.lstrip()
        if text and text[0] != "#":
            if len(line) - len(text) <= len(margin):
                return
            yield number, len(line) - len(text), text


def statements_of(function: Any, lines: list[str], opened: str) -> list[tuple[int, str]]:
    """The first line and the text of each statement. A block that starts with `opened` gives those inside it."""
    spans: list[tuple[int, int, str]] = []
    level = None  # The indent of the latest statement.
    for number, indent, text in _lines_of(function, lines):
        if level is not None and (indent > level or (text[0] in ")]}ef" and _GOES_ON.match(text))):
            spans[-1] = spans[-1][0], number, ""
        elif text == opened:
            level = None
        else:
            spans.append((number, number, text))
            level = indent
    found = []
    for first, last, text in spans:
        if not text:
            found.append((first, textwrap.dedent("\n".join(lines[first - 1 : last]))))
        elif ";" in text or (text.startswith("del ") and "," in text):
            found += [(first, each) for each in _take_apart(text)]
        else:
            found.append((first, text))
    return found


def _code_in(text: str) -> str:
    """The text up to its first string or comment."""
    return text.partition("#")[0].partition("'")[0].partition('"')[0]


def _take_apart(line: str) -> list[str]:
    """Each statement of the line, and each name that it deletes, may belong to another part of the graph."""
    code = line.partition("#")[0].rstrip("; ")
    if _code_in(code) != code or ":" in code:
        return [line]
    found = []
    for each in map(str.strip, code.split(";")):
        names = each.removeprefix("del ").replace(",", " ").split()
        is_deletion = each.startswith("del ") and all(map(str.isidentifier, names))
        found += [f"del {name}" for name in names] if is_deletion else [each]
    return found


def pattern_of(text: str) -> tuple[Pattern, list[str]]:
    """It gives the atoms too. None is looked for from the first string or comment on."""
    code = _code_in(text)
    pieces = _MARK_AND_ATOM.split(" " + code)
    atoms = pieces[2::3]
    pieces[2::3] = [None] * len(atoms)
    return (*pieces, text[len(code) :]), atoms


def parse_pattern(pattern: Pattern) -> tuple[ast.stmt, dict[str, int]]:
    """A name stands for each atom. It gives the atom's index for each of those names."""
    holes = {f"graphtree_{index}": index for index in range(pattern.count(None))}
    names = iter(holes)
    body = ast.parse("".join([next(names) if each is None else each for each in pattern]).lstrip()).body
    return body[0] if len(body) == 1 else ast.If(ast.Constant(True), body, []), holes


def parse_in_place(statements: Iterable[tuple[int, str]]) -> list[ast.stmt]:
    """They keep their line numbers, so that a traceback shows the real code."""
    pieces, reached = [], 0
    for number, text in statements:
        pieces += ["; " if number == reached else "\n" * (number - max(reached, 1)), text]
        reached = number + text.count("\n")
    return ast.parse("".join(pieces)).body
