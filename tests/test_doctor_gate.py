"""doctor as a build's gate: its story, --ignore, --import, and the GPUs that are served."""

import pytest
from support.binaries import (
    NUMPY1,
    SUFFIX,
    container,
    exports,
    importable,
    library,
    package,
    rpath,
    section,
    wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, text, whlfit
from support.torches import extension_wheel

NO_SUCH_NAME = "cannot import name 'Inf' from 'numpy' (/env/site-packages/numpy/__init__.py)"


@pytest.fixture
def broken(tmp_path, env):
    env.unpack(package(tmp_path, importable(needs=[library("", "libmpi.so.99")]), name="mpi_thing"))
    return env


def test_the_story_comes_first_and_the_symbols_on_request(tmp_path, env):
    for name in ("one", "two", "three", "four"):
        pin = "Requires-Dist: torch==2.1.2"
        env.unpack(extension_wheel(tmp_path, "2.1.2+cu121", name, metadata=pin))
    output = text("doctor", "--offline", *env.option).stdout
    assert "gone from 2.1.2 to 2.4.0; 4 packages" in output.splitlines()[0]
    assert (len(output.splitlines()) <= 15, output.count("error:")) == (True, 1)
    assert "whlfit install four one three two" in output
    assert "SetDevice" not in output
    assert "SetDevice" in text("doctor", "--offline", "--verbose", *env.option).stdout


def test_an_ignored_package_is_reported_and_does_not_count(broken):
    assert whlfit("doctor", *broken.option).outcome == INCOMPATIBLE
    report = whlfit("doctor", "--strict", "--ignore", "MPI.Thing", *broken.option)
    (finding,) = report.problems
    assert (report.outcome, finding["package"]) == (FITS, "mpi-thing")
    assert "(ignored): libmpi.so.99" in text("doctor", "--ignore=mpi-thing", *broken.option).stdout


@pytest.mark.parametrize(
    ("name", "is_near"), [("mpi-thign", True), ("mpi", True), ("other", False)]
)
def test_an_ignored_name_that_is_not_installed_gets_a_note(broken, name, is_near):
    report = whlfit("doctor", "--ignore", name, *broken.option)
    assert (report.outcome, report.says(f"{name} is to be ignored")) == (INCOMPATIBLE, True)
    assert report.says("did you mean mpi-thing?") == is_near
    both = ["--ignore", name, "--ignore", "mpi-thing"]
    assert whlfit("doctor", "--strict", *both, *broken.option).outcome == FITS


def test_packages_that_have_lost_files_share_one_command(tmp_path, env):
    for name in ("one", "two"):
        own = library("", "libown.so")
        binary = importable(needs=[own], flags=rpath("$ORIGIN"))
        env.unpack(package(tmp_path, binary, {f"{name}/libown.so": own}, name=name))
        (env.site / f"{name}-1.0.dist-info/INSTALLER").write_text("pip")
        (env.site / name / "libown.so").unlink()
    output = text("doctor", "--offline", *env.option).stdout
    assert (output.count(" one==1.0 two==1.0"), output.count("Install it again")) == (1, 1)
    assert ("two/libown.so" in output, "apt" in output) == (True, False)


def test_a_lost_library_does_not_hide_one_of_the_systems(tmp_path, bare):
    own = library("", "libown.so")
    binary = importable(needs=[library("", "libmpi.so.99"), own], flags=rpath("$ORIGIN"))
    bare.unpack(package(tmp_path, binary, {"demo/libown.so": own}))
    (bare.site / "demo/libown.so").unlink()
    output = text("doctor", "--offline", *bare.option).stdout
    assert "1.0: libown.so is not found" in output
    assert "1.0: libmpi.so.99 is not found" in output


def test_a_conflict_over_numpy_is_said_once(tmp_path, bare):
    bare.unpack(package(tmp_path, importable(), name="numpy", version="1.26.4"))
    bare.unpack(package(tmp_path, importable(), metadata="Requires-Dist: numpy>=2"))
    output = text("doctor", "--offline", *bare.option).stdout
    assert (output.count("warning:"), "whlfit install 'numpy>=2'" in output) == (1, True)
    assert "1 of 2 packages" in output


def test_a_numpy_1_builds_own_pin_is_not_a_second_finding(tmp_path, bare):
    bare.unpack(package(tmp_path, importable(), name="numpy", version="2.1.0"))
    bare.unpack(package(tmp_path, importable(NUMPY1), metadata="Requires-Dist: numpy<2"))
    output = text("doctor", "--offline", *bare.option).stdout
    assert (output.count("error:"), output.count("warning:")) == (1, 0)


def test_failing_plug_ins_share_one_line(tmp_path, env):
    for name in ("one", "two"):
        plug_in = {f"{name}/plugins/libsql.so": library("", needs=[library("", "libgone.so")])}
        env.unpack(package(tmp_path, importable(), plug_in, name=name))
    result = text("doctor", "--strict", *env.option)
    assert (result.returncode, result.stdout.count("note:")) == (0, 1)
    assert "one and two: optional libraries would not load" in result.stdout
    assert "libsql.so" in text("doctor", "--verbose", *env.option).stdout


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ('[tool.whlfit]\nignore = ["mpi_thing"]', 0),
        ('\ufeff[tool]\r\nwhlfit.ignore = [\r\n  "mpi-thing",\r\n]\r\n', 0),
        ("[tool.other\n", 1),
        ('[tool.whlfit]\nignore = "mpi-thing"', 2),
        ('[tool.whlfit]\nignored = ["mpi-thing"]', 2),
    ],
)
def test_the_project_may_ignore_it(tmp_path, broken, content, code):
    (tmp_path / "pyproject.toml").write_text(content)
    (tmp_path / "below").mkdir()
    assert whlfit("doctor", *broken.option, cwd=tmp_path / "below").exit == code


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("raise RuntimeError('too old')", "RuntimeError: too old"),
        ("import ctypes; ctypes.CDLL('libgone.so.3')", "libgone.so.3 is not found"),
        ("raise AttributeError('`np.Inf` was removed in the NumPy 2.0 release')", "uses np.Inf"),
        (f"raise ImportError({NO_SUCH_NAME!r})", "another NumPy imports Inf"),
        ("import os; os.abort()", "crashed"),
        ("import time; time.sleep(100)", "did not finish in time"),
    ],
)
def test_import_finds_what_the_files_do_not_show(tmp_path, env, source, said):
    env.unpack(package(tmp_path, importable(), {"demo/__init__.py": source}))
    env.unpack(package(tmp_path, importable(), name="sound"), wheel(tmp_path, None, "numpy", "2.1"))
    assert whlfit("doctor", *env.option).outcome == FITS
    report = whlfit("doctor", "--import", *env.option, env={"WHLFIT_TIMEOUT": "5"})
    assert (report.outcome, report.says(said)) == (INCOMPATIBLE, True)
    assert {finding["package"] for finding in report.problems} == {"demo"}
    assert not list(env.site.glob("sound/__pycache__"))


def test_a_part_that_crashes_does_not_hide_the_next(tmp_path, env):
    crash = importable("__attribute__((constructor)) void start(void) { abort(); }")
    files = {
        f"demo/a/_C{SUFFIX}": crash,
        f"demo/b/_C{SUFFIX}": importable(),
        "demo/b/__init__.py": "raise ValueError('second')",
    }
    env.unpack(package(tmp_path, importable(), files))
    report = whlfit("doctor", "--import", *env.option)
    assert (report.outcome, report.says("demo.a._C crashed"), report.says("second")) == (
        RISKY,
        True,
        True,
    )


def test_a_part_may_be_meant_for_another_name(tmp_path, env):
    files = {
        "demo/host/gpu/__init__.py": "import host.gpu._C\nassert __name__ == 'host.gpu'",
        f"demo/host/gpu/_C{SUFFIX}": importable(),
    }
    env.unpack(package(tmp_path, importable(), files))
    host = {"host/__init__.py": "__path__.append(__path__[0][:-4] + 'demo/host')"}
    env.unpack(wheel(tmp_path, host, name="host"))
    assert (env.import_error("host.gpu"), bool(env.import_error("demo.host.gpu"))) == ("", True)
    assert whlfit("doctor", "--import", *env.option).outcome == FITS


def test_import_withdraws_a_false_alarm(tmp_path, env):
    helper = library("", "libhelper.so")
    source = "import ctypes\nctypes.CDLL(__path__[0] + '/lib' + 'helper.so')\nfrom . import _C"
    files = {"demo/__init__.py": source, "demo/libhelper.so": helper}
    env.unpack(package(tmp_path, importable(needs=[helper]), files))
    assert whlfit("doctor", *env.option).outcome == INCOMPATIBLE
    assert whlfit("doctor", "--import", *env.option).outcome == FITS


def test_import_keeps_an_error_in_a_module_that_it_did_not_get_to(tmp_path, env):
    files = {
        "demo/ops/__init__.py": "import optional_and_absent",
        f"demo/ops/_C{SUFFIX}": importable(needs=[library("", "libgone.so")]),
    }
    env.unpack(wheel(tmp_path, files))
    assert whlfit("doctor", "--import", *env.option).codes == ["library-missing"]


def test_import_shows_that_a_failing_module_is_only_a_part(tmp_path, env):
    files = {
        "demo/__init__.py": "def f(): from .x import _C\nglobals()['f'] = int\nf()",
        f"demo/x/_C{SUFFIX}": importable(needs=[library("", "libgone.so")]),
    }
    env.unpack(package(tmp_path, importable(), files))
    assert whlfit("doctor", *env.option).outcome == INCOMPATIBLE
    report = whlfit("doctor", "--import", *env.option)
    assert (report.outcome, report.says("demo.x._C will not import")) == (FITS, True)


def test_import_starts_with_the_package_that_people_import(tmp_path, env):
    files = {
        "demo_binary/__init__.py": "import sys\nassert 'demo' in sys.modules",
        "../../../share/example.py": "raise SystemExit",
    }
    env.unpack(package(tmp_path, importable(), files, name="demo_binary"))
    env.unpack(wheel(tmp_path, metadata='Requires-Dist: demo-binary; extra == "binary"'))
    assert whlfit("doctor", "--import", *env.option).outcome == FITS


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("import ctypes; ctypes.CDLL('libnvidia-gone.so.1')", FITS),
        ("import ctypes; ctypes.CDLL('libnvidia-encode.so.99')", FITS),
        ("raise RuntimeError('too old')", INCOMPATIBLE),
        ("try: from . import gpu\nexcept ImportError: from os import nothing", INCOMPATIBLE),
    ],
)
def test_only_the_drivers_absence_is_excused(tmp_path, env, source, outcome):
    files = {
        "demo/__init__.py": source,
        "demo/gpu/__init__.py": "from . import _C",
        f"demo/gpu/_C{SUFFIX}": importable(needs=[library("", "libnvidia-gone.so.1")]),
    }
    env.unpack(package(tmp_path, importable(), files))
    assert whlfit("doctor", "--import", *env.option).outcome == outcome


def test_a_package_is_not_blamed_for_the_one_in_front_of_it(tmp_path, env):
    env.unpack(package(tmp_path, importable(), name="demo_core"))
    files = {"demo/__init__.py": "raise ValueError"}
    env.unpack(wheel(tmp_path, files, metadata="Requires-Dist: demo-core"))
    assert whlfit("doctor", "--import", *env.option).outcome == FITS


def test_import_takes_the_module_that_the_rules_name(tmp_path, env):
    env.unpack(package(tmp_path, importable(), {"demo/api.py": "raise ImportError"}))
    (tmp_path / "rules.json").write_text(
        '{"packages": [{"name": "demo", "modules": ["demo.api"]}]}'
    )
    assert whlfit("doctor", "--import", *env.option).outcome == FITS
    assert (
        whlfit("doctor", "--import", "--rules", "rules.json", *env.option).outcome == INCOMPATIBLE
    )


def test_ignoring_torch_ignores_what_comes_of_it(tmp_path, env):
    env.unpack(extension_wheel(tmp_path))
    env.give_torch_gpu_code("sm_80")
    options = ["doctor", "--offline", "--gpu", "H100", *env.option]
    assert (whlfit(*options).exit, whlfit(*options, "--ignore", "torch").exit) == (1, 0)
    assert "torch is ignored" in " ".join(text(*options, "--ignore", "torch").stdout.split())
    (env.site / "demo/__init__.py").write_text("raise RuntimeError('its own')")
    assert whlfit(*options, "--ignore", "torch", "--import").exit == 1


def test_the_gpus_that_all_serve_and_who_narrows_them(tmp_path, env):
    assert whlfit("doctor", *env.option)["serves"]["gpus"] is None
    env.give_torch_gpu_code("sm_75", "sm_80", "sm_90")
    code = section(container("sm_86", "sm_90a", "sm_100", zstd=True))
    path = package(tmp_path, importable(needs=[code]))
    expected = {
        "gpus": ["sm_86", "sm_89", "sm_90"],
        "driver": "550",
        "driver_set_by": "demo",
        "cards": ["A10", "RTX 3090", "L4", "RTX 4090", "H100"],
        "narrowed_by": [{"package": "demo", "gpus": ["sm_75", "sm_80"]}],
        "complete": True,
    }
    assert whlfit("check", path, *env.option)["serves"] == expected
    env.unpack(path, wheel(tmp_path, name="pure"))
    assert whlfit("doctor", *env.option)["serves"] == expected
    assert "demo rules out sm_75 and sm_80" in text("doctor", *env.option).stdout
    for gpu in ("sm_75", "sm_80", "sm_86", "sm_90", "sm_100"):
        assert (whlfit("doctor", *env.option, "--gpu", gpu).exit == 0) == (gpu in expected["gpus"])


def test_real_failures_that_were_foreseen_share_one_line(tmp_path, broken):
    broken.unpack(package(tmp_path, importable(needs=[library("", "libgone.so.1")])))
    output = text("doctor", "--import", "--offline", *broken.option).stdout
    assert "demo 1.0 and mpi-thing 1.0: the real import fails too" in output
    assert "ImportError" in text("doctor", "--import", "--verbose", *broken.option).stdout


def test_a_part_that_fails_is_not_told_as_the_packages_import(tmp_path, bare):
    files = {
        f"demo/{name}.abi3.so": library(
            exports(f"PyInit_{name}"), needs=[library("", "libbase.so")]
        )
        for name in ("Core", "Gui")
    }
    files[f"demo/b/_C{SUFFIX}"] = importable()
    files["demo/b/__init__.py"] = "raise ValueError('second')"
    bare.unpack(wheel(tmp_path, files, metadata="Requires-Dist: base"))
    result = text("doctor", "--import", "--offline", *bare.option)
    assert (result.returncode, bool(bare.import_error())) == (1, False)
    assert ("importing demo.b" in result.stdout, "fails too" in result.stdout) == (True, False)


@pytest.mark.parametrize(("name", "listed"), [("libgone.so.3", ["demo"]), ("libm.so.6", [])])
def test_import_tries_pure_python_that_opens_a_library(tmp_path, bare, name, listed):
    files = {"demo/__init__.py": f"import ctypes\nctypes.CDLL({name!r})"}
    bare.unpack(wheel(tmp_path, files, tag="py3-none-any"))
    bare.unpack(
        wheel(tmp_path, {"plain/__init__.py": "raise OSError"}, "plain", tag="py3-none-any")
    )
    report = whlfit("doctor", "--import", "--offline", *bare.option)
    assert sorted({finding["package"] for finding in report.problems}) == listed
    assert bool(bare.import_error()) == bool(listed)


def test_a_part_that_its_own_importer_must_start_gets_no_note(tmp_path, bare):
    starts = """
        #include <stddef.h>
        void* PyImport_ImportModule(const char*);
        __attribute__((visibility("default"))) void* PyInit__inner(void) {
            return PyImport_ImportModule("demo.outer");
        }"""
    files = {
        f"demo/_inner{SUFFIX}": library(starts),
        "demo/outer.py": "raise ImportError(\"from partially initialized module 'demo._inner'\")",
    }
    bare.unpack(package(tmp_path, importable(), files))
    assert not whlfit("doctor", "--import", *bare.option).says("importing")
    (bare.site / "demo/outer.py").write_text("raise ImportError('other')")
    assert whlfit("doctor", "--import", *bare.option).says("importing demo._inner")


def test_a_name_that_is_not_installed_is_led_to_the_one_meant(tmp_path, bare):
    bare.unpack(wheel(tmp_path, name="vision_headless"))
    bare.unpack(wheel(tmp_path, {"cv2/__init__.py": ""}, "opencv_python"))
    (record,) = bare.site.glob("opencv*-info/RECORD")
    record.write_text("cv2/__init__.py,,\n")
    report = whlfit("doctor", "cv2", *bare.option)
    assert (report.says("a module of the package opencv-python"), report.commands) == (True, [])
    for name in ("vision", "vison-headless"):
        report = whlfit("doctor", name, *bare.option)
        assert (report.says("did you mean vision-headless?"), report.commands) == (True, [])
    assert not whlfit("doctor", "other", *bare.option).says("did you mean")
