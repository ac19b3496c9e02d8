"""Putting an environment back: at once, and after whlfit was killed."""

import hashlib
import os
import shutil
import subprocess
import time

import pytest
from support.installs import FAILS, FAILS_IN_PLACE, egg_info, use_own_python
from support.program import PROGRAM, whlfit
from support.state import changed, state_of, write_files


def undone(scene, **options):
    """A new version that is really installed, and then fails."""
    report = scene.without_change(scene.wheel(version="2.0", init=FAILS_IN_PLACE, **options))
    assert (report.exit, report.says("the environment is as it was")) == (1, True)


class Paused:
    """An install that has got as far as its import in place, and waits there."""

    def __init__(self, scene, then="", **options):
        self.go = scene.folder / "go"
        reached = scene.folder / "reached"
        init = (
            f"import os, time\nif '/stage/' not in __file__:\n    open('{reached}', 'w').close()\n"
            f"    while not os.path.exists('{self.go}'): time.sleep(0.02)\n{then}"
        )
        path = scene.wheel(version="2.0", init=init, **options)
        self.process = subprocess.Popen([PROGRAM, "install", path, *scene.env.option])
        while not reached.exists():
            assert self.process.poll() is None
            time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.go.touch()


def test_dependencies_scripts_and_other_packages_files_come_back(scene):
    scene.have("helper", files={"helper/old.py": ""})
    scene.have("other", files={"shared/taken.py": "old = 1", "shared/both.py": ""})
    script = "[console_scripts]\ndemo = demo:main\n"
    scene.have(files={"shared/both.py": "", "demo-1.0.dist-info/entry_points.txt": script})
    assert scene.env.import_error("demo, helper.old, shared.taken") == ""
    (scene.site / "demo/notes.txt").write_text("the user's own")
    (scene.site / "demo/link").symlink_to("notes.txt")
    scene.publish("helper", "2.0")
    scene.publish("extra", files={"extra.pth": "", "extra-1.0.data/data/etc/new/file": ""})
    undone(scene, needs=["helper>=2", "extra"], files={"shared/taken.py": "new = 1"})


def test_an_upgrade_leaves_a_file_that_another_package_has_too(scene):
    scene.have("other", files={"shared/both.py": ""})
    scene.have(files={"shared/both.py": ""})
    assert scene.install(scene.wheel(version="2.0")).exit == 0
    assert scene.env.import_error("shared.both") == ""


@pytest.mark.parametrize("how", ["install", "egg", "develop"])
def test_a_package_from_setup_py_comes_back(scene, how):
    """These are the layouts that setuptools wrote, before it dropped the commands."""
    places = {
        "install": (scene.site, "demo-1.0-py3.12.egg-info"),
        "egg": (scene.site / "demo-1.0-py3.12.egg", "EGG-INFO"),
        "develop": (scene.folder / "sources", "demo.egg-info"),
    }
    root, info = places[how]
    write_files(root, {"demo/__init__.py": "version = '1.0'", **egg_info(info)})
    if how != "install":
        (scene.site / "easy-install.pth").write_text(f"{root}\n")
    if how == "develop":
        (scene.site / "demo.egg-link").write_text(f"{root}\n.")
    scene.without_change(scene.wheel(version="2.0", init=FAILS_IN_PLACE))
    assert scene.version() == "1.0"
    assert (scene.install(scene.wheel(version="3.0")).exit, scene.version()) == (0, "3.0")


def test_as_it_was_is_said_only_where_it_is(scene):
    scene.have("other")
    init = f"open('{scene.site}/other/__init__.py', 'a').write('#')\n{FAILS_IN_PLACE}"
    report = scene.install(scene.wheel(init=init))
    assert (report.exit, report.says("is not as it was")) == (1, True)
    assert report.says("other/__init__.py")


def test_a_second_install_waits_for_the_first(scene):
    first = Paused(scene, then=FAILS_IN_PLACE, files={"shared/one.py": ""})
    assert whlfit("doctor", *scene.env.option).says("changing this environment now")
    other = scene.wheel("other", files={"shared/two.py": ""})
    second = subprocess.Popen(
        [PROGRAM, "install", other, *scene.env.option], stderr=subprocess.PIPE
    )
    assert b"Waiting for another install" in second.stderr.readline()
    first.go.touch()
    second.communicate()
    assert (first.process.wait(), second.returncode) == (1, 0)
    assert (scene.version(), scene.env.import_error("other, shared.two")) == ("", "")


def test_the_next_install_recovers_first(scene):
    scene.have()
    Paused(scene).kill()
    doctor = whlfit("doctor", *scene.env.option)
    assert (doctor.exit, doctor.codes) == (1, ["install-unfinished"])
    other = scene.wheel("other")
    assert scene.without_change(other, "--dry-run").codes == ["install-unfinished"]
    assert scene.install(other).exit == 0
    assert (scene.version(), whlfit("doctor", *scene.env.option).exit) == ("1.0", 0)


def test_recovery_leaves_what_was_installed_since(scene):
    scene.have()
    scene.publish("helper")
    scene.publish("unwanted")
    Paused(scene, needs=["helper", "unwanted"]).kill()
    scene.have("demo", "3.0", ["helper"])
    scene.have("other")
    assert scene.install("--recover").exit == 0
    versions = [scene.version(name) for name in ("demo", "helper", "other", "unwanted")]
    assert versions == ["3.0", "1.0", "1.0", ""]
    assert [path.name for path in scene.site.glob("demo-*")] == ["demo-3.0.dist-info"]


@pytest.mark.parametrize("is_whole", [True, False])
def test_recovery_minds_what_a_later_package_took_for_installed(scene, is_whole):
    """pip counts a package as there once its metadata is, though it never wrote its own RECORD."""
    scene.publish("helper", files={"helper/last.py": ""})
    Paused(scene, needs=["helper"]).kill()
    record = scene.site / "helper-1.0.dist-info/RECORD"
    written = record.stat()
    lines = [line for line in record.read_text().splitlines(True) if "INSTALLER" not in line]
    record.unlink()
    record.write_text("".join(lines))
    os.utime(record, ns=(written.st_atime_ns, written.st_mtime_ns))
    if not is_whole:
        (scene.site / "helper/last.py").unlink()
    scene.have("later", needs=["helper"])
    report = scene.install("--recover")
    assert (report.exit, scene.version("helper")) == (0, "1.0" if is_whole else "")
    assert report.says("whlfit install helper") != is_whole


def test_a_damaged_journal_changes_nothing(scene):
    scene.have()
    Paused(scene).kill()
    journal = scene.site / ".whlfit-journal/journal"
    journal.write_bytes(journal.read_bytes()[:-9])
    (scene.site / ".whlfit-lock").unlink()
    report = scene.without_change(scene.wheel("other"))
    assert (report.exit, report.says("is damaged")) == (2, True)


def test_a_moved_environment_recovers_by_itself(scene):
    """As one does that was copied into another image."""
    scene.have()
    Paused(scene).kill()
    copy = shutil.copytree(scene.env.prefix, scene.folder / "copy", symlinks=True)
    original = state_of(scene.env.prefix)
    assert whlfit("install", "--recover", "--python", copy).exit == 0
    assert changed(original, state_of(scene.env.prefix)) == []
    assert [path.name for path in copy.glob("lib/*/*/demo-*")] == ["demo-1.0.dist-info"]


def test_recovery_leaves_the_files_that_people_have_made_since(scene):
    script = {"demo-2.0.dist-info/entry_points.txt": "[console_scripts]\ndemo = demo:main\n"}
    Paused(scene, files={"demo-2.0.data/data/share/demo/x": "", **script}).kill()
    names = ["share/jupyter/kernel.json", "share/demo/notes", "train.data", "~backup", "bin/demo"]
    names += [".tmp", scene.site / "demo/weights.bin"]
    write_files(scene.env.prefix, dict.fromkeys(names, "mine"))
    assert scene.install("--recover").exit == 0
    assert [(scene.env.prefix / name).read_text() for name in names] == ["mine"] * len(names)
    assert (scene.version(), (scene.env.prefix / "share/demo/x").exists()) == ("", False)


def test_recovery_leaves_someones_own_sources_alone(scene):
    use_own_python(scene)
    sources = scene.folder / "checkout"
    write_files(sources, {"demo/__init__.py": "", "demo/gone.py": "", **egg_info("demo.egg-info")})
    scene.have(files={"editable.pth": f"{sources}\n"})
    Paused(scene).kill()
    (sources / "demo/gone.py").rename(sources / "demo/__init__.py")
    before = state_of(sources)
    assert scene.install("--recover").exit == 0
    assert changed(before, state_of(sources)) == []


def test_recovery_leaves_a_planned_package_that_was_installed_again(scene):
    scene.publish("helper")
    Paused(scene, needs=["helper"]).kill()
    command = ["uv", "pip", "install", "--reinstall", "helper", *scene.env.option]
    subprocess.run(command, check=True)
    report = scene.install(scene.wheel("other", init=FAILS))
    assert (report.exit, report.says("nothing else was changed")) == (1, True)
    assert (scene.version(), scene.version("helper")) == ("", "1.0")


def test_replacing_a_package_from_setup_py_spares_its_neighbours(scene):
    scene.have("other", files={"space/theirs.py": ""})
    info = egg_info("demo-1.0-py3.12.egg-info", tops="demo\nspace")
    write_files(scene.site, {"demo/__init__.py": "", "space/mine.py": "", **info})
    assert scene.install(scene.wheel(version="2.0")).exit == 0
    assert scene.env.import_error("space.theirs") == ""


@pytest.mark.parametrize("scene", ["uv"], indirect=True)
def test_uv_compiles_nothing_that_an_undo_would_leave(scene, monkeypatch):
    monkeypatch.setenv("UV_COMPILE_BYTECODE", "1")
    write_files(scene.folder, {"uv.toml": "compile-bytecode = true\n"})
    undone(scene)


@pytest.mark.parametrize("scene", ["uv"], indirect=True)
def test_a_journal_of_format_1_is_recovered(scene):
    """Written out here, so that a later whlfit still recovers what an earlier one left."""
    scene.have()
    before = state_of(scene.env.prefix)
    module = scene.site / "demo/__init__.py"

    def status(path):
        found = path.stat()
        return [found.st_mode, found.st_uid, found.st_gid, found.st_size, found.st_mtime_ns]

    names = "/".join(sorted(path.name for path in scene.site.iterdir()))
    rows = [
        ["change", "", "demo", "1.0/2.0", 0, 0, 0, 0, 0],
        ["kept", "demo/__init__.py", "demo", "", *status(module)],
        ["added", "demo/new.py", "demo", "", 0, 0, 0, 0, 0],
        ["folder", ".", "", names, *status(scene.site)],
    ]
    body = "".join(f"{field}\0" for row in rows for field in row)
    journal = f"whlfit journal 1\n{hashlib.sha256(body.encode()).hexdigest()}\n{body}"
    write_files(scene.site, {".whlfit-journal/journal": journal, ".whlfit-journal/kept/0": ""})
    module.rename(scene.site / ".whlfit-journal/kept/0")
    write_files(scene.site, {"demo/__init__.py": FAILS, "demo/new.py": ""})
    assert scene.install("--recover").exit == 0
    assert changed(before, state_of(scene.env.prefix)) == []


@pytest.mark.parametrize(("seconds_later", "version"), [(0, "1.0"), (60, "2.0")])
def test_a_whole_but_unproved_install_stays_only_if_someone_finished_it(
    scene, seconds_later, version
):
    """As after a kill between the installer's last write and whlfit's note of that."""
    scene.have()
    Paused(scene).kill()
    (scene.site / ".whlfit-journal/installed").unlink()
    record = scene.site / "demo-2.0.dist-info/RECORD"
    os.utime(record, (time.time(), record.stat().st_mtime + seconds_later))
    assert (scene.install("--recover").exit, scene.version()) == (0, version)
