"""tree-sitter's parser for Rust."""

from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType

import tree_sitter

_PACKAGE = "tree_sitter_rust"


@cache
def rust_parser() -> tree_sitter.Parser:
    grammar = _compiled_part() or import_module(_PACKAGE)
    return tree_sitter.Parser(tree_sitter.Language(grammar.language()))


def _compiled_part() -> ModuleType | None:
    """The package around it imports fifteen modules, for its highlighting queries. None if it is laid out otherwise."""
    package = find_spec(_PACKAGE)
    spec = package and PathFinder.find_spec(f"{_PACKAGE}._binding", package.submodule_search_locations)
    if not (spec and spec.loader):
        return None
    binding = module_from_spec(spec)
    spec.loader.exec_module(binding)
    return binding if hasattr(binding, "language") else None
