import json
import random
import re
import shlex
import shutil
import subprocess
import textwrap
from urllib.parse import unquote

import pytest
from support.binaries import PYTHON, ROOT, SUFFIX, TAG, importable, library, module, wheel
from support.cases import shared_cases
from support.pastes import SET_DEVICE, explain
from support.program import SHARED, text, whlfit
from support.torches import Environment, extension, extension_wheel, torch_wheels

RECORDED = sorted((ROOT / "fixtures/logs").glob("*.txt"))


def each_line(change):
    return lambda log, rng: "".join(change(line, rng) + "\n" for line in log.splitlines())


def hard_wrapped(log, width):
    return [
        line[at : at + width] for line in log.splitlines() for at in range(0, len(line) or 1, width)
    ]


SHAPES = {
    "rank": each_line(lambda line, _: f"[rank0]: {line}"),
    "eight ranks": each_line(lambda line, _: "\n".join(f"[rank{n}]: {line}" for n in range(8))),
    "ray": each_line(lambda line, _: f"\x1b[36m(TaskRunner pid=41)\x1b[0m (Worker pid=7) {line}"),
    "vllm": each_line(
        lambda line, _: f"(EngineCore_DP0 pid=9) ERROR 01-05 12:12:01 [core.py:842] {line}"
    ),
    "buildkit": each_line(
        lambda line, rng: f"2026-01-05T12:00:01.123Z #41 {rng.uniform(1, 99):.2f} {line}"
    ),
    "journald": each_line(lambda line, _: f"Jan  5 12:00:01 node python[812]: {line}"),
    "compose": each_line(lambda line, _: f"api-1  | {line}"),
    "pytest": each_line(lambda line, _: f"E   {line}"),
    "quoted": each_line(lambda line, _: f"> {line}" + " " * 90),
    "colour": each_line(lambda line, _: re.sub(r"(\w+Error|symbol)", "\x1b[0;31m\\1\x1b[0m", line)),
    "jupyter": lambda log, _: re.sub(
        r"(?<!\S)(/[\w./+-]+)", r"[\1](https://hub.example.com\1#line=2)", log
    ),
    "curly quotes": lambda log, _: log.replace("`", "\u2018").replace("'", "\u2019"),
    "flattened": lambda log, _: " ".join(log.split()),
    "hard wrapped": lambda log, rng: "\n".join(hard_wrapped(log, rng.randint(50, 120))),
    "word wrapped": each_line(
        lambda line, rng: textwrap.fill(
            line,
            rng.randint(40, 90),
            subsequent_indent="      ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    ),
    "boxed": lambda log, _: "".join(
        f"\u2502 {line:<76} \u2502\n" for line in hard_wrapped(log, 76)
    ),
    "crlf": lambda log, _: log.replace("\n", "\r\n"),
    "utf-16": lambda log, _: log.encode("utf-16"),
    "buried": lambda log, _: (
        "nvcc -c a.cu: warning: unused\n" * 20000 + log + "ptxas info: 0 bytes\n" * 20000
    ),
}


def real_import_error(tmp_path, code):
    """Causes the failure for real, and returns its traceback with a line of `pip freeze`."""
    env = Environment(tmp_path / "env", "2.4.0+cpu" if code == "torch-not-cuda" else "2.4.0+cu121")
    built_for = {
        "torch-mismatch": "2.1.2+cu121",
        "torch-abi": "2.6.0+cu126",
        "cuda-runtime": "2.4.0+cu118",
        "torch-not-cuda": "2.4.0+cu121",
    }
    versions = {
        "glibc-too-old": ("libc.so.6", "GLIBC_2.98"),
        "libstdcxx-too-old": ("libstdc++.so.6", "GLIBCXX_3.4.99"),
    }
    if code in built_for:
        env.unpack(extension_wheel(tmp_path, built_for[code]))
    else:
        name = "PyGone_Function" if code == "python-abi" else "gone"
        needs = (
            [library("int gone;", versions[code][0], versions=f"{versions[code][1]} {{ *; }};")]
            if code in versions
            else []
        )
        needs += [library("", "libgone.so.1")] * (code == "library-missing")
        env.unpack(
            wheel(
                tmp_path,
                {"demo/_C.so": module(f"extern int {name}; int* p = &{name};", needs=needs)},
            )
        )
    return env, env.run(
        "-c", "import demo._C"
    ).stderr + f"torch=={'2.4.0+cpu' if code == 'torch-not-cuda' else '2.4.0+cu121'}\n"


def assert_same_in_every_shape(log, code):
    plain = explain(log)
    assert (plain.exit, plain.codes) == (0, [code])
    for seed, (name, shape) in enumerate(SHAPES.items()):
        report = explain(shape(log, random.Random(seed)))
        assert report.codes == [code], name
        assert report["findings"][0]["message"] == plain["findings"][0]["message"], name
        assert report["symbols"] == plain["symbols"], name


@pytest.mark.parametrize(
    "code",
    [
        "torch-mismatch",
        "torch-abi",
        "cuda-runtime",
        "torch-not-cuda",
        "glibc-too-old",
        "libstdcxx-too-old",
        "python-abi",
        "symbol-missing",
        "library-missing",
    ],
)
def test_a_real_import_error_in_every_shape(tmp_path, code):
    # Where a line wraps must not depend on the length of the temporary folder's name.
    log = real_import_error(tmp_path, code)[1].replace(str(tmp_path), "/home/user/project")
    assert_same_in_every_shape(log, code)


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_a_recorded_failure_in_every_shape(path):
    assert_same_in_every_shape(path.read_text(), path.stem.split(".")[0])


@pytest.mark.parametrize("case", shared_cases("explain"))
def test_public_reports(case):
    indexes = [f"--index={SHARED}/index/{name}.txt" for name in ("flash-attn", "mamba", "pytorch")]
    report = explain(case["log"], *indexes)
    assert report.exit == (0 if case["codes"] else 3)
    assert not case["codes"] or report["findings"][0]["code"] in case["codes"]
    assert all(finding["fixes"] for finding in report["findings"][:1])
    fixes = [fix for finding in report["findings"] for fix in finding["fixes"]]
    advice = unquote(" ".join(f"{fix['description']} {fix.get('command', '')}" for fix in fixes))
    assert re.search(case.get("fix_matches") or "", advice)
    assert not re.search(case.get("fix_never") or "PACKAGE", advice)


def test_the_command_fixes_this_environment(tmp_path):
    env, log = real_import_error(tmp_path, "torch-mismatch")
    extension_wheel(tmp_path / "index")
    report = explain(log.splitlines()[-2], "--index", "index", env={"VIRTUAL_ENV": env.prefix})
    assert report["target"]["origins"]["torch"] == "this machine"
    subprocess.run(
        shlex.split(
            report.commands[0].replace(
                f"{env.python} -m pip install", f"uv pip install -p {env.python}"
            )
        ),
        check=True,
    )
    assert env.import_error() == ""
    assert explain(SET_DEVICE, env={"VIRTUAL_ENV": env.prefix})["target"]["torch"] is None


def test_an_error_from_before_the_fix_is_not_fixed_again(tmp_path):
    env, log = real_import_error(tmp_path, "torch-mismatch")
    env.unpack(extension_wheel(tmp_path / "index"))
    assert env.import_error() == ""
    report = explain(log, "--index", "index", *env.option)
    assert (report.problems, report.says("fits as it is installed now")) == ([], True)


@pytest.mark.parametrize("code", ["torch-mismatch", "library-missing"])
def test_an_error_from_before_torch_was_put_back_is_past(tmp_path, code):
    env = Environment(
        tmp_path / "env", "2.4.0+cu121" if code == "torch-mismatch" else "2.1.2+cu121"
    )
    env.unpack(extension_wheel(tmp_path, "2.1.2+cu121"))
    if code == "library-missing":
        env.spoil_torch(needs=[library("", "libgone.so.1")])
    log = env.run("-c", "import demo").stderr
    for info in env.site.glob("torch-*"):
        shutil.rmtree(info)
    env.unpack(*torch_wheels(tmp_path, "2.1.2+cu121"))
    if code == "library-missing":
        env.spoil_torch(needs=[library("", "libgone.so.1")])
        (env.site / "torch/lib/libgone.so.1").write_bytes(library("", "libgone.so.1"))
    assert env.import_error() == ""
    report = explain(log, *env.option)
    assert (report.problems, report.severities(code)) == ([], {"note"})
    assert report["target"]["torch"]["version"] == "2.1.2+cu121"


@pytest.mark.parametrize("name", ["demo.extra._C", "demo.by_hand"])
def test_an_error_outside_the_main_import_is_not_taken_for_past(tmp_path, env, name):
    files = {
        "demo/__init__.py": "from . import _C\n",
        f"demo/_C{SUFFIX}": importable(),
    }
    if name == "demo.by_hand":
        files["demo/by_hand.py"] = "import ctypes\nctypes.CDLL('libc.so.' + str(7))\n"
    else:
        files["demo/extra/__init__.py"] = "from . import _C\n"
        files[f"demo/extra/_C{SUFFIX}"] = importable(needs=[library("", "libgone.so.1")])
    env.unpack(wheel(tmp_path, files))
    report = explain(env.run("-c", f"import {name}").stderr, *env.option)
    assert report.codes == ["library-missing"]


def test_a_fault_that_waits_in_the_installed_package_is_named(tmp_path):
    env = Environment(tmp_path / "env")
    binary = extension("2.1.2+cu121", [library("", "libgone.so.1")])
    env.unpack(extension_wheel(tmp_path / "old", binary=binary))
    extension_wheel(tmp_path / "index")
    report = explain(env.run("-c", "import demo").stderr, "--index", "index", *env.option)
    assert report.codes == ["library-missing", "torch-mismatch"]
    assert "/index/demo-1.0" in report.problems[1]["fixes"][0]["command"]


def test_the_symbol_is_dated_and_options_fill_gaps(tmp_path):
    (tmp_path / "urls.txt").write_text(
        f"https://github.com/Dao-AILab/a/flash_attn-2.6.3%2Bcu123torch2.4cxx11abiFALSE-{TAG}.whl"
    )
    bare = explain(SET_DEVICE)
    assert bare["symbols"] == [
        {
            "mangled": "_ZN3c104cuda9SetDeviceEi",
            "demangled": "c10::cuda::SetDevice(int)",
            "torch_releases": ["2.1", "2.2"],
        }
    ]
    assert bare.commands[0] == "whlfit doctor --fix flash-attn"
    command = explain(
        SET_DEVICE, "--torch", "2.4.0", "--python-version", PYTHON, "--index", "urls.txt"
    ).commands[0]
    assert all(
        part in command for part in ("--no-deps", "--no-cache-dir", "--force-reinstall", "torch2.4")
    )


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (
            "PyTorch version: 2.5.1\nCUDA used to build PyTorch: 11.8\nCUDA runtime version: 12.6.77\nLibc version: glibc-2.31",
            ("2.5.1+cu118", "2.31", None, "12.6"),
        ),
        (
            "| NVIDIA-SMI 550.54.14  Driver Version: 550.54.14  CUDA Version: 12.4 |\ntorch   2.9.0",
            ("2.9.0", None, "12.4", None),
        ),
        (
            "pytorch  2.5.1  cuda126_py310_300  conda-forge\nUbuntu 22.04.3 LTS",
            ("2.5.1+cu126", "2.35", None, None),
        ),
        ("I use torch 2.3 and nvcc 11.7", ("2.3.0", None, None, "11.7")),
    ],
)
def test_the_three_cudas_are_kept_apart(facts, expected):
    target = explain(f"{SET_DEVICE}\n{facts}")["target"]
    assert (
        target["torch"]["version"],
        target["glibc"],
        (target["driver"] or {}).get("cuda"),
        target.get("nvcc"),
    ) == expected


def test_contradictions_and_second_problems_are_said():
    assert explain(f"torch==2.2.0\n{SET_DEVICE}").says("the Python that failed has another torch")
    assert explain(f"torch 2.1.0\nthen torch==2.4.0\n{SET_DEVICE}").says(
        "2.4.0 seems to be the one"
    )
    assert explain(f"{SET_DEVICE}\nGPU: Tesla T4").codes == ["torch-mismatch", "gpu-arch"]


@pytest.mark.parametrize(
    "damaged",
    [
        "_ZN3c104cuda9SetDeviceEiImportError",
        "_ZN3c104cuda9Set\nDeviceEi",
        "_ZN3c104cuda9SetDevceEi",
    ],
)
def test_a_damaged_symbol_is_recovered(damaged):
    assert (
        explain(f"undefined symbol: {damaged}")["symbols"][0]["mangled"]
        == "_ZN3c104cuda9SetDeviceEi"
    )


def test_a_symbol_cut_short():
    assert explain("undefined symbol: _ZN3c105ErrorC2ENS_14Source").codes == ["torch-abi"]


def test_a_paste_is_only_ever_text(tmp_path):
    log = "ImportError: /tmp/$(touch${IFS}owned);\x1b]0;title\x07\x9b.so: cannot enable executable stack"
    text("explain", input=log)
    subprocess.run(["bash", "-c", f"patchelf() {{ :; }}; {explain(log).commands[0]}"], check=True)
    assert not (tmp_path / "owned").exists()


@pytest.mark.parametrize(("reason", "exit"), [("library", 0), ("libary", 2)])
def test_a_users_signature_needs_a_known_reason_or_a_message(tmp_path, reason, exit):
    signature = {
        "id": "lab",
        "anchors": ["lab loader"],
        "pattern": r"lab loader lacks (?<library>\S+)",
        "code": "library-missing",
        "reason": reason,
    }
    (tmp_path / "rules.json").write_text(json.dumps({"format": 1, "signatures": [signature]}))
    report = explain("lab loader lacks libgone.so.1", "--rules", "rules.json")
    assert (report.exit, all(finding["message"] for finding in report.findings)) == (exit, True)
    if exit:
        assert report.codes == ["input-unreadable"]
        assert (report.says("rules.json"), report.says(reason)) == (True, True)


def test_tensorflows_warning_counts_only_where_nothing_else_failed():
    warning = (
        "W tensorflow/stream_executor/platform/default/dso_loader.cc:64] Could not load dynamic "
        "library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open shared object file\n"
    )
    error = "ImportError: libGL.so.1: cannot open shared object file\n"
    assert explain(warning).says("libnvinfer.so.7 is not found")
    report = explain(warning + error)
    assert (report.says("libGL.so.1 is not found"), report.says("libnvinfer")) == (True, False)


@pytest.mark.parametrize(
    ("module", "is_numpy"), [("numpy", True), ("numpy.lib", True), ("numpyro.distributions", False)]
)
def test_only_numpys_own_names_are_blamed_on_it(module, is_numpy):
    error = f"ImportError: cannot import name 'Inf' from '{module}' (/env/site-packages/x/y.py)"
    assert explain(error).says("another NumPy") == is_numpy


def test_a_modules_package_is_found_by_its_record(tmp_path, env):
    files = {"zork/__init__.py": "import torch\nfrom . import _C\n"}
    files[f"zork/_C{SUFFIX}"] = extension("2.1.2+cu121")
    env.unpack(wheel(tmp_path, files, "acme_tools"))
    report = explain(env.run("-c", "import zork").stderr, *env.option)
    assert report.problems[0]["package"] == "acme-tools"


def test_a_rules_own_command_keeps_the_named_python(bare):
    error = (
        "FileNotFoundError: Kernel `kernels-community/flash-attn3` at revision main "
        "does not have build: torch28-cxx11-cu128-x86_64-linux"
    )
    commands = whlfit("explain", "--offline", *bare.option, input=error).commands
    assert commands[0].startswith("whlfit install flash-attn-3")
    assert f"--python {bare.python}" in commands[0]


def test_each_step_of_a_rules_command_names_the_target(bare):
    error = "MMCV==2.1.0 is used but incompatible. Please install mmcv>=1.3.17, <=1.8.0."
    command = whlfit("explain", "--offline", *bare.option, input=error).commands[0]
    assert [str(bare.python) in step for step in command.split(" && ")] == [True, True]
