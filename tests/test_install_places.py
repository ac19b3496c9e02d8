"""Each kind of environment that `install` may be pointed at."""

import os
import shutil
import subprocess

import pytest
from support.binaries import ROOT
from support.installs import FAILS_IN_PLACE, changes, use_own_python
from support.program import PROGRAM, whlfit
from support.state import state_of

OLD_PIP = ROOT / ".deps/old-pip"
only_pip = pytest.mark.parametrize("scene", ["pip"], indirect=True)


def fails_and_then_succeeds(scene, *arguments):
    scene.publish("helper")
    scene.have()
    report = scene.without_change(
        scene.wheel("demo", "2.0", ["helper"], FAILS_IN_PLACE), *arguments
    )
    assert report.says("the environment is as it was")
    report = scene.install(scene.wheel("demo", "3.0", ["helper"]), *arguments)
    assert (report.exit, changes(report)) == (0, {"demo": ("1.0", "3.0"), "helper": (None, "1.0")})
    assert (scene.version(), scene.version("helper")) == ("3.0", "1.0")
    return report


def test_a_system_python(scene):
    use_own_python(scene)
    fails_and_then_succeeds(scene)


def test_a_conda_environment(scene):
    use_own_python(scene)
    (scene.env.prefix / "conda-meta").mkdir()
    fails_and_then_succeeds(scene)
    (scene.site / "demo-3.0.dist-info/INSTALLER").write_text("conda")
    assert scene.install(scene.wheel(version="4.0")).says("conda installed demo")


@only_pip
@pytest.mark.skipif(not OLD_PIP.exists(), reason="./dev test installs the old pip")
def test_pip_22(scene):
    use_own_python(scene, OLD_PIP, "3.9")
    assert scene.env.run("-m", "pip", "--version").stdout.startswith("pip 22.0")
    fails_and_then_succeeds(scene)


def test_a_virtual_environment_that_sees_the_systems_torch_gets_no_second(scene):
    systems = scene.site
    use_own_python(scene)
    shutil.copytree(systems, scene.site, ignore=shutil.ignore_patterns("pip*"), dirs_exist_ok=True)
    before = state_of(scene.site)
    system_site, inner = scene.site, scene.folder / "inner"
    scene.env.run("-m", "venv", "--without-pip", "--system-site-packages", inner, check=True)
    scene.env.prefix, scene.env.option = inner, ["--python", inner]
    scene.publish("helper", needs=["torch"])
    report = scene.install(scene.wheel(needs=["helper", "torch"]))
    assert (report.exit, set(changes(report))) == (0, {"demo", "helper"})
    scene.publish("fork", files={"torch/__init__.py": ""})
    assert scene.without_change(scene.wheel("other", needs=["fork"])).codes == ["torch-replaced"]
    assert (list(inner.glob("lib/*/*/torch*")), state_of(system_site)) == ([], before)


@only_pip
def test_the_users_own_site(scene, monkeypatch):
    use_own_python(scene)
    scene.have()
    system = state_of(scene.env.prefix)
    monkeypatch.setenv("PIP_USER", "1")
    home = scene.folder / "home/.local"
    assert scene.install(scene.wheel(version="2.0", init=FAILS_IN_PLACE)).exit == 1
    assert not home.exists()
    scene.publish("helper")
    assert scene.install(scene.wheel(version="3.0", needs=["helper"])).exit == 0
    assert (scene.version(), scene.version("helper")) == ("3.0", "1.0")
    assert (list(home.glob("lib/*/*/demo")) != [], state_of(scene.env.prefix)) == (True, system)


def test_what_may_not_be_written_is_refused_first(scene):
    scene.have()
    (scene.site / "demo").chmod(0o555)
    # Root may write anywhere, until it gives that up.
    plainly = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if subprocess.run([*plainly, "true"]).returncode != 0:
        pytest.skip("root cannot give up its rights here")
    before = state_of(scene.env.prefix)
    command = [*plainly, PROGRAM, "install", scene.wheel(version="2.0"), *scene.env.option]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "may not write" in " ".join(done.stderr.split())) == (2, True)
    assert state_of(scene.env.prefix) == before


@only_pip
@pytest.mark.parametrize(
    "named_by", ["VIRTUAL_ENV", "CONDA_PREFIX", ".venv", "--python", "nothing"]
)
def test_a_broken_target_is_never_passed_over(scene, named_by):
    broken = scene.folder / (".venv" if named_by == ".venv" else "broken")
    (broken / "bin").mkdir(parents=True)
    (broken / "pyvenv.cfg").write_text("home = /gone\n")
    (broken / "bin/python").symlink_to("/gone/python")
    variables = {"PATH": f"{scene.env.prefix}/bin:/usr/bin:/bin"}
    variables |= {named_by: broken} if named_by.isupper() else {}
    options = {"--python": ["--python", broken], "nothing": ["--python", ""]}.get(named_by, [])
    report = whlfit("install", scene.wheel(), *options, env=variables)
    assert (report.exit, scene.version()) == (2, "")
