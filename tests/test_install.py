import os
import pty
import subprocess

import pytest
from support.binaries import wheel
from support.program import PROGRAM, text, whlfit
from support.server import COMMUNITY
from support.torches import Environment, extension_wheel, torch_wheels


def contents(env):
    return {p: p.read_bytes() for p in env.site.rglob("*") if p.is_file() and p.suffix != ".pyc"}


@pytest.fixture(params=["pip", "uv"])
def target(request, tmp_path, server, monkeypatch):
    """An environment whose index would gladly replace its torch."""
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.setenv(name, f"{server.url}/simple")
    newer_torch, runtime = torch_wheels(tmp_path, "2.5.1+cu124")
    server.index("torch", newer_torch)
    server.index("nvidia-cuda-runtime-cu12", runtime)
    server.index(
        "helper", wheel(tmp_path, name="helper", version="2.0", metadata="Requires-Dist: torch")
    )
    return Environment(tmp_path / "env", pip=request.param == "pip")


def test_install_brings_dependencies_and_leaves_torch(tmp_path, server, target):
    server.index(
        "demo", extension_wheel(tmp_path, version="1.1", metadata="Requires-Dist: torch==2.5.1")
    )
    server.index(
        "demo",
        extension_wheel(tmp_path, metadata="Requires-Dist: torch==2.4.0\nRequires-Dist: helper"),
    )
    target.unpack(extension_wheel(tmp_path / "old", "2.1.2+cu121"))
    before = contents(target)
    plan = text("install", "demo", "--dry-run", *target.option)
    assert ("helper" in plan.stdout, "demo-1.0" in plan.stdout, contents(target)) == (
        True,
        True,
        before,
    )

    assert text("install", "demo", *target.option).stdout == "installed demo 1.0\n"
    assert target.import_error("demo, helper") == ""
    assert all(
        path.read_bytes() == content for path, content in before.items() if "demo" not in str(path)
    )


@pytest.mark.parametrize("failure", ["import", "dependency"])
def test_a_failed_step_leaves_the_earlier_version_working(tmp_path, server, target, failure):
    server.index("greedy", wheel(tmp_path, name="greedy", metadata="Requires-Dist: torch>=2.5"))
    target.unpack(extension_wheel(tmp_path), wheel(tmp_path, name="helper"))
    before = contents(target)
    files = {"demo/__init__.py": "raise SystemError('broken on purpose')", "demo/new/extra.py": ""}
    needs = "helper>=2" if failure == "import" else "greedy"
    report = whlfit(
        "install",
        wheel(tmp_path, files, version="2", metadata=f"Requires-Dist: {needs}"),
        *target.option,
    )
    assert (report.exit, report.codes) == (1, ["install-failed"])
    assert report.says("broken on purpose") == (failure == "import")
    assert contents(target) == before
    assert (target.import_error(), "No module" in target.import_error("demo.new")) == ("", True)


def test_nothing_changes_unless_everything_resolves(tmp_path, env):
    before = contents(env)
    assert (
        whlfit(
            "install", "demo", "absent", "--index", extension_wheel(tmp_path).parent, *env.option
        ).exit
        == 1
    )
    assert whlfit("install", extension_wheel(tmp_path, "2.1.2+cu121"), *env.option).exit == 1
    assert contents(env) == before


def test_a_third_party_needs_consent(tmp_path, server, env):
    server.release(
        COMMUNITY,
        "v1",
        extension_wheel(tmp_path, name="flash_attn", version="2.6", label="cu12torch2.4"),
    )
    options = ["install", "flash-attn", *server.as_github, *env.option]
    refused = whlfit(*options)
    assert (refused.exit, refused.says("--allow-publisher mjun0812")) == (2, True)
    for reply, code in ((b"\n", 2), (b"y\n", 0)):
        assert "No module" in env.import_error("flash_attn")
        keyboard, terminal = pty.openpty()
        os.write(keyboard, reply)
        assert (
            subprocess.run([PROGRAM, *options], stdin=terminal, stderr=terminal).returncode == code
        )
    assert whlfit(*options, "--allow-publisher", "MJUN0812").exit == 0


@pytest.mark.parametrize("option", ["--torch=2.5.1", "--python-version=3.8", "--glibc=2.17"])
def test_a_description_that_contradicts_the_target_is_refused(tmp_path, env, option):
    assert whlfit("install", wheel(tmp_path), *env.option, "--dry-run", option).exit == 2
    assert whlfit("install", wheel(tmp_path), *env.option, "--dry-run", "--torch=2.4.0").exit == 0


def test_an_externally_managed_python_is_respected(tmp_path):
    if not subprocess.run(
        "ls /usr/lib/python3*/EXTERNALLY-MANAGED", shell=True, capture_output=True
    ).stdout:
        pytest.skip("the system's Python is not externally managed")
    report = whlfit(
        "install", wheel(tmp_path, tag="py3-none-any"), "--dry-run", "--python", "/usr/bin/python3"
    )
    assert (report.exit, report.says("externally managed")) == (2, True)
