"""A wheel is judged in the environment as it would be once installed, torch's own health included."""

import os
import shutil

import pytest
from support.binaries import (
    ARCH,
    NUMPY1,
    NUMPY2,
    SUFFIX,
    TAG,
    ballast,
    exports,
    importable,
    library,
    package,
    uses,
    wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, UNKNOWN, described, text, whlfit
from support.server import OFFICIAL
from support.torches import USUAL, Environment, cudart, extension_wheel

ANY = "py3-none-any"


def ask(command, path, *options):
    """What a command says of this one wheel, which is alone in its folder."""
    name = path.name.split("-")[0]
    by_index = [name, "--index", path.parent]
    arguments = {
        "check": [path],
        "resolve": by_index,
        "download": [*by_index, "-d", "downloads"],
        "install": [path, "--dry-run"],
    }
    return whlfit(command, *arguments[command], "--offline", *options)


def pure_user(folder):
    files = {"demo/__init__.py": "import torch\n"}
    return wheel(folder, files, tag=ANY, metadata="Requires-Dist: torch")


def assert_turned_down(path, options, code, commands):
    for command in commands:
        report = ask(command, path, *options)
        assert (report.outcome, code in report.codes) == (INCOMPATIBLE, True), command
        assert report.part.get("verdict") != "fits", command
    printed = text("resolve", "demo", "--index", path.parent, "--offline", *options)
    assert (printed.returncode, printed.stdout) == (1, "")
    assert not list(path.parents[1].glob("downloads/*.whl"))


def assert_fits(path, options, commands):
    for command in commands:
        assert ask(command, path, *options).outcome == FITS, command


# A wheel that changes what torch loads


def runtime_wheel(folder, files):
    return wheel(folder, files, "nvidia_cuda_runtime_cu12", "12.1", tag=TAG)


RUNTIME = "nvidia/cuda_runtime/lib/libcudart.so.12"


@pytest.mark.parametrize("command", ["check", "resolve", "install"])
@pytest.mark.parametrize("change", ["none", "lacks a symbol", "lacks the library", "overwrites"])
def test_a_wheel_that_breaks_import_torch_is_refused(tmp_path, env, command, change):
    path = {
        "none": lambda folder: runtime_wheel(folder, {RUNTIME: cudart(USUAL)}),
        "lacks a symbol": lambda folder: runtime_wheel(folder, {RUNTIME: cudart(USUAL, "cudaOld")}),
        "lacks the library": lambda folder: runtime_wheel(folder, {}),
        "overwrites": lambda folder: wheel(folder, {RUNTIME: cudart(USUAL, "cudaOld")}, "other"),
    }[change](tmp_path / "index")
    report = ask(command, path, *env.option)
    if change != "overwrites":
        shutil.rmtree(env.site / "nvidia")
    env.unpack(path)
    assert bool(env.import_error("torch")) == (change != "none")
    assert report.outcome == (FITS if change == "none" else INCOMPATIBLE)


def test_a_wheel_that_mends_import_torch_fits(tmp_path, env):
    (env.site / RUNTIME).write_bytes(cudart(USUAL, "cudaOld"))
    assert "cudaFree" in env.import_error("torch")
    wheels = [runtime_wheel(tmp_path, {RUNTIME: cudart(USUAL)}), extension_wheel(tmp_path)]
    assert whlfit("check", *wheels, *env.option).outcome == FITS
    env.unpack(*wheels)
    assert env.import_error() == ""


# A torch that cannot work

EVERY_COMMAND = ["check", "resolve", "download", "install"]
FAULTS = {
    "an undefined symbol": "symbol-missing",
    "a missing library": "library-missing",
    "a newer glibc": "glibc-too-old",
    "no code for the GPU": "gpu-arch",
    "a newer driver": "driver-too-old",
}


def spoil(env, fault):
    """Gives the installed torch this fault, and returns the options that name the target."""
    if fault == "no code for the GPU":
        env.give_torch_gpu_code("sm_80", "sm_90")
        return [*env.option, "--gpu", "sm_120"]
    if fault == "a newer driver":
        return [*env.option, "--gpu", "A100", "--driver", "470.82.01"]
    if fault == "an undefined symbol":
        env.spoil_torch(uses("profiler_hook"))
    elif fault == "a missing library":
        env.spoil_torch(needs=[library("", "libgone.so.1")])
    else:
        future = library(exports("recent"), "libc.so.6", versions="GLIBC_2.98 { *; };")
        env.spoil_torch(uses("recent"), [future])
    assert env.import_error("torch")
    return env.option


@pytest.mark.parametrize("build", [extension_wheel, pure_user])
@pytest.mark.parametrize("fault", FAULTS)
def test_nothing_fits_on_an_installed_torch_that_cannot_work(tmp_path, env, fault, build):
    options, path = spoil(env, fault), build(tmp_path / "index")
    assert_turned_down(path, options, FAULTS[fault], EVERY_COMMAND)
    env.unpack(path)
    for names in ([], ["demo"]):
        report = whlfit("doctor", *names, "--offline", *options)
        assert (report.outcome, FAULTS[fault] in report.codes) == (INCOMPATIBLE, True)
        verdicts = {part["name"]: part["verdict"] for part in report["wheels"]}
        assert "fits" not in (verdicts.get("demo"), verdicts.get("torch"))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wheel_that_does_not_use_that_torch_still_fits(tmp_path, env, fault):
    options, path = spoil(env, fault), package(tmp_path / "index", importable())
    assert_fits(path, options, EVERY_COMMAND)
    env.unpack(path)
    assert env.import_error() == ""
    report = whlfit("doctor", "--offline", *options)
    assert {part["name"]: part["verdict"] for part in report["wheels"]}["demo"] == "fits"


@pytest.mark.parametrize("build", [extension_wheel, pure_user])
def test_everything_fits_on_a_torch_that_works(tmp_path, env, build):
    env.give_torch_gpu_code("sm_80", "sm_90")
    options = [*env.option, "--gpu", "A100", "--driver", "535.104.05"]
    path = build(tmp_path / "index")
    assert_fits(path, options, EVERY_COMMAND)
    env.unpack(path)
    assert (whlfit("doctor", *options).outcome, env.import_error()) == (FITS, "")


# For each: a torch, the code, a target that it cannot work on, and a near one that it can.
DESCRIBED = {
    "GPU": ("2.5.1+cu124", "gpu-arch", "--gpu=sm_120", "--gpu=sm_90"),
    "driver": ("2.9.0+cu130", "driver-too-old", "--driver=570.86.10", "--driver=580.65.06"),
    "glibc": ("2.8.0+cu128", "glibc-too-old", "--glibc=2.27", "--glibc=2.28"),
    "newer Python": ("2.4.0+cu121", "wheel-tag", "--python-version=3.13", "--python-version=3.12"),
    "older Python": ("2.9.0+cu128", "wheel-tag", "--python-version=3.9", "--python-version=3.10"),
}
MACHINE = ["--python-version=3.12", "--glibc=2.35", "--arch=x86_64"]


@pytest.mark.parametrize("fault", DESCRIBED)
def test_nothing_fits_on_a_described_torch_that_cannot_work(tmp_path, fault):
    torch, code, bad, good = DESCRIBED[fault]
    machine, commands = [*MACHINE, "--torch", torch], ["check", "resolve", "download"]
    user = pure_user(tmp_path / "index")
    assert_fits(user, [*machine, good], commands)
    shutil.rmtree(tmp_path / "downloads")
    assert_turned_down(user, [*machine, bad], code, commands)
    assert_fits(wheel(tmp_path / "plain", name="plain", tag=ANY), [*machine, bad], commands)


@pytest.mark.parametrize("fault", DESCRIBED)
def test_a_pinned_torch_that_cannot_work_does_not_fit(tmp_path, fault):
    torch, code, bad, good = DESCRIBED[fault]
    (tmp_path / "r.txt").write_text(f"torch=={torch}\n")
    arguments = ["check", "-r", "r.txt", "--offline", *MACHINE]
    assert whlfit(*arguments, good).outcome == FITS
    report = whlfit(*arguments, bad)
    assert (report.outcome, code in report.codes) == (INCOMPATIBLE, True)
    assert report.part["verdict"] == "incompatible"


def flash_attn(folder, *labels):
    """Options that offer official builds of flash-attn by their names alone."""
    release = f"https://github.com/{OFFICIAL}/releases/download/v2.8.3"
    urls = [f"{release}/flash_attn-2.8.3+{label}-{TAG}.whl\n" for label in labels]
    (folder / "urls.txt").write_text("".join(urls))
    return ["flash-attn", "--offline", "--index", "urls.txt"]


def test_a_wheel_with_code_for_the_gpu_is_no_use_on_a_torch_without(tmp_path):
    index = flash_attn(tmp_path, "cu12torch2.5cxx11abiFALSE", "cu12torch2.8cxx11abiTRUE")
    good, bad = (
        text("resolve", *index, *described(torch), "--gpu", "sm_120")
        for torch in ("2.8.0+cu128", "2.5.1+cu124")
    )
    assert (good.returncode, "torch2.8" in good.stdout) == (0, True)
    assert (bad.returncode, bad.stdout) == (1, "")


# A torch that does not exist


@pytest.mark.parametrize("command", ["check", "resolve", "download"])
def test_a_torch_that_was_never_released_leaves_its_users_unknown(tmp_path, command):
    report = ask(command, pure_user(tmp_path / "index"), *described("2.99.0"))
    assert report.outcome == UNKNOWN
    plain = wheel(tmp_path / "plain", name="plain")
    assert ask(command, plain, *described("2.99.0")).outcome == FITS


@pytest.mark.parametrize("version", ["2.99.0", "2.99.0+cu130", "2.4.7"])
def test_a_pin_of_a_torch_that_was_never_released_does_not_fit(tmp_path, version):
    index = ["--index", pure_user(tmp_path / "index").parent, "--offline", *MACHINE]
    (tmp_path / "r.txt").write_text(f"torch=={version}\ndemo\n")
    report = whlfit("check", "-r", "r.txt", *index)
    assert report.outcome in (UNKNOWN, INCOMPATIBLE)
    assert "fits" not in [part["verdict"] for part in report["wheels"]]
    assert text("resolve", "-r", "r.txt", *index).stdout == ""


# NumPy


@pytest.mark.parametrize(
    ("torch", "numpy", "clash"),
    [("2.2.2+cu121", "2.1.0", True), ("2.2.2+cu121", "1.26.4", False), (USUAL, "2.1.0", False)],
)
def test_a_torch_built_for_numpy_1_under_numpy_2(tmp_path, torch, numpy, clash):
    """It imports and computes, but exchanges no arrays."""
    env = Environment(tmp_path / "env", torch, pip=True)
    env.unpack(wheel(tmp_path, name="numpy", version=numpy))
    path = extension_wheel(tmp_path / "index", torch)
    for command in EVERY_COMMAND:
        report = ask(command, path, *env.option)
        expected = (RISKY, {"warning"}) if clash else (FITS, set())
        assert (report.outcome, report.severities("numpy-abi")) == expected, command
    assert_fits(wheel(tmp_path / "plain", name="plain"), env.option, ["check"])
    report = whlfit("doctor", "--offline", *env.option)
    expected = (INCOMPATIBLE, ["numpy-abi"]) if clash else (FITS, [])
    assert (report.outcome, report.codes[:1]) == expected


def test_numpy_2_among_the_wheels_is_the_one_that_torch_gets(tmp_path):
    env = Environment(tmp_path / "env", "2.2.2+cu121")
    env.unpack(wheel(tmp_path, name="numpy", version="1.26.4"))
    wheels = [
        extension_wheel(tmp_path, "2.2.2+cu121"),
        wheel(tmp_path, name="numpy", version="2.1"),
    ]
    report = whlfit("check", *wheels, *env.option)
    assert (report.outcome, report.severities("numpy-abi")) == (RISKY, {"warning"})


@pytest.fixture
def numpy2(tmp_path):
    env = Environment(tmp_path / "env", None)
    env.unpack(wheel(tmp_path, name="numpy", version="2.1.0"))
    return env


@pytest.mark.parametrize(("source", "codes"), [(NUMPY1, ["numpy-abi"]), (NUMPY2, [])], ids="12")
@pytest.mark.parametrize(("mebibytes", "where"), [(0, ".a"), (4, ".ballast"), (9, ".rodata")])
def test_a_numpy_1_module_is_found_at_any_size(
    tmp_path, server, numpy2, source, codes, mebibytes, where
):
    binary = importable(source, needs=[ballast(mebibytes << 20, where)])
    path = package(tmp_path, binary)
    for place in (path, server.add(path)):
        assert whlfit("check", place, *numpy2.option).codes == codes, place
    numpy2.unpack(path)
    assert whlfit("doctor", "--offline", *numpy2.option).codes == codes


def test_a_numpy_1_module_is_found_among_any_number(tmp_path, numpy2):
    files = {f"demo/part{number:02}/_C{SUFFIX}": importable() for number in range(40)}
    files[f"demo/part30/_C{SUFFIX}"] = importable(NUMPY1)
    files["demo/__init__.py"] = "".join(f"from .part{n:02} import _C\n" for n in range(40))
    path = wheel(tmp_path, files)
    assert whlfit("check", path, *numpy2.option).codes == ["numpy-abi"]
    numpy2.unpack(path)
    assert whlfit("doctor", "--offline", *numpy2.option).codes == ["numpy-abi"]


# doctor


@pytest.fixture
def listed_gpu(fake_driver, monkeypatch):
    """The fake driver as a real one is installed, with an NVML that lists an H100 whatever cuInit says."""
    (fake_driver / "libcuda.so.1").rename(fake_driver / "libcuda.so.550.54.15")
    (fake_driver / "libcuda.so.1").symlink_to("libcuda.so.550.54.15")
    source = """#include <string.h>
        int nvmlInit_v2(void) { return 0; }
        int nvmlDeviceGetCount_v2(unsigned* count) { *count = 1; return 0; }
        int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) { return 0; }
        int nvmlDeviceGetName(void* device, char* name) { strcpy(name, "Listed GPU"); return 0; }
        int nvmlDeviceGetCudaComputeCapability(void* device, int* major, int* minor) {
            *major = 9; *minor = 0; return 0;
        }"""
    (fake_driver / "libnvidia-ml.so.1").write_bytes(library(source, "libnvidia-ml.so.1"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


@pytest.mark.parametrize("failure", ["802", "803", "804", "999", "crash"])
def test_doctor_starts_the_driver(tmp_path, env, listed_gpu, failure):
    env.unpack(extension_wheel(tmp_path))
    healthy = whlfit("doctor", "--offline", *env.option)
    assert (healthy.outcome, healthy["target"]["gpus"][0]["architecture"]) == (FITS, "sm_90")
    report = whlfit("doctor", "--offline", *env.option, env={"FAKE_FAIL": f"cuInit:{failure}"})
    assert report.outcome == INCOMPATIBLE
    if failure.startswith("80"):
        assert (report.codes[0], report["target"]["driver"]["error"]) == (
            "driver-mismatch",
            int(failure),
        )


def test_a_driver_with_no_gpu_is_no_error_for_doctor(env, listed_gpu):
    settings = {"FAKE_FAIL": "cuInit:100", "CUDA_VISIBLE_DEVICES": ""}
    report = whlfit("doctor", "--offline", *env.option, env=settings)
    assert (report.outcome, "gpu" in report["not_checked"]) == (FITS, True)


@pytest.mark.parametrize("how", ["deleted", "a dangling link"])
@pytest.mark.parametrize("file", [f"demo/_C{SUFFIX}", "torch/lib/libtorch_global_deps.so"])
def test_doctor_misses_a_recorded_file_that_is_gone(tmp_path, env, file, how):
    env.unpack(extension_wheel(tmp_path))
    (env.site / file).unlink()
    if how == "a dangling link":
        (env.site / file).symlink_to(tmp_path / "cleaned-cache")
    assert env.import_error()
    for names in ([], ["demo"]):
        report = whlfit("doctor", *names, "--offline", *env.option)
        assert (report.outcome, "module-missing" in report.codes) == (INCOMPATIBLE, True)


def test_doctor_does_not_miss_files_that_no_import_needs(tmp_path, env):
    unneeded = ["demo/__pycache__/a.pyc", "demo/README.md", "demo/include/a.h"]
    env.unpack(package(tmp_path, importable(), dict.fromkeys(unneeded, "")))
    for file in unneeded:
        os.remove(env.site / file)
    assert (whlfit("doctor", "--offline", *env.option).outcome, env.import_error()) == (FITS, "")


# One wheel, one verdict


@pytest.mark.parametrize(
    ("built_for", "label", "installed", "outcome"),
    [
        ("2.4.0+cpu", "cpu", USUAL, FITS),
        ("2.4.0+cpu", "pt24cpu", USUAL, FITS),
        (USUAL, "cu121", USUAL, FITS),
        (USUAL, "cu121", "2.4.0+cpu", INCOMPATIBLE),
        ("2.4.0+cu118", "cu118", USUAL, INCOMPATIBLE),
    ],
)
def test_a_wheel_gets_one_verdict_by_path_and_by_index(
    tmp_path, server, built_for, label, installed, outcome
):
    env = Environment(tmp_path / "env", installed)
    path = extension_wheel(tmp_path / "index", built_for, label=label)
    reports = [
        whlfit("check", path, *env.option),
        whlfit("resolve", path, *env.option),
        whlfit("resolve", "demo", "--index", path.parent, *env.option),
        whlfit("resolve", "demo", "--index", server.index("demo", path), *env.option),
    ]
    env.unpack(path)
    assert (env.import_error() == "") == (outcome == FITS)
    assert [report.outcome for report in reports] == [outcome] * 4


@pytest.mark.skipif(ARCH != "x86_64", reason="the rules know these builds for x86_64")
@pytest.mark.parametrize(
    ("torch", "more", "has_wheel"),
    [
        ("2.5.1+cu124", [], True),
        ("2.5.1+cu124", ["--gpu", "A100"], True),
        ("2.8.0+cu128", ["--gpu", "sm_120"], True),
        ("2.5.1+cu118", [], False),
        ("2.5.1+cu124", ["--gpu", "T4"], False),
        ("2.5.1+cu124", ["--gpu", "sm_120"], False),
        ("2.5.1+cu124", ["--glibc", "2.31"], False),
        ("2.5.1+cu124", ["--cxx11-abi", "true"], False),
        ("2.8.0+cu128", ["--gpu", "A100", "--driver", "470.82.01"], False),
    ],
)
def test_the_matrix_agrees_with_resolve_in_the_targets_cell(tmp_path, torch, more, has_wheel):
    index = flash_attn(tmp_path, "cu12torch2.5cxx11abiFALSE", "cu12torch2.8cxx11abiTRUE")
    arguments = [*index, *described(torch), *more]
    (cell,) = [c for c in whlfit("index", "matrix", *arguments)["include"] if c["is_target"]]
    assert (whlfit("resolve", *arguments).exit == 0, cell["has_wheel"]) == (has_wheel, has_wheel)


def test_a_listed_gpu_whose_driver_does_not_load_is_an_error(env, fake_driver, listed_gpu):
    (fake_driver / "libcuda.so.550.54.15").write_bytes(b"")
    report = whlfit("doctor", "--offline", *env.option)
    assert (report.outcome, report.codes[0]) == (INCOMPATIBLE, "driver-mismatch")


@pytest.mark.parametrize(
    ("installer", "direct", "commands"), [("pip", False, 1), ("pip", True, 0), ("conda", False, 0)]
)
def test_only_what_came_from_an_index_is_fetched_again(tmp_path, env, installer, direct, commands):
    env.unpack(extension_wheel(tmp_path))
    (env.site / "demo-1.0.dist-info/INSTALLER").write_text(installer)
    if direct:
        (env.site / "demo-1.0.dist-info/direct_url.json").write_text('{"url": "file:///own"}')
    (env.site / f"demo/_C{SUFFIX}").unlink()
    report = whlfit("doctor", "--offline", *env.option)
    assert (report.codes, len(report.commands)) == (["module-missing"], commands)


@pytest.mark.parametrize("torch", ["2.99.0", "2.99.0rc1", "2.4.0+nonsense"])
def test_a_pinned_torch_that_is_not_known_spoils_any_answer(tmp_path, torch):
    wheel(tmp_path / "index", tag=ANY)
    options = ["--index", "index", *Environment(tmp_path / "bare", None).option]
    assert whlfit("resolve", f"torch=={torch}", "demo", *options).outcome == UNKNOWN


@pytest.mark.parametrize("place", ["", "https://wheels.example/"])
def test_a_torch_line_that_names_a_wheel_is_held_to_its_tag(tmp_path, env, place):
    path = wheel(tmp_path, name="torch", version="2.4.0", tag="cp310-cp310-win_amd64")
    (tmp_path / "lines.txt").write_text(f"{place or './'}{path.name}\n")
    report = whlfit("check", "-r", "lines.txt", "--offline", *env.option)
    assert (report.outcome, "wheel-tag" in report.codes) == (INCOMPATIBLE, True)


@pytest.mark.parametrize("label", ["rocm6.1", "cu121torch2.9", "cu118"])
def test_a_name_stands_where_the_libraries_do_not_refute_it(tmp_path, env, label):
    path = package(tmp_path / "index", importable(), label=label)
    assert ask("check", path, *env.option).outcome == RISKY
    assert ask("resolve", path, *env.option).outcome == INCOMPATIBLE


def test_a_failing_wrapper_is_quoted_with_its_cause(tmp_path):
    shim = tmp_path / "python3.12"
    shim.write_text(
        "#!/bin/sh\nprintf 'python3.12: command not found\\n\\nSee help.' >&2; exit 127"
    )
    shim.chmod(0o755)
    report = whlfit("env", "--python", shim)
    assert (report.exit, report.says("python3.12: command not found See help.")) == (2, True)
