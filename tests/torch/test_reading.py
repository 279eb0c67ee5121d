"""Statements that look alike are parsed once, and ops that do the same work are captured once."""

import ast

import pytest
import torch
from torch import nn

from graphtree.torch import _sections, _syntax

WRAPPER = """
def call(args):
    arg0_1, relu, s7 = args
    with opened():
        # A comment; with 'buf9' in it.
        buf0 = make((4, 8), (8,), (), (s7, 2), -1e5, torch.float32); del arg0_1, relu  # reuse
        kernel_2.run(buf0, buf0[0], [buf1, (1, 2)], 2*s7, beta1=buf2.item(), stream=stream0)
        check(buf0, "a buf1; #2", buf3, 'x')
        if s7 ==buf4:

            del buf0
        elif f(1, 2):
            pass
        else:
            buf5 = 1
        buf6 = op(
            buf0,
        )
    return (buf0, )
after = 1
"""


class Restorer(ast.NodeTransformer):
    def __init__(self, atoms):
        self.atoms = atoms

    def visit_Name(self, node):
        return ast.parse(self.atoms[node.id]).body[0].value if node.id in self.atoms else node


@pytest.mark.only_on("cpu")
def test_patterns_and_atoms_give_the_statements_that_python_reads():
    namespace = {}
    exec(WRAPPER, namespace)  # noqa: S102 (Inductor loads its wrapper so too)
    statements = _syntax.statements_of(namespace["call"], WRAPPER.split("\n"), "with opened():")
    first, block, last = ast.parse(WRAPPER.replace("arg0_1, relu  #", "arg0_1; del relu  #")).body[0].body
    expected = [(each.lineno, ast.unparse(each)) for each in (first, *block.body, last)]
    assert [(each.lineno, ast.unparse(each)) for each in _syntax.parse_in_place(statements)] == expected
    found = []
    for line, text in statements:
        pattern, atoms = _syntax.pattern_of(text)
        node, holes = _syntax.parse_pattern(pattern)
        found.append(
            (line, ast.unparse(Restorer({name: atoms[at] for name, at in holes.items()}).visit(node)))
        )
    assert found == expected
    assert _syntax.pattern_of("buf1 = f(arg2_1, (3, 4))")[0] == _syntax.pattern_of("buf7 = f(buf8, (5,))")[0]


@pytest.mark.only_on("cuda")
def test_like_layers_are_captured_once(compare, monkeypatch):
    runs, run = [], _sections.Section._run
    monkeypatch.setattr(_sections.Section, "_run", lambda self, *rest: runs.append(self) or run(self, *rest))

    def program(compiled, device):
        model = nn.Sequential(*[each for _ in range(6) for each in (nn.Linear(8, 8), nn.Softmax(0))]).to(
            device
        )
        step = compiled(model)
        with torch.no_grad():
            return [step(torch.randn(4, 8, device=device)) for _ in range(4)]

    (graph,) = compare(program)
    assert graph.lifted_ops == 12 and len(runs) == 2 * len(set(runs)) <= 8


def test_ops_that_are_nearly_alike_stay_apart(compare):
    def function(x, w):
        products = [x @ w, x @ w.T, x @ x, x.T @ x, w[:4] @ x, w[4:] @ x]
        products += [
            torch.addmm(x, each, w, beta=beta) for each, beta in zip(products, (2, 3, 2.5), strict=False)
        ]
        return [*products, x.topk(3).values, x.topk(3, largest=False).values, w.topk(3).values]

    def program(compiled, device):
        step = compiled(function)
        return [each for _ in range(4) for each in step(*torch.randn(2, 8, 8, device=device).clone())]

    compare(program)
