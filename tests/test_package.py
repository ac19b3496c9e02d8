"""Tests of what `./dev package` leaves in dist/. CI runs them after building it."""

import json
import os
import subprocess
import sys
import tarfile

import pytest
from support.binaries import ROOT, library
from support.program import described
from support.torches import Environment, extension_wheel

WHEEL = next((ROOT / "dist").glob("*.whl"), None)
pytestmark = pytest.mark.skipif(not WHEEL, reason="run ./dev package first")


def target_python(*command, **variables):
    output = subprocess.check_output(
        [*command, "env", "--json"], env={**os.environ, **variables}, cwd="/"
    )
    return json.loads(output)["target"]["python"]["executable"]


def test_the_wheel_installs_a_native_program_that_needs_only_glibc(env):
    assert WHEEL.stat().st_size < 20e6
    assert env.run("-m", "pip", "install", "--no-index", WHEEL).returncode == 0
    loaded = subprocess.check_output(["ldd", env.prefix / "bin/whlfit"], text=True).splitlines()
    outside = {
        line.split()[0].split(".")[0]
        for line in loaded
        if "=>" in line and str(env.prefix) not in line
    }
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libresolv"}
    assert target_python(env.python, "-m", "whlfit") == str(env.python)


def test_as_a_tool_it_judges_the_users_environment(tmp_path):
    user = Environment(tmp_path / "user")
    path = f"{user.prefix}/bin:{os.environ['PATH']}"
    uvx = ["uvx", "--offline", "--python", sys.executable, "--from", WHEEL, "whlfit"]
    assert target_python(*uvx, PATH=path).startswith(str(user.prefix))


def test_the_archive_runs_from_anywhere(tmp_path):
    with tarfile.open(next((ROOT / "dist").glob("*.tar.gz"))) as archive:
        archive.extractall("some where", filter="data")
    (program,) = tmp_path.glob("some where/*/bin/whlfit")
    assert (
        subprocess.run(
            [program, "check", extension_wheel(tmp_path), *described()], env={}
        ).returncode
        == 0
    )
    (tmp_path / "old.so").write_bytes(library("", "libstdc++.so.6", versions="GLIBCXX_3.4 { *; };"))
    assert subprocess.run([program, "--version"], env={"LD_PRELOAD": "./old.so"}).returncode == 0
    assert (program.parent.parent / "share/licenses/whlfit/liblief").is_dir()
    assert subprocess.run(["grep", "-rq", str(ROOT), "some where"]).returncode == 1
