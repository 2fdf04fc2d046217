"""Lists the names that users' programs depend on, in whichever txtriage is installed.

A release adds its own: `python surface.py PREFIX > released/surface-VERSION.json`, where PREFIX
holds the installed headers. No such file is ever changed.
"""

import inspect
import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click

from txtriage_base.installed import installed
from txtriage_cli.main import txtriage
from txtriage_control import Deployment

# Besides these modules' `__all__`, what the manual and the examples import.
PUBLIC_MODULES = ["txtriage", "txtriage_control"]
PUBLIC_NAMES = {
    "txtriage_base.installed": "installed",
    "txtriage_experiments.bench": "metered",
    "txtriage_experiments.demo": "demo_deployment",
    "txtriage_experiments.meter": "Meter",
    "txtriage_experiments.progress": "Progress",
    "txtriage_experiments.rungs": "Rung rung",
    "txtriage_experiments.slices": "Load Slice Spread gain throughput",
    "txtriage_experiments.summary": "limited_by summarise",
    "txtriage_mininet.emulation": "emulate",
    "txtriage_testbed.testbed": "Options Testbed",
    "txtriage_workloads": "resolve",
}
PROGRAMS = {
    "netsilo": [installed("bin/netsilo")],
    "txtriage-load": [installed("bin/txtriage-load")],
    "txtriage-ticker": [installed("bin/txtriage-ticker")],
    "txtriage_control": [sys.executable, "-m", "txtriage_control"],
    "txtriage_fastswitch": [sys.executable, "-m", "txtriage_fastswitch"],
}


def parameters(thing):
    """`*name` can only be given by keyword, and `name=` has a default. Data has none."""
    if not callable(thing) or (isinstance(thing, type) and issubclass(thing, dict | Exception)):
        return []
    return [
        "*" * (one.kind is one.KEYWORD_ONLY) + one.name + "=" * (one.default is not one.empty)
        for one in inspect.signature(thing).parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]


def members(kind):
    for base in kind.__mro__:
        if base.__module__.startswith("txtriage"):
            names = [*vars(base), *inspect.get_annotations(base)]
            yield from (name for name in names if not name.startswith(("_", "model_")))


def python_names():
    named = {module: import_module(module).__all__ for module in PUBLIC_MODULES}
    named |= {module: names.split() for module, names in PUBLIC_NAMES.items()}
    for module, names in named.items():
        for name in names:
            thing = getattr(import_module(module), name)
            yield f"{module}.{name}", parameters(thing)
            for member in members(thing) if isinstance(thing, type) else ():
                yield f"{module}.{name}.{member}", parameters(getattr(thing, member, None))


def flags():
    context = click.Context(txtriage)
    for name in txtriage.list_commands(context):
        yield f"txtriage {name}"
        for parameter in txtriage.get_command(context, name).params:
            yield from (f"txtriage {name} {flag}" for flag in parameter.opts if flag[0] == "-")
    for name, argv in PROGRAMS.items():
        usage = subprocess.run([*argv, "--help"], capture_output=True, text=True, check=True).stdout
        yield from (f"{name} {flag}" for flag in re.findall(r"--[a-z][\w-]*", usage))


def file_keys():
    schema = Deployment.model_json_schema()
    for section, model in [("Deployment", schema), *schema["$defs"].items()]:
        yield from (f"{section}.{key}" for key in model.get("properties", ()))


def surface(prefix):
    headers = Path(prefix, "include")
    return {
        "python": dict(python_names()),
        "flags": sorted(set(flags())),
        "keys": sorted(file_keys()),
        "headers": sorted(str(path.relative_to(headers)) for path in headers.rglob("*.h")),
    }


if __name__ == "__main__":
    print(json.dumps(surface(sys.argv[1]), indent=1))
