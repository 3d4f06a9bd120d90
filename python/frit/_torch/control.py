"""The steps of an exported graph. Its branches and loops are graphs too, and become frit's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import frit

from . import translate
from .translate import Step


class _Body:
    """A branch or a loop's body. As a step, it gives itself to the node that will call it."""

    def __init__(self, name: str, graph: Any, missing: dict[str, str]) -> None:
        self.name, self.steps = name, _steps(graph, missing)
        self.inputs = [node.name for node in graph.find_nodes(op="placeholder")]
        self.results = translate.template(graph.output_node().args[0])

    def take(self, values: dict[str, Any]) -> None:
        values[self.name] = self

    def __call__(self, *arguments: Any) -> Any:
        values = dict(zip(self.inputs, arguments, strict=True))
        for step in self.steps:
            step.take(values)
        return translate.filled(self.results, values)


def _cond(holds: Any, yes: _Body, no: _Body, operands: list[Any]) -> Any:
    return frit.cond(holds.reshape(()) if frit.is_tensor(holds) else holds, yes, no, operands)


def _while_loop(goes_on: _Body, body: _Body, first: list[Any], fixed: list[Any]) -> Any:
    return frit.while_loop(lambda *x: goes_on(*x, *fixed), lambda *x: body(*x, *fixed), first)


def _scan(body: _Body, first: list[Any], rows: list[Any], fixed: list[Any]) -> Any:
    def step(carry: list[Any], row: list[Any]) -> Any:
        results = body(*carry, *row, *fixed)
        return results[: len(first)], results[len(first) :]

    last, stacked = frit.scan(step, first, rows)
    return [*last, *stacked]


_RULES: dict[str, Callable[..., Any]] = {
    "cond": _cond,
    "while_loop": _while_loop,
    "scan": _scan,
    "map_impl": lambda body, rows, fixed: _scan(body, [], rows, fixed),
}


def _steps(graph: Any, missing: dict[str, str]) -> list[Step | _Body]:
    steps: list[Step | _Body] = []
    for node in graph.nodes:
        name = translate.name_of(node.target)
        try:
            if node.op == "call_function":
                steps.append(Step(node, _RULES.get(name)))
            elif node.op == "get_attr":
                inner = graph.owning_module.get_submodule(node.target).graph
                steps.append(_Body(node.name, inner, missing))
        except NotImplementedError as error:
            missing[name] = str(error)
    return steps


def steps_of(graph: Any) -> list[Step | _Body]:
    missing: dict[str, str] = {}
    steps = _steps(graph, missing)
    if missing:
        listed = "".join(f"\n    {name}: {reason}" for name, reason in missing.items())
        raise NotImplementedError(f"the module cannot be converted, because of:{listed}")
    return steps
