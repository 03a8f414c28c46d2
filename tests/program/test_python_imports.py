"""The modules of the Python package import each other in one direction."""

import ast
import graphlib

from program import ROOT


def imports_of(path):
    """Those in functions and under TYPE_CHECKING too."""
    found = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom) and node.level]
    return {node.module or alias.name for node in found for alias in node.names}


def test_no_module_imports_itself_through_others():
    imports = {path.stem: imports_of(path) for path in (ROOT / "python/millrace").glob("*.py")}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_endpoint") < order.index("_sink") < order.index("_pipeline")
