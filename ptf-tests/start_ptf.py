"""Starts PTF, which imports its cases by a method that Python 3.15 no longer has."""

import runpy
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType


def load_module(loader: SourceFileLoader) -> ModuleType:
    spec = spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = module_from_spec(spec)
    loader.exec_module(module)
    return module


if __name__ == "__main__":
    SourceFileLoader.load_module = load_module
    runpy.run_path(str(Path(sys.executable).with_name("ptf")), run_name="__main__")
