"""An environment with an index of its own, for tests of `install`."""

import shutil
import subprocess
import sys
from pathlib import Path

from .binaries import PYTHON, source_archive, wheel
from .program import whlfit
from .state import changed, state_of
from .torches import Environment, torch_wheels

FAILS = "raise SystemError('broken on purpose')\n"
# Passes from the stage, so that the installer runs and there is something to undo.
FAILS_IN_PLACE = "assert '/stage/' in __file__, 'broken on purpose'\n"


class Scene:
    """Its index would gladly replace its torch."""

    def __init__(self, folder, server, installer):
        self.folder, self.server, self.installer = folder, server, installer
        self.env = Environment(folder / "env", pip=installer == "pip")
        self.site = self.env.site
        for path in torch_wheels(folder / "newer", "2.5.1+cu124"):
            server.index(path.name.split("-")[0].replace("_", "-"), path)

    def wheel(self, name="demo", version="1.0", needs=(), init="", files=None):
        return wheel(
            self.folder / "wheels",
            {f"{name}/__init__.py": f"version = '{version}'\n{init}", **(files or {})},
            name,
            version,
            tag="py3-none-any",
            metadata="\n".join(f"Requires-Dist: {line}" for line in needs),
        )

    def publish(self, name="demo", *details, **options):
        path = self.wheel(name, *details, **options)
        self.server.index(name.replace("_", "-"), path)
        return path

    def publish_sources(self, name, marker):
        """A package with no wheel, whose build makes the file `marker`."""
        built = self.wheel(name)
        members = {
            "PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'build'\n"
            "backend-path = ['.']\n",
            "build.py": f"import os, shutil\nopen({str(marker)!r}, 'w').close()\n"
            "def build_wheel(folder, *_, **__):\n"
            f"    return os.path.basename(shutil.copy({str(built)!r}, folder))\n",
        }
        path = source_archive(self.folder, name, "1.0", members)
        self.server.index(name, path)
        return f"{self.server.url}/files/{path.name}"

    def have(self, *details, **options):
        path = self.wheel(*details, **options)
        command = ["uv", "pip", "install", "-q", "--offline", "--no-deps", "--link-mode=copy"]
        subprocess.run([*command, *self.env.option, path], check=True)

    def requirements(self, *lines, name="requirements.txt"):
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return ["-r", self.folder / name]

    def install(self, *arguments, **options):
        return whlfit("install", *arguments, *self.env.option, **options)

    def without_change(self, *arguments, **options):
        """Runs an install that must leave every byte as it was."""
        before = state_of(self.env.prefix)
        report = self.install(*arguments, **options)
        assert changed(before, state_of(self.env.prefix)) == []
        return report

    def version(self, name="demo"):
        """Of what really imports, or else nothing."""
        return self.env.run("-Bc", f"import {name}; print({name}.version)").stdout.strip()


def changes(report):
    return {change["name"]: (change["from"], change["to"]) for change in report["changes"]}


def egg_info(folder, name="demo", tops="demo"):
    """What setuptools wrote in place of a RECORD."""
    return {
        f"{folder}/PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{folder}/top_level.txt": tops + "\n",
    }


def use_own_python(scene, prefix=Path(sys.base_prefix), version=PYTHON):
    """Points the scene at a Python that is no virtual environment, and borrows its library."""
    own = scene.folder / "python"
    library = own / f"lib/python{version}"
    scene.site = library / "site-packages"
    scene.site.mkdir(parents=True)
    for part in (prefix / library.relative_to(own)).iterdir():
        if part.name != "site-packages":
            (library / part.name).symlink_to(part)
    for part in (prefix / "lib").glob("*.so*"):
        (own / "lib" / part.name).symlink_to(part)
    for part in (prefix / scene.site.relative_to(own)).glob("pip*"):
        if scene.installer == "pip":
            (scene.site / part.name).symlink_to(part)
    (own / "bin").mkdir()
    scene.env.prefix = own
    scene.env.python = shutil.copy(prefix / "bin/python", own / "bin")
    scene.env.option = ["--python", scene.env.python]
