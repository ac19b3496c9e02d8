"""What `install` imports, and what it makes of a failure."""

import pytest
from support.binaries import SUFFIX, importable, library
from support.installs import FAILS
from support.program import text

NO_GPU = "raise RuntimeError('0 active drivers ([]). There should only be one.')"
MODULE_THAT_FAILS = library("void* PyInit__C(void) { __builtin_trap(); }")


@pytest.mark.parametrize(
    "files",
    [
        {"demo/__init__.py": FAILS},
        {"demo/__init__.py": "import os; os.abort()"},
        {"demo/__init__.py": "import os; os._exit(0)"},
        {f"demo/_C{SUFFIX}": MODULE_THAT_FAILS},
    ],
    ids=["an error", "a crash", "a silent exit", "a compiled part"],
)
def test_a_failed_import_is_found_before_the_installer_runs(scene, files):
    scene.have()
    report = scene.without_change(scene.wheel(version="2.0", files=files))
    assert (report.exit, report.codes) == (1, ["install-failed"])
    assert report.says("nothing was changed")


def test_quiet_still_says_why_an_import_failed(scene):
    done = text("install", scene.wheel(init=FAILS), "-q", *scene.env.option)
    assert "broken on purpose" in done.stdout + done.stderr


def test_a_module_that_its_package_loads_and_hides_is_not_started_twice(scene):
    """OpenCV does so, and its module cannot start again."""
    init = "import sys\nfrom . import _C as native\ndel sys.modules['demo._C']\n__path__ = []\n"
    report = scene.install(scene.wheel(init=init, files={f"demo/_C{SUFFIX}": importable()}))
    assert (report.exit, report.codes) == (0, [])


def test_a_module_for_the_packages_own_tests_is_not_started(scene):
    part = library("void* PyInit__umath_tests(void) { __builtin_trap(); }")
    files = {f"demo/_C{SUFFIX}": importable(), f"demo/_umath_tests{SUFFIX}": part}
    report = scene.install(scene.wheel(files=files))
    assert (report.exit, report.codes) == (0, [])


def test_the_old_versions_files_do_not_help_the_new_one(scene):
    scene.have(files={"demo/gone.py": ""})
    report = scene.without_change(scene.wheel(version="2.0", init="from . import gone"))
    assert (report.exit, report.says("nothing was changed")) == (1, True)


def test_an_import_that_wants_a_gpu_is_not_proved(scene):
    report = scene.install(scene.wheel(init=NO_GPU))
    assert (report.exit, report.says("not proved")) == (0, True)
    assert (scene.site / "demo-1.0.dist-info").is_dir()


def test_several_parts_that_want_a_gpu_get_one_note(scene):
    source = """
        extern void* PyExc_ImportError;
        void PyErr_SetString(void*, const char*);
        void* PyInit_NAME(void) { PyErr_SetString(PyExc_ImportError, "0 active drivers"); return 0; }
    """
    files = {f"demo/{name}{SUFFIX}": library(source.replace("NAME", name)) for name in "ab"}
    report = scene.install(scene.wheel(files=files))
    assert (report.exit, sum("not proved" in one["message"] for one in report.findings)) == (0, 1)


def test_a_package_may_look_for_its_files_in_the_prefix(scene):
    init = "import sys; open(sys.prefix + '/share/demo.txt')"
    assert (
        scene.install(scene.wheel(init=init, files={"demo-1.0.data/data/share/demo.txt": ""})).exit
        == 0
    )
    assert scene.version() == "1.0"


def test_a_copy_that_would_hide_the_new_one_is_named(scene):
    (scene.folder / "mine").mkdir()
    (scene.folder / "mine/demo.py").write_text("")
    report = scene.without_change(scene.wheel(), env={"PYTHONPATH": scene.folder / "mine"})
    assert (report.exit, report.says("mine/demo.py")) == (1, True)


def test_the_current_folder_proves_nothing(scene):
    (scene.folder / "demo.py").write_text("")
    assert scene.without_change(scene.wheel(init=FAILS)).exit == 1


def test_the_import_runs_in_what_a_wrapper_sets_up(scene):
    demo = scene.wheel(init="import os; os.environ['FROM_WRAPPER']")
    assert scene.without_change(demo).exit == 1
    wrapper = scene.folder / "python"
    wrapper.write_text(f'#!/bin/sh\nFROM_WRAPPER=1 exec {scene.env.python} "$@"\n')
    wrapper.chmod(0o755)
    scene.env.option = ["--python", wrapper]
    assert scene.install(demo).exit == 0


def test_a_dependency_that_imports_now_must_import_in_its_new_version(scene):
    scene.have("helper")
    scene.publish("helper", "2.0", init=FAILS)
    demo = scene.wheel(needs=["helper>=2"])
    assert scene.without_change(demo).exit == 1
    scene.have("helper", "1.1", init=FAILS)
    assert scene.install(demo).exit == 0
