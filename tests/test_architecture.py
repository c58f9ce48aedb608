"""What import-linter's layers do not cover."""

import inspect
from graphlib import TopologicalSorter

import grimp
import pytest

import crywolf as cw


def test_no_files_import_each_other():
    graph = grimp.build_graph("crywolf", cache_dir=None)
    modules = graph.modules - {"crywolf"}  # Its names load late, so that layers can use them.
    imports = {each: graph.find_modules_directly_imported_by(each) & modules for each in modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(modules)


@pytest.mark.parametrize(
    "name", [name for name in cw.__all__ if inspect.isfunction(getattr(cw, name))]
)
def test_every_public_function_has_an_example(name):
    assert ">>> " in getattr(cw, name).__doc__
