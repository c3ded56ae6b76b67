"""Describing ONNX and MindIR files."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from sorus._formats.models import read_graph
from sorus.inspection.report import Report
from sorus.inspection.weights import describe_values


def describe(path: Path, report: Report) -> None:
    graph = read_graph(path)
    report.facts |= {"written by": graph.producer, "nodes": len(graph.nodes)}
    report.facts["outputs"] = ", ".join(graph.outputs)
    ports = [(name, str(shape), dtype.name) for name, dtype, shape in graph.inputs]
    report.add_table(("input", "shape", "dtype"), ports)
    operators = Counter(node.operator for node in graph.nodes)
    report.add_table(("operator", "nodes"), operators.most_common())
    describe_values(graph.parameters.values(), report)
    report.suspect("Operators that Sorus cannot run", graph.unsupported())
    read = {name for node in graph.nodes for name in node.inputs}.union(graph.outputs)
    report.suspect(
        "Inputs that nothing reads", [p.name for p in graph.inputs if p.name not in read]
    )
