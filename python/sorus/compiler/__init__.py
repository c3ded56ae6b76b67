"""The graph compiler behind `jit`, `GRAPH_MODE` and `Model`, and what it can tell about itself."""

from sorus.compiler._report import Report, explain

__all__ = ["Report", "explain"]
