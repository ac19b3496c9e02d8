import os
import subprocess
import sys

import pytest
from support.binaries import ROOT, container, module, section, wheel
from support.program import described, text, whlfit


def gpu_wheel(folder, *containers, **options):
    return wheel(folder, {"demo/_C.so": module(needs=[section(b"".join(containers))])}, **options)


@pytest.mark.parametrize(
    ("targets", "options", "gpu", "driver", "verdict", "code"),
    [
        (["sm_80"], {}, "RTX-4090", "535", "fits", None),
        (["sm_86"], {}, "A100", "535", "incompatible", "gpu-arch"),
        (["sm_80", "sm_89"], {}, "9.0", "535", "incompatible", "gpu-arch"),
        (["sm_90a"], {}, "H100", "535", "fits", None),
        (["sm_90a", "compute_90a"], {}, "B200", "580", "incompatible", "gpu-arch"),
        (["sm_100f"], {}, "B300", "580", "fits", None),
        (["compute_100f"], {}, "RTX 5090", "580", "incompatible", "gpu-arch"),
        (["sm_120a"], {}, "sm_121", "580", "incompatible", "gpu-arch"),
        (["compute_80"], {}, "sm_90", "535", "risky", "gpu-arch"),
        (
            ["compute_80"],
            {"ptx_isa": (8, 7)},
            "sm_90",
            "535.104.05",
            "incompatible",
            "driver-too-old",
        ),
        (["sm_90", "compute_80"], {"ptx_isa": (8, 7)}, "sm_90", "535", "fits", None),
        (["sm_90"], {"zstd": True}, "sm_90", "535", "incompatible", "driver-too-old"),
        (["sm_90"], {"zstd": True}, "sm_90", "550", "fits", None),
    ],
)
def test_gpu_code_is_judged_for_the_gpu_and_driver(
    tmp_path, targets, options, gpu, driver, verdict, code
):
    path = gpu_wheel(tmp_path, container(*targets, **options))
    report = whlfit("check", path, *described("2.4.0+cpu"), "--gpu", gpu, "--driver", driver)
    assert (report["verdict"], report.codes) == (verdict, [code] if code else [])
    listed = whlfit("inspect", path).part["libraries"][0]["gpu_code"]
    assert listed["sass"] + listed["ptx"] == targets


def test_source_files_for_other_gpus_are_a_note(tmp_path):
    path = gpu_wheel(tmp_path, container("sm_80", "sm_90"), container("sm_90a"))
    report = whlfit("check", path, *described(), "--gpu", "A100")
    assert (report["verdict"], report.says("1 of 2 source files")) == ("fits", True)
    assert whlfit("check", path, *described(), "--gpu", "A100", "--gpu", "T4").exit == 1
    assert "sm_8x and sm_90" in text("check", path, *described()).stdout


def test_host_code_limits_and_torch_itself(tmp_path):
    path = gpu_wheel(tmp_path, container("sm_75", "compute_75"), name="flash_attn", version="2.8.3")
    report = whlfit("check", path, *described(), "--gpu", "T4")
    assert (report.codes, report.commands) == (["gpu-arch"], [])
    assert report.says("no wheel of it will help")
    assert report.says("sdpa")
    user = wheel(tmp_path, name="user", metadata="Requires-Dist: torch")
    assert whlfit("check", user, *described(), "--gpu", "B200").codes == ["gpu-arch"] * 2
    assert whlfit("check", wheel(tmp_path), *described(), "--gpu", "B200").codes == []
    assert (
        whlfit("check", user, *described("2.11.0"), "--driver", "570").codes
        == ["driver-too-old"] * 2
    )


def test_probe_runs_every_test_on_every_gpu(fake_driver):
    report = whlfit("probe", "--no-python", env={"FAKE_GPUS": "90,75"})
    assert (report.exit, report["driver"]["cuda"]) == (0, "12.4")
    assert [device["architecture"] for device in report["devices"]] == ["sm_90", "sm_75"]
    tests = {test["name"]: test for test in report["devices"][1]["tests"]}
    assert list(tests) == ["context", "memory", "kernel", "attention", "causal-attention"]
    assert 0 < tests["attention"]["largest_error"] < 1e-6
    assert (
        len(whlfit("probe", "--no-python", "--device", "1", env={"FAKE_GPUS": "90,75"})["devices"])
        == 1
    )
    assert whlfit("probe", "--device", "1").exit == 2


@pytest.mark.parametrize(
    ("failure", "exit", "code", "words"),
    [
        ("cuInit:34", 1, "library-shadowed", "stub"),
        ("cuInit:100", 3, "no-gpu", "--gpus all"),
        ("cuInit:802", 1, "driver-mismatch", "Fabric Manager"),
        ("cuInit:803", 1, "driver-mismatch", "kernel module"),
        ("cuInit:804", 1, "driver-mismatch", "cuda-compat"),
        ("cuInit:crash", 1, "probe-failed", "crashed"),
        ("cuMemAlloc:2", 1, "probe-failed", "no free memory"),
        ("cuModuleLoadData:222", 1, "driver-too-old", "PTX"),
        ("cuCtxSynchronize:12345", 1, "probe-failed", "12345"),
        ("attention:1", 1, "probe-failed", "causal-attention gave wrong numbers"),
    ],
)
def test_each_driver_failure_gets_its_meaning(fake_driver, failure, exit, code, words):
    report = whlfit("probe", "--no-python", env={"FAKE_FAIL": failure})
    assert (report.exit, report.codes, report.says(words)) == (exit, [code], True)


@pytest.mark.parametrize("how", ["crash", "hang"])
def test_a_crash_or_hang_spares_the_other_gpus_and_leaves_no_process(fake_driver, tmp_path, how):
    settings = {"FAKE_GPUS": "90,80", "FAKE_FAIL": f"cuLaunchKernel:{how}", "WHLFIT_TIMEOUT": 3}
    report = whlfit("probe", "--no-python", "--cache-dir", tmp_path, env=settings)
    assert report.codes == ["probe-failed"]
    assert [device["tests"][-1]["outcome"] for device in report["devices"]] == ["failed", "passed"]
    assert subprocess.run(["grep", "-qs", str(tmp_path), *cmdlines()]).returncode != 0


def cmdlines():
    return [f"/proc/{pid}/cmdline" for pid in os.listdir("/proc") if pid.isdigit()]


def test_without_a_gpu_probing_is_unknown(tmp_path, env):
    assert whlfit("probe").exit == 3
    assert whlfit("check", wheel(tmp_path), "--probe", *env.option).exit == 3
    assert whlfit("doctor", "--probe", *env.option).exit == 3


def test_the_visible_gpus_are_the_target(fake_driver, tmp_path, env):
    target = whlfit("env", *env.option, env={"FAKE_GPUS": "86"})["target"]
    assert target["gpus"] == [{"name": "Fake GPU 0", "architecture": "sm_86"}]
    path = gpu_wheel(tmp_path, container("sm_90"))
    assert whlfit("check", path, *env.option, env={"FAKE_GPUS": "86"}).codes == ["gpu-arch"]
    assert whlfit("check", path, *env.option, env={"FAKE_FAIL": "cuInit:803"}).codes == [
        "driver-mismatch"
    ]
    assert whlfit("check", path, *env.option, env={"FAKE_FAIL": "cuInit:34"}).exit == 0


def test_check_hands_a_container_to_the_driver(fake_driver, tmp_path, env):
    arguments = ["check", gpu_wheel(tmp_path, container("sm_90")), "--probe", *env.option]
    assert whlfit(*arguments).says("the driver loaded GPU code from _C.so")
    assert whlfit(*arguments, env={"FAKE_FAIL": "cuModuleLoadData:209"}).codes == ["gpu-arch"]


def test_a_torch_that_cannot_run_the_smoke_test_fails_the_probe(fake_driver, env):
    report = whlfit("probe", *env.option)
    assert (report.exit, report.says("has no attribute 'cuda'")) == (1, True)


def test_a_real_gpu_passes(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    report = whlfit("probe", "--no-python")
    if report.exit == 3:
        pytest.skip("there is no GPU")
    assert report["verdict"] == "fits"


@pytest.mark.parametrize(
    ("reason", "end"),
    [
        ("xFormers wasn't build with CUDA support", "failed"),
        ("requires device with capability > (8, 0)", "skipped"),
    ],
)
def test_an_xformers_whose_library_did_not_load_is_not_skipped(tmp_path, reason, end):
    """The words are those of xformers 0.0.35. Each use of this torch raises them."""
    said = f"No operator found for `memory_efficient_attention_forward`: {reason}"
    (tmp_path / "torch.py").write_text(
        "from unittest.mock import Mock\ncuda = float32 = Mock()\n"
        f"Generator = Mock(side_effect=NotImplementedError({said!r}))\n"
    )
    command = [sys.executable, ROOT / "probes/attention_smoke.py", "0", "xformers"]
    result = subprocess.run(command, capture_output=True, env={"PYTHONPATH": str(tmp_path)})
    assert f'"end": "{end}"' in result.stdout.decode()
