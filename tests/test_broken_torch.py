"""A torch that has lost files, or that is not the environment's own, is named as the cause."""

import shutil

import pytest
from support.binaries import SUFFIX, library, wheel
from support.program import FITS, INCOMPATIBLE, RISKY, text, whlfit
from support.torches import USUAL, Environment, cudart, extension_wheel

RUNTIME = "nvidia/cuda_runtime/lib/libcudart.so.12"


@pytest.fixture
def from_index(env):
    for folder in env.site.glob("*.dist-info"):
        (folder / "INSTALLER").write_text("pip")
    return env


@pytest.mark.parametrize(
    "file",
    ["__init__.py", "version.py", f"_C{SUFFIX}", "bin/torch_shm_manager", "lib/libc10_cuda.so"],
)
def test_nothing_fits_a_torch_that_lost_a_file_it_starts_with(tmp_path, from_index, file):
    env, path = from_index, extension_wheel(tmp_path)
    with (env.site / "torch-2.4.0.dist-info/RECORD").open("a") as record:
        record.write(f"torch/{file},,\n")
    (env.site / "torch" / file).unlink(missing_ok=True)
    for arguments in (["check", path], ["doctor"]):
        report = whlfit(*arguments, "--offline", *env.option)
        assert (report.outcome, set(report.codes)) == (INCOMPATIBLE, {"module-missing"})
        assert "--no-deps --no-cache-dir torch==2.4.0" in report.commands[0]


def test_a_library_gone_from_nvidias_wheel_is_put_back_by_force(from_index):
    (from_index.site / RUNTIME).unlink()
    (command,) = whlfit("doctor", "--offline", *from_index.option).commands
    assert "--no-deps --no-cache-dir nvidia-cuda-runtime-cu12==12.1" in command


def test_a_torch_of_two_builds_is_to_be_installed_again(from_index):
    env = from_index
    env.spoil_torch("extern int _ZN3c103newE; int* used = &_ZN3c103newE;")
    assert "_ZN3c103newE" in env.import_error("torch")
    (command,) = whlfit("doctor", "--offline", *env.option).commands
    assert "--no-deps --no-cache-dir torch==2.4.0" in command


@pytest.mark.parametrize("with_metadata", [True, False])
def test_a_torch_on_pythonpath_is_named_and_the_hidden_one_left_alone(
    tmp_path, from_index, with_metadata
):
    other = Environment(tmp_path / "other", "2.4.0+cu118").site
    for folder in other.glob("nvidia*.dist-info" if with_metadata else "*.dist-info"):
        shutil.rmtree(folder)
    variables = {"PYTHONPATH": str(other)}
    assert from_index.import_error("torch", env=variables) == ""
    for names in ([], ["torch"]):
        report = whlfit("doctor", *names, "--offline", *from_index.option, env=variables)
        assert (report.outcome, set(report.codes), report.commands) == (
            RISKY,
            {"library-shadowed"},
            [],
        )
        assert report.says(f"the torch in {other} hides")
    report = whlfit("install", extension_wheel(tmp_path), *from_index.option, env=variables)
    assert (report.exit, report.says("PYTHONPATH")) == (2, True)


def test_the_site_itself_may_be_on_pythonpath(tmp_path, env):
    path = extension_wheel(tmp_path)
    env.unpack(path)
    (tmp_path / "link").symlink_to(env.site)
    for folder in (env.site, tmp_path / "link"):
        assert whlfit("check", path, *env.option, env={"PYTHONPATH": folder}).outcome == FITS


def test_a_wheel_that_a_copy_on_pythonpath_would_hide_is_no_sure_fit(tmp_path, env):
    other = Environment(tmp_path / "other", None)
    other.unpack(extension_wheel(tmp_path / "old", "2.1.2+cu121"))
    path, variables = extension_wheel(tmp_path), {"PYTHONPATH": str(other.site)}
    report = whlfit("check", path, *env.option, env=variables)
    assert (report.outcome, report.codes) == (RISKY, ["library-shadowed"])
    env.unpack(path)
    assert "undefined symbol" in env.import_error(env=variables)


def test_no_install_is_advised_for_a_package_on_pythonpath(tmp_path):
    env, other = Environment(tmp_path / "env", "2.2.2+cu121"), Environment(tmp_path / "other", None)
    other.unpack(wheel(tmp_path, name="numpy", version="2.1.0"))
    report = whlfit("doctor", "--offline", *env.option, env={"PYTHONPATH": other.site})
    assert (set(report.codes), report.commands) == ({"numpy-abi"}, [])
    assert report.says(f"This numpy comes from {other.site}")


def test_an_upper_layers_cuda_library_is_not_taken_for_torchs_own(tmp_path, env):
    with (env.site / "torch/__init__.py").open("a") as source:
        source.write("may_preload = ['libcudart.so.*[0-9]']\n")
    upper = Environment(tmp_path / "upper", None)
    (upper.site / "lower.pth").write_text(str(env.site))
    (upper.site / RUNTIME).parent.mkdir(parents=True)
    (upper.site / RUNTIME).write_bytes(cudart(USUAL, "cudaOld"))
    assert upper.import_error("torch") == ""
    report = whlfit("doctor", "--offline", *upper.option)
    assert (report.outcome, report.codes) == (FITS, [])


@pytest.mark.parametrize(
    ("file", "outcome"), [("demo/__init__.py", RISKY), ("demo.egg-info/PKG-INFO", FITS)]
)
def test_it_is_modules_that_hide_a_wheel_and_not_metadata(tmp_path, env, file, outcome):
    (tmp_path / "project" / file).parent.mkdir(parents=True)
    (tmp_path / "project" / file).write_text("Name: demo\nVersion: 0.1\n")
    path, variables = extension_wheel(tmp_path), {"PYTHONPATH": str(tmp_path / "project")}
    assert whlfit("check", path, *env.option, env=variables).outcome == outcome
    env.unpack(path)
    assert (env.import_error(env=variables) == "") == (outcome == FITS)


@pytest.mark.parametrize("layered", [False, True])
def test_a_hidden_torchs_extension_is_not_to_be_replaced(tmp_path, env, layered):
    env.unpack(extension_wheel(tmp_path))
    target = env
    if layered:
        target = Environment(tmp_path / "upper", None)
        (target.site / "lower.pth").write_text(str(env.site))
    other = Environment(tmp_path / "other", "2.1.2+cu121")
    index = extension_wheel(tmp_path / "index", "2.1.2+cu121").parent
    report = whlfit("doctor", "--index", index, *target.option, env={"PYTHONPATH": other.site})
    assert (report.outcome, report.commands) == (INCOMPATIBLE, [])
    assert report.says(f"This torch comes from {other.site}")


@pytest.mark.parametrize(
    ("exported", "outcome"),
    [("_ZN3c104cuda9SetDeviceEi", INCOMPATIBLE), ("_ZN3c104cuda9SetDeviceEa", FITS)],
)
def test_a_library_of_another_size_is_dated_by_its_exports(tmp_path, from_index, exported, outcome):
    """The first symbol is torch 2.1's and 2.2's, and the second this torch's own."""
    env = from_index
    (env.site / "torch/lib/libc10.so").write_bytes(library(f"int {exported};", "libc10.so"))
    (tmp_path / "profile").write_text(text("env", "--json", *env.option).stdout)
    plain = wheel(tmp_path, metadata="Requires-Dist: torch")
    for arguments in (["doctor", *env.option], ["check", plain, "--profile", tmp_path / "profile"]):
        report = whlfit(*arguments, "--offline")
        assert report.outcome == outcome
        assert report.says("its libraries are of 2.1 or 2.2") == (outcome == INCOMPATIBLE)


def test_a_library_on_the_first_line_of_the_record_is_dated_too(from_index):
    env = from_index
    record = env.site / "torch-2.4.0.dist-info/RECORD"
    lines = sorted(record.read_text().splitlines(), key=lambda line: "/libc10.so," not in line)
    record.write_text("\n".join(lines) + "\n")
    older = library("int _ZN3c104cuda9SetDeviceEi;", "libc10.so")
    (env.site / "torch/lib/libc10.so").write_bytes(older)
    assert whlfit("doctor", "--offline", *env.option).says("its libraries are of 2.1 or 2.2")


PRELOADING_INIT = """
import ctypes, glob
try:
    open("/proc/self/maps").close()
    for part, name in [("cudnn", "libcudnn.so.*[0-9]"), ("cufile", "libcufile.so.*[0-9]")]:
        ctypes.CDLL(glob.glob(f"{__path__[0]}/../nvidia/{part}/lib/{name}")[0])
except IndexError:
    pass
ctypes.CDLL(__path__[0] + "/lib/libtorch_python.so")
"""
RESCUING_INIT = """
import ctypes, glob, os, sys
first = os.path.dirname(__file__) + "/lib/libtorch_global_deps.so"
try:
    ctypes.CDLL(first)
except OSError:
    wanted = {"cuda_runtime": "libcudart.so.*[0-9]", "cudnn": "libcudnn.so.*[0-9]"}
    for part, name in wanted.items():
        places = [f"{site}/{top}{part}/lib/{name}" for site in sys.path for top in ("nvidia/", "")]
        ctypes.CDLL([path for place in places for path in glob.glob(place)][0])
ctypes.CDLL(os.path.dirname(first) + "/libtorch_python.so")
"""


@pytest.mark.parametrize("has_first", [True, False])
def test_torchs_preloading_ends_at_the_first_library_that_no_wheel_has(tmp_path, env, has_first):
    def nvidia(part, name):
        files = {f"nvidia/{part}/lib/{name}": library("", name)}
        return wheel(tmp_path, files, f"nvidia_{part}_cu12")

    first, last = nvidia("cudnn", "libcudnn.so.9"), nvidia("cufile", "libcufile.so.0")
    env.unpack(last, *([first] if has_first else []))
    env.spoil_torch(needs=[library("", "libcufile.so.0")])
    (env.site / "torch/__init__.py").write_text(PRELOADING_INIT)
    assert (env.import_error("torch") == "") == has_first
    assert whlfit("doctor", "--offline", *env.option).exit == (0 if has_first else 1)
    (tmp_path / "profile").write_text(text("env", "--json", *env.option).stdout)
    for target in (env.option, ["--profile", tmp_path / "profile"]):
        assert whlfit("check", first, *target).outcome == FITS
        assert whlfit("check", last, *target).exit == (0 if has_first else 1)


@pytest.mark.parametrize("place", ["nvidia/cudnn/lib", "cudnn/lib", "system"])
def test_a_torch_apart_from_nvidias_wheels_takes_no_copy_of_the_systems(tmp_path, env, place):
    cudnn = library("", "libcudnn.so.9")
    env.spoil_torch(needs=[cudnn])
    (env.site / "torch/__init__.py").write_text(RESCUING_INIT)
    (env.site / place).mkdir(parents=True)
    (env.site / place / "libcudnn.so.9").write_bytes(cudnn)
    (tmp_path / "apart").mkdir()
    for part in env.site.glob("torch*"):
        part.rename(tmp_path / "apart" / part.name)
    variables = {"PYTHONPATH": str(tmp_path / "apart"), "LD_LIBRARY_PATH": str(env.site / "system")}

    fails = env.import_error("torch", env=variables) != ""
    assert fails == (place == "system")
    report = whlfit("doctor", "--offline", *env.option, env=variables)
    assert report.outcome == (INCOMPATIBLE if fails else FITS)
    assert report.says("torch looks for libcudnn.so.9 in the nvidia-* packages") == fails
    cure = wheel(tmp_path, {"nvidia/cudnn/lib/libcudnn.so.9": cudnn}, "nvidia_cudnn_cu12", "9")
    assert whlfit("check", cure, *env.option, env=variables).outcome == FITS


@pytest.mark.parametrize(
    ("package", "exit"), [("torch/testing", 1), ("torchgen", 1), ("torch/onnx", 0)]
)
def test_a_slimmed_torch_fails_where_it_lost_a_package_that_it_imports(from_index, package, exit):
    with (from_index.site / "torch-2.4.0.dist-info/RECORD").open("a") as record:
        record.write(f"{package}/__init__.py,,\n")
    report = whlfit("doctor", "--offline", *from_index.option)
    assert (report.exit, report.says(package)) == (exit, exit == 1)


@pytest.mark.parametrize("stale", ["2.1.2+cu121", "2.5.1+cu124"])
def test_of_two_dist_infos_the_one_whose_files_are_there_counts(tmp_path, env, stale):
    (folder,) = Environment(tmp_path / "other", stale).site.glob("torch-*.dist-info")
    (folder / "RECORD").write_text("torch/version.py,,1\ntorch/gone.py,,1\n")
    shutil.copytree(folder, env.site / folder.name)
    path = extension_wheel(tmp_path, metadata="Requires-Dist: torch==2.4.0")
    for arguments in (["doctor"], ["check", path]):
        assert whlfit(*arguments, "--offline", *env.option).outcome == FITS


def test_a_lower_layers_cuda_library_stays_when_its_wheel_is_installed_above(tmp_path, env):
    upper = Environment(tmp_path / "upper", None)
    (upper.site / "lower.pth").write_text(str(env.site))
    (runtime,) = (env.prefix / "wheels").glob("nvidia*.whl")
    assert whlfit("check", runtime, *upper.option).outcome == FITS
    upper.unpack(runtime)
    assert upper.import_error("torch") == ""


def test_doctor_warns_of_a_checkout_that_hides_an_installed_extension(tmp_path, env):
    env.unpack(extension_wheel(tmp_path))
    other = Environment(tmp_path / "other", None)
    other.unpack(extension_wheel(tmp_path / "old", "2.1.2+cu121"))
    shutil.rmtree(other.site / "demo-1.0.dist-info")
    variables = {"PYTHONPATH": str(other.site)}
    assert "undefined symbol" in env.import_error(env=variables)
    report = whlfit("doctor", "--offline", *env.option, env=variables)
    assert (report.outcome, report.codes) == (RISKY, ["library-shadowed"])
