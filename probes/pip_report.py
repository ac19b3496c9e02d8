"""Has the environment's pip write its installation report, and install nothing.

Arguments: the report's path, a folder of metadata that pip is to see first, a folder for the wheels
that it downloads on the way, and then the arguments of `pip install`.
"""

from __future__ import annotations

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # Files in the current folder must not stand in for pip.

import contextlib
import json
import logging
import os
import re
import runpy
from typing import Any

import pip

report, stand_ins, downloads, *arguments = sys.argv[1:]


def keep_downloads(event: str, details: tuple[Any, ...]) -> None:
    """Before 25.3 a dry run downloads every wheel and deletes it. This saves a second download."""
    if event == "shutil.rmtree" and str(details[0]).startswith(os.environ["TMPDIR"]):
        for folder, _, names in os.walk(details[0]):
            for name in names:
                if name.endswith(".whl"):
                    with contextlib.suppress(OSError):
                        os.replace(os.path.join(folder, name), os.path.join(downloads, name))


def refuse_builds(event: str, details: tuple[Any, ...]) -> None:
    """pip builds what a URL names even under --only-binary, and does so in a child process."""
    if event != "subprocess.Popen" or "--only-binary=:all:" not in arguments:
        return
    _, command, folder, _ = details
    if any("_in_process.py" in str(word) or word == "egg_info" for word in command):
        # pip unpacks sources into a folder that it names after the package.
        unpacked = re.search(r"/pip-install-[^/]+/([^/]+)_[0-9a-f]{32}", str(folder))
        name = re.sub(r"[-_.]+", "-", unpacked[1] if unpacked else os.path.basename(folder)).lower()
        if f"--no-binary={name}" not in arguments:
            with open(report, "w", encoding="utf-8") as file:
                json.dump({"needs_build": name}, file)
            os._exit(0)


def tell_outages(record: logging.LogRecord) -> bool:
    """pip takes an index that is down for one without the package, and says so only with -vv."""
    if str(record.msg).startswith("Could not fetch URL") and not re.search(
        r"\b40[34] Client Error", record.getMessage()
    ):
        record.levelno = logging.WARNING
    return True


def version_of(requirement: Any) -> str:
    link = requirement.link
    return str(link.filename.split("-")[1] if link.is_wheel else requirement.metadata["Version"])


def write_report(requirements: list[Any], *_: Any, **__: Any) -> list[Any]:
    """Takes the place of pip's last step, and writes the part of the report that whlfit reads."""
    items = [
        {
            "metadata": {"name": one.name, "version": version_of(one)},
            "download_info": {"url": one.link.url},
            "is_direct": one.original_link is not None,
        }
        for one in requirements
    ]
    with open(report, "w", encoding="utf-8") as file:
        json.dump({"install": items}, file)
    return []


sys.path.insert(0, stand_ins)
sys.addaudithook(keep_downloads)
sys.addaudithook(refuse_builds)
collector = logging.getLogger("pip._internal.index.collector")
collector.setLevel(logging.DEBUG)
collector.addFilter(tell_outages)
if [int(number) for number in re.findall(r"\d+", pip.__version__)[:2]] >= [22, 2]:
    arguments += ["--dry-run", "--report", report]
else:
    # These releases have no report. They will never change, so their insides can be relied on.
    from pip._internal.commands import install

    if not hasattr(install, "install_given_reqs"):
        sys.exit(f"pip {pip.__version__} is too old to say what it would install")
    install.install_given_reqs = write_report

sys.argv = ["pip", "install", *arguments]
runpy.run_module("pip", run_name="__main__")
