"""Namesakes, placeholders, and the dependencies that come from elsewhere."""

import json
import zipfile
from pathlib import Path

import pytest
from support.binaries import wheel
from support.installs import changes
from support.program import FITS, INCOMPATIBLE, RISKY, UNKNOWN, described, text, whlfit
from support.torches import extension_wheel

ANY = "py3-none-any"


def placeholder(folder, name="mslk", version="0.0.0"):
    path = wheel(folder, name=name, version=version, tag=ANY)
    with zipfile.ZipFile(path) as whole:
        members = {name: whole.read(name) for name in whole.namelist() if ".dist-info/" in name}
    with zipfile.ZipFile(path, "w") as empty:
        for member, content in members.items():
            empty.writestr(member, content.partition(b"\n")[2] if "RECORD" in member else content)
    return path


def test_a_namesake_is_not_the_answer(tmp_path, env):
    other = wheel(tmp_path / "index", name="nunchaku", version="0.16.1", tag=ANY)
    options = ["--index", other.parent, *env.option]
    report = whlfit("resolve", "nunchaku", *options)
    assert (report.outcome, report.codes[:2]) == (INCOMPATIBLE, ["no-wheel", "namesake"])
    assert "git+https://github.com/nunchaku-ai/nunchaku" in report.commands[0]
    assert whlfit("resolve", "nunchaku==0.16.1", *options).codes == ["namesake"]
    assert whlfit("check", other, *env.option).codes == ["namesake"]
    env.unpack(other)
    assert whlfit("doctor", "--offline", *env.option).codes == ["namesake"]
    extension_wheel(other.parent, name="nunchaku", version="0.3.1", label="torch2.4")
    assert whlfit("resolve", "nunchaku", *options).part["chosen"]["version"] == "0.3.1"


def test_a_namesake_with_no_wheels(tmp_path):
    Path("r.txt").write_text("apex")
    for command in ("resolve", "check"):
        assert "namesake" in whlfit(command, "-r", "r.txt", "--index", tmp_path, *described()).codes


@pytest.mark.parametrize(("later", "version"), [([], None), (["3.0"], "3.0")])
def test_a_pure_wheel_from_before_the_compiled_ones_is_no_answer(tmp_path, later, version):
    for pure in ("2.0", *later):
        wheel(tmp_path, version=pure, tag=ANY)
    wheel(tmp_path, version="2.1", tag="cp27-cp27m-linux_x86_64")
    chosen = whlfit("resolve", "demo", "--index", tmp_path, *described()).part["chosen"]
    assert (chosen and chosen["version"]) == version


def test_nor_is_an_empty_one(tmp_path):
    path = placeholder(tmp_path, "demo", "1.0")
    assert whlfit("resolve", "demo", "--index", tmp_path, *described()).codes[:2] == [
        "no-wheel",
        "namesake",
    ]
    assert whlfit("check", path, *described()).outcome == RISKY


@pytest.fixture
def front(scene, monkeypatch):
    """Like xformers 0.0.36, front 2 has its kernels in mslk, of which the index has a placeholder."""
    scene.publish(
        "front",
        "2.0",
        ["mslk"],
        "import importlib.util\nhas_kernels = importlib.util.find_spec('mslk')",
    )
    scene.server.index("mslk", placeholder(scene.folder))
    monkeypatch.setenv("WHLFIT_MIRROR", " ".join(one[9:] for one in scene.server.as_github))
    return scene


def publish_real(scene, torch="2.4.0+cu121"):
    path = extension_wheel(scene.folder, torch, name="mslk", version="1.1.0", label="cu121")
    scene.server.repository("/pytorch/whl/cu121", path)


@pytest.mark.parametrize("has_placeholder", [False, True])
def test_install_follows_a_dependency_to_its_real_source(front, has_placeholder):
    publish_real(front)
    if has_placeholder:
        front.env.unpack(placeholder(front.folder))
    report = front.install("front")
    assert (report.outcome, changes(report)["mslk"][1]) == (FITS, "1.1.0")
    assert (front.env.import_error("mslk._C"), whlfit("doctor", *front.env.option).outcome) == (
        "",
        FITS,
    )


@pytest.mark.parametrize("wanted", ["front", "app"])
def test_without_the_real_one_an_older_version_or_nothing_is_installed(front, wanted):
    publish_real(front, "2.1.2+cu121")
    front.publish("app", "1.0", ["front"])
    report = front.without_change(wanted)
    assert (report.exit, report.says("mslk")) == (1, True)
    front.publish("front", "1.9")
    assert (
        front.install(wanted + ">0", "--cache-dir", "new", env={"UV_NO_CACHE": 1}).exit,
        front.version("front"),
    ) == (0, "1.9")


def test_a_bare_url_is_never_half_of_the_answer(front):
    publish_real(front)
    resolve = ["resolve", "front", *front.env.option]
    assert whlfit(*resolve).outcome == UNKNOWN
    assert [
        line.split()[0] for line in text(*resolve, "--format=requirement").stdout.splitlines()
    ] == ["torch==2.4.0", "front", "mslk"]
    assert len(text("resolve", "front", "mslk", *front.env.option).stdout.split()) == 2
    front.publish("front", "1.9")
    (url,) = text("resolve", "front>1", *front.env.option, "--cache-dir", "new").stdout.split()
    assert "front-1.9" in url


def test_check_and_doctor_see_the_placeholder(front):
    path = front.wheel("front", "2.0", ["mslk"])
    assert whlfit("check", path, *front.env.option).codes == ["package-missing"]
    front.env.unpack(path, placeholder(front.folder))
    (command,) = whlfit("doctor", *front.env.option).commands
    assert command.startswith("whlfit install mslk")


def test_two_that_fail_side_by_side_are_warned_of(tmp_path, env):
    env.unpack(extension_wheel(tmp_path, name="mslk", version="1.1.0"))
    fourth = wheel(tmp_path, name="flash_attn_4", version="4.0.0b43", tag=ANY)
    assert whlfit("check", fourth, *env.option).codes == ["version-conflict"]
    env.unpack(fourth)
    assert whlfit("doctor", "--offline", *env.option).codes == ["version-conflict"]
    env.unpack(extension_wheel(tmp_path, name="flash_attn", version="2.8.3"))
    assert whlfit("doctor", "--offline", *env.option).codes == []


@pytest.mark.parametrize("wanted", ["flash-attn-4", "app"])
def test_install_does_not_put_them_side_by_side(scene, wanted):
    scene.env.unpack(extension_wheel(scene.folder, name="mslk", version="1.1.0"))
    scene.server.index(
        "flash-attn-4", wheel(scene.folder, name="flash_attn_4", version="4.0", tag=ANY)
    )
    scene.publish("app", "1.0", ["flash-attn-4"])
    report = scene.without_change(wanted)
    assert (report.exit, report.says("does not work beside"), report.commands) == (1, True, [])


def test_an_upgrade_that_ends_the_clash_is_not_refused(scene):
    scene.env.unpack(extension_wheel(scene.folder, name="mslk", version="1.1.0"))
    fourth = wheel(scene.folder, name="flash_attn_4", version="4.0", tag=ANY)
    scene.server.index("flash-attn-4", fourth)
    scene.server.index("mslk", extension_wheel(scene.folder, name="mslk", version="9.0"))
    assert scene.install("flash-attn-4", "mslk==9.0").exit == 0


def test_no_torch_is_advised_for_a_wheel_whose_kernels_may_not_exist(tmp_path):
    wheel(tmp_path, name="xformers", version="0.0.36", tag=ANY, metadata="Requires-Dist: mslk")
    printed = text("resolve", "xformers", "--index", tmp_path, *described())
    assert (printed.returncode, "Change torch" in printed.stderr) == (1, False)


def test_doctors_fix_brings_no_placeholder(front):
    front.env.unpack(extension_wheel(front.folder, "2.1.2+cu121", name="front", version="1.0"))
    report = whlfit("doctor", *front.env.option)
    assert report.outcome == INCOMPATIBLE
    assert not any("mslk" in command for command in report.commands)


def test_a_dependency_that_the_installer_would_build_comes_as_a_wheel(scene):
    elsewhere = scene.server.repository("/elsewhere", extension_wheel(scene.folder, name="kernels"))
    publisher = {"name": "Lab", "indexes": [{"url": elsewhere, "packages": ["kernels"]}]}
    Path("rules.json").write_text(json.dumps({"publishers": [publisher]}))
    scene.publish("demo", "1.0", ["kernels"], "import kernels")
    options = ["demo", "--rules", "rules.json"]
    assert whlfit("resolve", *options, *scene.env.option).says("it requires kernels")
    assert (scene.install(*options).exit, scene.version()) == (0, "1.0")


@pytest.mark.parametrize(
    ("gpu", "outcome"), [("T4", INCOMPATIBLE), ("A100", RISKY), ("RTX-4090", RISKY), ("H100", FITS)]
)
def test_flash_attention_4_trains_on_fewer_gpus_than_it_runs_on(tmp_path, gpu, outcome):
    path = wheel(tmp_path, name="flash_attn_4", version="4.0.0b43", tag=ANY)
    report = whlfit("check", path, *described(), "--gpu", gpu)
    assert (report.outcome, report.says("backward")) == (outcome, outcome == RISKY)


def test_the_real_one_may_be_there_under_another_name(front):
    front.have("mslk_cuda", files={"mslk/__init__.py": ""})
    assert (front.install("front").outcome, whlfit("doctor", *front.env.option).outcome) == (
        FITS,
        FITS,
    )
