"""Imports modules and opens libraries, and logs how each attempt went.

Its argument is a JSON file with `steps`, `log` and, for packages that are not installed yet, a
`stage` that takes the place of `site`. The log gets a line of JSON as each step ends, so the first
step without a line is the one that crashed or hung.
"""

from __future__ import annotations

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # The current folder must not stand in for what was installed.

import contextlib
import ctypes
import functools
import gc
import importlib.util
import json
import os
import re
import site
import traceback
from types import ModuleType


def take_stage(stage: str, real: str, path_files: list[str]) -> None:
    places = [n for n, folder in enumerate(sys.path) if os.path.realpath(folder) == real]
    for place in places:
        sys.path[place] = stage
    if not places:
        sys.path.append(stage)
    for name in path_files:
        site.addpackage(stage, name, None)


def other_copy(name: str, expected: str) -> str:
    """The file that the name leads to, where that is not the expected one."""
    spec = importlib.util.find_spec(name)
    found = spec.origin if spec and spec.has_location and spec.origin else expected
    # A package may hold both a module's source and its compiled form.
    same = os.path.realpath(os.path.dirname(found)) == os.path.realpath(os.path.dirname(expected))
    return "" if same else found


@functools.lru_cache(maxsize=None)
def unlisted_modules(package: str) -> list[ModuleType]:
    """OpenCV, for one, takes its compiled module out of sys.modules. One look serves a package."""
    gc.collect()  # A module that failed to start is garbage.
    return [found for found in gc.get_objects() if type(found) is ModuleType]


def is_in_use(name: str, path: str) -> bool:
    """Whether its package has loaded it already, perhaps under another name."""
    modules = [*sys.modules.values(), *unlisted_modules(name.split(".")[0])]
    files = [getattr(module, "__dict__", {}).get("__file__") for module in modules]
    torch = sys.modules.get("torch")
    files += getattr(getattr(torch, "ops", None), "loaded_libraries", [])
    # Modules in different folders often share a name.
    ending = "/".join(path.split("/")[-2 if "." in name else -1 :])
    return any(isinstance(file, str) and file.endswith(ending) for file in files)


def has_other_name(name: str, path: str) -> bool:
    """An import hook may serve its folder as part of another package, as numba-cuda's does."""
    return any(
        getattr(module, "__dict__", {}).get("__file__") == path
        for other, module in list(sys.modules.items())
        if name.endswith(f".{other}")
    )


def lacks_other_package(error: ImportError, name: str) -> bool:
    """Whether it comes down to an optional dependency that is not installed."""
    match = re.search(r"No module named '(\w+)", f"{error} {error.__cause__}")
    return match is not None and match[1] != name.split(".")[0]


def import_part(name: str, path: str) -> None:
    """Runs a compiled module's own start-up, which its package may have put off or hushed up."""
    try:
        if not is_in_use(name, path):
            importlib.import_module(name)
    except ImportError as error:
        # Two modules that import each other may work only when the other comes first.
        is_circular = f"partially initialized module {name!r}" in str(error)
        if not is_circular and not lacks_other_package(error, name):
            raise
    except SystemError as error:
        if "without raising an exception" not in str(error):
            raise  # That one comes from a library that only poses as a module.
    except Exception:
        if not has_other_name(name, path):
            raise


def attempt(step: dict[str, str]) -> dict[str, str | bool]:
    try:
        if step["kind"] == "library":
            ctypes.CDLL(step["path"])
        elif step["kind"] == "front":
            with contextlib.suppress(Exception):
                importlib.import_module(step["module"])
        elif step["kind"] == "part":
            import_part(step["module"], step["path"])
        elif step["path"] and (found := other_copy(step["module"], step["path"])):
            return {"found": found}
        else:
            importlib.import_module(step["module"])
    except BaseException:
        lines = traceback.format_exc().splitlines()
        ours = ('File "<frozen', 'File "<string>', "importlib/__init__.py", "_gcd_import(")
        kept = [line for line in lines if not any(mark in line for mark in ours)]
        parent = step["module"].rpartition(".")[0]
        text = "\n".join(kept).encode(errors="replace").decode()
        return {"error": text, "package": bool(parent) and parent not in sys.modules}
    return {}


def main() -> None:
    with open(sys.argv.pop(), encoding="utf-8") as file:
        job = json.load(file)
    if job["stage"]:
        take_stage(job["stage"], job["site"], job["path_files"])
    failed: set[str] = set()
    with open(job["log"], "w", encoding="utf-8") as log:
        for step in job["steps"]:
            result = {} if step["package"] in failed else attempt(step)
            if result and step["kind"] != "part":
                failed.add(step["package"])
            print(json.dumps(result), file=log, flush=True)
    os._exit(0)  # A package's threads must not keep the process alive.


main()
