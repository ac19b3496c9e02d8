import os
import pty
import random
import re
import resource
import subprocess

import pytest
from support.binaries import SUFFIX, wheel
from support.installs import changes
from support.program import PROGRAM, text, whlfit
from support.server import COMMUNITY
from support.state import state_of
from support.torches import USUAL, extension, extension_wheel


def test_install_brings_dependencies_and_leaves_torch(tmp_path, server, scene):
    scene.publish("helper", "2.0", ["torch"])
    for version, needs in (("1.1", "torch==2.5.1"), ("1.0", "torch==2.4.0\nRequires-Dist: helper")):
        server.index(
            "demo", extension_wheel(tmp_path, version=version, metadata=f"Requires-Dist: {needs}")
        )
    scene.env.unpack(extension_wheel(tmp_path / "old", "2.1.2+cu121", version="0.9"))
    torch = state_of(scene.site / "torch", scene.site / "nvidia")

    plan = scene.without_change("demo", "--dry-run")
    assert changes(plan) == {"demo": ("0.9", "1.0"), "helper": (None, "2.0")}
    done = text("install", "demo", *scene.env.option)
    assert done.stdout == "installed demo 1.0\n"
    assert re.search(r"add +helper +2.0", done.stderr)
    assert state_of(scene.site / "torch", scene.site / "nvidia") == torch
    assert scene.env.import_error("demo, helper") == ""


def large_extension(folder, torch=USUAL, **options):
    """Too large to come with the first request for a part of it."""
    files = {
        "demo/__init__.py": "import torch\nfrom . import _C\n",
        f"demo/_C{SUFFIX}": extension(torch),
        "demo/weights.bin": random.Random(1).randbytes(1 << 20),
    }
    return wheel(folder, files, **options)


def downloads(server):
    return [seen.path for seen in server.requests if ".whl" in seen.path and not seen.span]


def test_a_wheel_that_names_its_torch_takes_one_request(tmp_path, server, scene):
    server.index("demo", large_extension(tmp_path, label="cu12torch2.4"))
    report = scene.install("demo")
    assert (report.exit, report["results"][0]["chosen"]["evidence"]) == (0, "binary")
    assert sum(".whl" in seen.path for seen in server.requests) == 1


def test_after_a_name_that_lies_the_others_are_read_from_afar(tmp_path, server, scene):
    for version, torch in (("3", "2.1.2+cu121"), ("2", "2.1.2+cu121"), ("1", USUAL)):
        options = {"version": f"1.{version}", "label": "cu12torch2.4"}
        server.index("demo", large_extension(tmp_path, torch, **options))
    report = scene.install("demo")
    assert (report.exit, changes(report)) == (0, {"demo": (None, "1.1")})
    assert [re.search(r"demo-(1.\d)", path)[1] for path in downloads(server)] == ["1.3", "1.1"]


def test_a_full_cache_is_no_reason_to_take_an_older_version(scene):
    scene.publish(version="1.0")
    scene.publish(version="1.2", files={"demo/big.bin": random.Random(1).randbytes(3 << 20)})
    report = scene.without_change(
        "demo", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    )
    assert (report.exit, report.codes) == (2, ["system-error"])


def test_a_request_that_is_refused_downloads_nothing(tmp_path, server, scene):
    server.index("demo", large_extension(tmp_path, label="cu12torch2.5"))
    assert scene.without_change("torch").exit == 2
    assert scene.without_change(*scene.requirements("torch==2.5.1", "demo")).exit == 1
    assert downloads(server) == []


def test_recovering_takes_no_other_work(env):
    for other in ("demo", "--dry-run"):
        assert whlfit("install", "--recover", other, *env.option).exit == 2


def test_nothing_changes_unless_everything_resolves(tmp_path, env):
    before = state_of(env.prefix)
    assert (
        whlfit(
            "install", "demo", "absent", "--index", extension_wheel(tmp_path).parent, *env.option
        ).exit
        == 1
    )
    assert whlfit("install", extension_wheel(tmp_path, "2.1.2+cu121"), *env.option).exit == 1
    assert state_of(env.prefix) == before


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
        os.write(terminal, b"<end>")  # A terminal passes text on in pieces.
        shown = b""
        while b"<end>" not in shown:
            shown += os.read(keyboard, 4096)
        assert (b"nothing was changed" in shown) == (code != 0)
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
