"""An index with two torches and what is built on each, for tests of whole projects."""

import shutil
import subprocess
import sys
from pathlib import Path

from .binaries import ROOT, source_archive, wheel
from .program import whlfit
from .server import OFFICIAL
from .torches import Environment, extension_wheel, torch_wheels

OLD, NEW = "2.2.2+cu121", "2.4.0+cu121"
UV = shutil.which("uv", path=Path(sys.executable).parent) or "uv"
OLD_UV = ROOT / ".deps/old-uv/bin/uv"


def requires(lines):
    return "\n".join(f"Requires-Dist: {line}" for line in lines)


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def versions(report):
    """What `lock` has chosen, or what `check` has judged."""
    rows = report.get("wheels") or [r["chosen"] for r in report["results"] if r["chosen"]]
    return {row["name"]: row["version"] for row in rows}


def pyproject(*dependencies, more="", folder=".", name="app"):
    Path(folder).mkdir(exist_ok=True, parents=True)
    Path(folder, "pyproject.toml").write_text(
        f"[project]\nname = '{name}'\nversion = '1'\nrequires-python = '>=3.10'\n"
        f"dependencies = {list(dependencies)}\n{more}"
    )


class Shop:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.wheels = folder / "wheels"
        self.env = Environment(folder / "bare", None, pip=True)
        self.built = folder / "was-built"
        self.torches = {torch: torch_wheels(self.wheels, torch) for torch in (OLD, NEW)}
        for path in {path for both in self.torches.values() for path in both}:
            self.list(path)

    def list(self, path):
        self.server.index(path.name.split("-")[0].replace("_", "-"), path)
        return path

    def pure(self, name, version="1.0", needs=(), **options):
        tag, metadata = "py3-none-any", requires(needs)
        return self.list(
            wheel(self.wheels, None, name, version, tag=tag, metadata=metadata, **options)
        )

    def extension(self, name, version, torch, needs=("torch",), **options):
        return self.list(
            extension_wheel(
                self.wheels, torch, name, version=version, metadata=requires(needs), **options
            )
        )

    def flash_attn(self, version, torch, needs=("torch",)):
        """As on GitHub: its label is in its name, and not in its metadata."""
        label = f"cu12torch{torch[:3]}cxx11abiFALSE"
        path = extension_wheel(
            self.wheels, torch, "flash_attn", version=version, label=label, metadata=requires(needs)
        )
        self.server.release(OFFICIAL, f"v{version}-{torch[:3]}", path)
        return path

    def sources(self, name, version="1.0", needs=(), files=(), setup=""):
        """Any run of its setup.py makes the file `built`."""
        members = {
            "PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{name}.egg-info/requires.txt": "\n".join(needs),
            "setup.py": f"open({str(self.built)!r}, 'w').close()\n{setup}\n",
            **dict.fromkeys(files, ""),
        }
        return self.list(source_archive(self.wheels, name, version, members))

    def lock(self, *lines, options=()):
        if lines:
            Path("requirements.in").write_text("\n".join(lines) + "\n")
        return whlfit("lock", *self.env.option, *options)

    def check(self, *lines, options=(), path="."):
        if lines:
            Path("requirements.txt").write_text("\n".join(lines) + "\n")
        return whlfit("check", path, *self.env.option, *options)

    def installed_from(self, lock, installer):
        """A new environment, in which that installer has put the lock and finds it consistent."""
        env = Environment(self.folder / f"by-{installer}", None, pip=True)
        if installer == "pip":
            run(env.python, "-m", "pip", "install", "-r", lock)
        else:
            run(UV, "pip", "install", *env.option, "-r", lock)
        run(env.python, "-m", "pip", "check")
        return env
