"""Stops a real install at each of its steps, and finds all of it done or none.

A step is a call that changes a file of the environment, by whlfit, pip or uv. Each step is stopped in
one of the ways, and each kind of step, such as pip's removal of an old file, in all of them. The seed
picks which. WHLFIT_TEST_STOPS=all takes every step in every way, and a number is another seed.
"""

import os
import random
import re
import shutil
import signal
import subprocess

import pytest
from support.binaries import FIXTURES, library, wheel
from support.program import PROGRAM, whlfit
from support.state import changed, state_of
from support.torches import Environment

CHOICE = os.environ.get("WHLFIT_TEST_STOPS", "1")
WAYS = {
    "an error": "error",
    "a full disk": "full",
    "Ctrl-C": int(signal.SIGINT),
    "SIGTERM": int(signal.SIGTERM),
    "SIGKILL": int(signal.SIGKILL),
}
FAILS_IN_PLACE = "import sys\nassert not __file__.startswith(sys.prefix)\n"


class Trial:
    """An upgrade that removes, adds and overwrites files, one of them another package's."""

    def __init__(self, folder, installer, init=""):
        self.folder = folder
        self.env = env = Environment(folder / "env", None, pip=installer == "pip")
        script = {"demo-1.0.dist-info/entry_points.txt": "[console_scripts]\nold = demo:main\n"}
        old = wheel(folder, {"demo/gone/__init__.py": "", "space/both.py": "", **script})
        other = wheel(folder, {"space/both.py": "", "space/taken.py": "old = 1"}, name="other")
        subprocess.run(["uv", "pip", "install", "--offline", *env.option, old, other], check=True)
        (env.prefix / ".lock").unlink()  # uv will make it again.
        assert env.import_error("demo.gone, other, space.taken") == ""
        files = {
            "demo/__init__.py": init,
            "space/taken.py": "new = 1",
            "demo-2.0.data/data/share/demo.txt": "",
            "demo-2.0.dist-info/entry_points.txt": "[console_scripts]\nnew = demo:main\n",
        }
        self.wheel = wheel(folder, files, version="2.0")
        shutil.copytree(env.prefix, folder / "pristine", symlinks=True)
        self.before = state_of(env.prefix)
        (folder / "stopper.so").write_bytes(library(FIXTURES / "stopper.cpp"))

    def run(self, at=0, by="error"):
        """Returns the exit code, what was said, and the steps that were taken."""
        shutil.rmtree(self.env.prefix)
        shutil.copytree(self.folder / "pristine", self.env.prefix, symlinks=True)
        (self.folder / "state").write_bytes(bytes(64))
        (self.folder / "log").write_text("")
        variables = {
            "LD_PRELOAD": self.folder / "stopper.so",
            "STOP_UNDER": f"{self.env.prefix}/",
            "STOP_STATE": self.folder / "state",
            "STOP_LOG": self.folder / "log",
            "STOP_AT": at,
            "STOP_BY": by,
        }
        done = subprocess.run(
            [PROGRAM, "install", "--offline", self.wheel, *self.env.option],
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        steps = [line.split(" ", 3) for line in (self.folder / "log").read_text().splitlines()]
        return done.returncode, " ".join(done.stderr.split()), steps

    def outline(self):
        """The state, less what holds the time of the install, and a lock that uv can do without."""
        state = state_of(self.env.prefix)
        kept = [path for path in state if not {"__pycache__", ".lock"} & set(path.parts)]
        return {p: p.name in ("RECORD", "uv_cache.json") or state[p] for p in kept}


def pick(steps, way):
    """The numbers of the steps to stop at in this way."""
    kinds, turns = {}, 0
    for before, (number, who, call, path) in zip([steps[0], *steps], steps):
        turns += before[1] != who
        own = re.search(r"\.whlfit-\w+(/[a-z]+)?", path)
        kinds.setdefault((turns, call, own and own[0]), []).append(int(number))
    picked = []
    for kind, numbers in kinds.items():
        random.Random(f"{CHOICE} {kind}").shuffle(numbers)
        turn = list(WAYS).index(way) % len(numbers)
        picked += numbers if CHOICE == "all" else numbers[turn :: len(WAYS)]
    return sorted(picked)


def recover(trial):
    """Returns whether there was anything to recover, which doctor must have said."""
    unfinished = (trial.env.site / ".whlfit-journal/journal").exists()
    assert ("install-unfinished" in whlfit("doctor", *trial.env.option).codes) == unfinished
    assert whlfit("install", "--recover", *trial.env.option).exit == 0
    return unfinished


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_stopped_install_is_all_or_nothing(tmp_path, installer, way):
    trial = Trial(tmp_path, installer)
    code, said, steps = trial.run()
    assert (code, trial.env.import_error("demo, space.both")) == (0, ""), said
    assert sum(who == "child" for _, who, _, _ in steps) > 15, "the installer's steps are seen"
    planned, undone = trial.outline(), 0

    for at in pick(steps, way):
        code, said, _ = trial.run(at, WAYS[way])
        where = f"at {steps[at - 1]}: exit {code}: {said}"
        # whlfit's own files stay where it is killed, or where removing them is what fails.
        if way == "SIGKILL" or (way == "an error" and ".whlfit-" in steps[at - 1][3]):
            undone += recover(trial)
        is_as_before = not changed(trial.before, state_of(trial.env.prefix))
        if not is_as_before:
            assert changed(planned, trial.outline()) == [], where
        if code >= 0:
            assert is_as_before == (code != 0), where
        else:
            assert (code, "incompatible" in said) == (-WAYS[way], False), where
        if "as it was" in said or "nothing was changed" in said:
            assert is_as_before, where
            undone += "put back" in said
    assert undone >= 3, "some stops came while the environment was half changed"


@pytest.mark.parametrize("way", ["a full disk", "Ctrl-C", "SIGKILL"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_stopped_undo_still_ends_as_before(tmp_path, installer, way):
    trial = Trial(tmp_path, installer, FAILS_IN_PLACE)
    code, said, steps = trial.run()
    assert (code, "as it was" in said) == (1, True), said
    first = next(
        int(number)
        for number, _, call, path in steps
        if call == "remove" and path.endswith("/reserve")
    )
    for at in pick(steps[first - 1 :], way):
        code, said, _ = trial.run(at, WAYS[way])
        # A disk that others keep full cannot take a folder, and whlfit must say so.
        if way == "SIGKILL" or (way == "a full disk" and "could not be put back" in said):
            recover(trial)
        assert changed(trial.before, state_of(trial.env.prefix)) == [], f"{steps[at - 1]}: {said}"
