import pkgutil
from importlib.machinery import PathFinder
from pathlib import Path

import ckpt_tool
from ckpt_tool.cli.imports import OwnModules

PACKAGE = Path(ckpt_tool.__file__).parent


def test_every_module_is_found_as_python_finds_it_and_packages_are_left_to_python():
    for marker in PACKAGE.rglob("__init__.py"):
        path = [str(marker.parent)]
        prefix = ".".join(marker.parent.relative_to(PACKAGE.parent).parts) + "."
        for _, name, is_package in pkgutil.iter_modules(path, prefix):
            assert OwnModules.find_spec(name, path) == (None if is_package else PathFinder.find_spec(name, path))


def test_other_packages_and_a_zipped_install_are_left_to_python():
    assert OwnModules.find_spec("other.__main__", [str(PACKAGE)]) is None
    assert OwnModules.find_spec("ckpt_tool", None) is None
    assert OwnModules.find_spec("ckpt_tool.__main__", ["ckpt.zip/ckpt_tool"]) is None
