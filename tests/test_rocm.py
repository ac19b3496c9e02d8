"""AMD's GPU code, as clang's own bundler packs it, against described and found GPUs."""

import os
import subprocess

import pytest
from support.binaries import PYTHON, TAG, container, importable, library, package, section, wheel
from support.dlls import bundle, pyd, tool, windows_wheel
from support.program import FITS, INCOMPATIBLE, PROGRAM, RISKY, described, text, whlfit
from support.state import write_files
from support.torches import extension, extension_wheel

ON_HIP_7_2 = "__version__ = '2.4.0+rocm7.2'\ncuda = None\nhip = '7.2.26210-3f1a'\n"


def hip_wheel(folder, content, name=".hip_fatbin", **options):
    module = library("void PyInit__C(void) {}", needs=[section(content, name)])
    files = {"demo/_C.so": module, "demo/__init__.py": "from . import _C"}
    return wheel(folder, files, **options)


def amd_targets(path):
    return whlfit("inspect", path).part["libraries"][0]["gpu_code"]["amd"]


@pytest.mark.parametrize("version", [None, 2, 3])
def test_targets_equal_the_bundlers_own_list(tmp_path, version):
    bundles = [
        bundle("gfx90a:xnack-", "gfx90a:xnack+", "gfx11-generic", version=version),
        bundle("gfx942", version=version),
    ]
    listed = set()
    for content in bundles:
        (tmp_path / "one").write_bytes(content)
        ids = tool("clang-offload-bundler", "--list", "--type=o", "--input=one").stdout.split()
        listed |= {one.decode().partition("amdhsa--")[2] for one in ids} - {""}
    assert len(listed) == 4
    row = b"".join(content + bytes(-len(content) % 4096) for content in bundles)
    assert set(amd_targets(hip_wheel(tmp_path, row))) == listed
    in_dll = windows_wheel(tmp_path, pyd(sections={".hip_fat": row}))
    assert set(amd_targets(in_dll)) == listed


@pytest.mark.parametrize(
    ("target", "gpu", "runs"),
    [
        ("gfx942", "gfx942", True),
        ("gfx942", "MI300X", True),
        ("gfx942", "AMD Instinct MI250X", False),
        ("gfx1030", "RX 6700 XT", False),
        ("gfx10-3-generic", "RX 6700 XT", True),
        ("gfx11-generic", "gfx1201", False),
        ("gfx90a:xnack-", "gfx90a", True),
        ("gfx90a:xnack-", "gfx90a:sramecc+:xnack-", True),
        ("gfx90a:xnack-", "gfx90a:xnack+", False),
        ("gfx90a", "gfx90a:xnack+", True),
        ("gfx942", "H100", False),
    ],
)
def test_which_code_runs_on_which_gpu(tmp_path, target, gpu, runs):
    report = whlfit("check", hip_wheel(tmp_path, bundle(target, version=3)), "--gpu", gpu)
    assert (report.outcome, report.codes) == ((FITS, []) if runs else (INCOMPATIBLE, ["gpu-arch"]))


def test_each_library_needs_code_for_the_gpu(tmp_path):
    def module(name, *targets):
        code = section(bundle(*targets), ".hip_fatbin")
        return library(f"void PyInit_{name}(void) {{}}", needs=[code])

    files = {"demo/_C.so": module("_C", "gfx90a"), "demo/_D.so": module("_D", "gfx90a", "gfx942")}
    path = wheel(tmp_path, {**files, "demo/__init__.py": "from . import _C, _D"})
    assert whlfit("check", path, "--gpu=gfx90a").outcome == FITS
    report = whlfit("check", path, "--gpu=gfx942")
    assert (report.outcome, report.says("_C.so has no code that runs on gfx942")) == (RISKY, True)


def test_gpus_of_both_makers_each_need_code(tmp_path):
    report = whlfit("check", hip_wheel(tmp_path, bundle("gfx942")), "--gpu=gfx942", "--gpu=H100")
    assert (report.outcome, report.says("none for H100")) == (RISKY, True)


def test_a_profile_keeps_a_small_gpu_that_was_named(tmp_path):
    (tmp_path / "pc.json").write_text(text("env", "--gpu=gfx1103", "--json").stdout)
    report = whlfit("check", hip_wheel(tmp_path, bundle("gfx942")), "--profile=pc.json")
    assert report.outcome == INCOMPATIBLE


@pytest.mark.parametrize("python", ["3.10", "3.12"])
def test_a_card_that_no_torch_serves_is_told_of_the_override(python):
    report = whlfit("resolve", "torch", "--offline", "--gpu=RX 6600", f"--python-version={python}")
    assert (report.exit, report["target"]["torch"]["accelerator"]) == (1, "rocm")
    assert report.commands == ["export HSA_OVERRIDE_GFX_VERSION=10.3.0"]


def test_code_in_a_kpack_is_not_taken_for_none(tmp_path):
    path = hip_wheel(tmp_path, b"../.kpack/torch_@GFXARCH@.kpack\0", ".rocm_kpack_ref")
    report = whlfit("check", path, "--gpu=gfx1201")
    assert (report.exit, report.says("torch[device-gfx1201]")) == (0, True)
    assert "kpack" in text("inspect", path).stdout


def test_a_damaged_bundle_makes_the_wheel_corrupt(tmp_path):
    content = bundle("gfx942")
    path = hip_wheel(tmp_path, content[:24] + b"\xff" * 8 + content[32:])
    assert whlfit("check", path, "--gpu=gfx942").codes == ["wheel-corrupt"]


def with_topology(tmp_path, versions, *arguments, **variables):
    """Runs whlfit where the kernel seems to list a processor and these GPUs."""
    nodes = ["simd_count 0\ngfx_target_version 0\n"]
    nodes += [f"cpu_cores_count 0\nsimd_count 192\ngfx_target_version {one}\n" for one in versions]
    files = {f"kfd/kfd/topology/nodes/{n}/properties": node for n, node in enumerate(nodes)}
    write_files(tmp_path / "class", files)
    write_files(tmp_path / "dev", {"kfd": "", "null": ""})
    script = 'mount --bind class /sys/class && mount --bind dev /dev || exit 99; exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", script, "-", PROGRAM, *arguments]
    environment = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    result = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
    if result.returncode == 99 or result.stderr.startswith("unshare:"):
        pytest.skip("this machine has no mount namespaces")
    return result


@pytest.mark.parametrize(
    ("versions", "variables", "status", "words"),
    [
        ([90010], {}, 0, "gfx90a"),
        ([100301], {}, 1, "no code that runs on gfx1031"),
        ([100301], {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}, 0, "under HSA_OVERRIDE_GFX_VERSION"),
        ([90010, 110501], {}, 0, "HIP_VISIBLE_DEVICES"),
        ([90010, 110501], {"HIP_VISIBLE_DEVICES": "1"}, 1, "no code that runs on gfx1151"),
    ],
)
def test_the_kernels_topology_finds_the_gpu(tmp_path, versions, variables, status, words):
    path = hip_wheel(tmp_path, bundle("gfx90a", "gfx1030"))
    result = with_topology(tmp_path, versions, "check", path, **variables)
    assert (result.returncode, words in result.stdout) == (status, True)


def test_probe_says_that_it_covers_nvidia_only(tmp_path):
    result = with_topology(tmp_path, [90402], "probe")
    assert (result.returncode, "NVIDIA's GPUs only" in " ".join(result.stdout.split())) == (3, True)


@pytest.mark.parametrize(
    ("torch", "label"),
    [
        ("2.11.0+rocm7.2", "rocm7.2torch2.11cxx11abiTRUE"),
        ("2.9.1+rocm7.2.0.lw.git7e1940d4", "rocm72torch2.9"),
        ("2.11.0+cu128", "cu12torch2.11cxx11abiTRUE"),
        ("2.9.0+rocm6.4", None),
    ],
)
def test_resolve_keeps_rocm_and_cuda_builds_apart(tmp_path, torch, label):
    base = "https://github.com/RLinf/flash-attention/releases/download/v2.8.3/flash_attn-2.8.3"
    labels = ["rocm7.2torch2.11cxx11abiTRUE", "rocm72torch2.9", "cu12torch2.11cxx11abiTRUE"]
    (tmp_path / "urls.txt").write_text("".join(f"{base}+{one}-{TAG}.whl\n" for one in labels))
    target = [f"--python-version={PYTHON}", f"--torch={torch}", "--glibc=2.35"]
    report = whlfit("resolve", "flash-attn", "--offline", "--index=urls.txt", *target)
    chosen = report.part["chosen"]
    assert (chosen and chosen["url"]) == (label and f"{base}%2B{label}-{TAG}.whl")


def test_libraries_for_each_cuda_serve_no_rocm_torch(tmp_path):
    files = {f"demo/libdemo_cuda{cuda}.so": library("") for cuda in (118, 121)}
    files["demo/__init__.py"] = "import torch"
    options = [f"--python-version={PYTHON}", "--torch=2.4.0+rocm6.1", "--gpu=gfx942"]
    path = wheel(tmp_path, files, metadata="Requires-Dist: torch")
    assert whlfit("check", path, *options).codes == ["gpu-arch"]
    files |= {f"demo/libdemo_rocm{rocm}.so": library("") for rocm in (61, 62)}
    path = wheel(tmp_path, files, metadata="Requires-Dist: torch")
    assert whlfit("check", path, *options).outcome == FITS


def bitsandbytes(folder, version):
    targets = {"72": ["gfx942"], "714": ["gfx942", "gfx1031"], "715": ["gfx950"]}
    files = {
        f"bitsandbytes/libbitsandbytes_rocm{rocm}.so": library(
            "", needs=[section(bundle(*chips), ".hip_fatbin")]
        )
        for rocm, chips in targets.items()
    }
    files["bitsandbytes/__init__.py"] = "import torch"
    return wheel(folder, files, "bitsandbytes", version, metadata="Requires-Dist: torch")


@pytest.mark.parametrize(
    ("version", "rocm", "gpu", "outcome"),
    [
        ("0.50.0", "7.13", "gfx942", FITS),
        ("0.50.0", "7.13", "gfx1031", INCOMPATIBLE),
        ("0.50.0", "7.1", "gfx1031", INCOMPATIBLE),
        ("0.49.2", "7.13", "gfx942", RISKY),
        ("0.50.0", "10.0.0", "gfx950", FITS),
        ("0.50.0", "10.0.0", "gfx942", INCOMPATIBLE),
        ("0.50.0", "10.2.0", "gfx950", FITS),
    ],
)
def test_the_library_that_will_be_loaded_is_the_one_judged(tmp_path, version, rocm, gpu, outcome):
    options = [*described(f"2.12.0+rocm{rocm}.git1234567"), "--gpu", gpu]
    assert whlfit("check", bitsandbytes(tmp_path, version), *options).outcome == outcome


@pytest.mark.parametrize(
    ("version", "rocm", "gpu", "commands"),
    [
        ("0.50.0", "7.13", "gfx1031", ["export BNB_ROCM_VERSION=714"]),
        ("0.50.0", "10.0.0", "gfx942", ["export BNB_ROCM_VERSION=714"]),
        ("0.50.0", "7.13", "gfx1100", []),
        ("0.49.2", "7.2", "gfx1031", []),
    ],
)
def test_another_of_its_libraries_is_offered(tmp_path, version, rocm, gpu, commands):
    options = [*described(f"2.12.0+rocm{rocm}.git1234567"), "--gpu", gpu]
    report = whlfit("check", bitsandbytes(tmp_path, version), *options)
    assert report.outcome == INCOMPATIBLE
    assert [line for line in report.commands if "BNB" in line] == commands


@pytest.mark.parametrize(
    ("version", "value", "outcome", "commands"),
    [
        ("0.50.0", "714", FITS, []),
        ("0.50.0", "715", INCOMPATIBLE, ["export BNB_ROCM_VERSION=714"]),
        ("0.50.0", "7.14", INCOMPATIBLE, ["unset BNB_ROCM_VERSION"]),
        ("0.50.0", "", INCOMPATIBLE, ["unset BNB_ROCM_VERSION"]),
        ("0.49.2", "714", INCOMPATIBLE, []),
    ],
)
def test_the_variable_that_names_a_library_is_followed(
    tmp_path, env, monkeypatch, version, value, outcome, commands
):
    (env.site / "torch/version.py").write_text(ON_HIP_7_2)
    monkeypatch.setenv("BNB_ROCM_VERSION", value)
    report = whlfit("check", bitsandbytes(tmp_path, version), *env.option, "--gpu=gfx1031")
    assert report.outcome == outcome
    assert [line for line in report.commands if "BNB" in line] == commands


@pytest.mark.parametrize(
    ("version", "value", "outcome"),
    [("0.49.2", "72", INCOMPATIBLE), ("0.49.2", "", FITS), ("0.50.0", "72", FITS)],
)
def test_one_release_refuses_cudas_variable(tmp_path, env, monkeypatch, version, value, outcome):
    (env.site / "torch/version.py").write_text(ON_HIP_7_2)
    monkeypatch.setenv("BNB_CUDA_VERSION", value)
    report = whlfit("check", bitsandbytes(tmp_path, version), *env.option, "--gpu=gfx942")
    assert report.outcome == outcome
    assert ("unset BNB_CUDA_VERSION" in report.commands) == (outcome == INCOMPATIBLE)


def test_an_installed_torch_tells_its_hip_and_a_profile_keeps_that(tmp_path, env):
    version = "__version__ = '2.4.0+rocm7.2'\ncuda = None\nhip = '7.15.26210-3f1a'\n"
    (env.site / "torch/version.py").write_text(version)
    (tmp_path / "profile.json").write_bytes(text("env", "--json", *env.option).stdout.encode())
    for target in (env.option, ["--profile=profile.json"]):
        report = whlfit("check", bitsandbytes(tmp_path, "0.50.0"), *target, "--gpu=gfx942")
        assert report.says("it holds gfx950")


@pytest.mark.parametrize(
    ("options", "is_pytorchs"),
    [
        (["--torch=2.9.1+rocm6.4"], True),
        (["--torch=2.9.1+rocm7.2.0.lw.git7e1940d4"], False),
        (["--torch=2.9.1+rocm6.4", "--platform=windows"], False),
        (["--torch=2.9.0+rocmsdk20251116", "--platform=windows"], False),
    ],
)
def test_only_pytorchs_own_builds_are_sent_to_its_index(options, is_pytorchs):
    error = "RuntimeError: operator torchvision::nms does not exist"
    report = whlfit("explain", *options, "--python-version=3.11", input=error)
    assert (report.says("/whl/rocm"), report.says("from where torch came")) == (
        is_pytorchs,
        not is_pytorchs,
    )


@pytest.mark.parametrize(("local", "is_pytorchs"), [("rocm6.4", True), ("rocm6.4.git12ab", False)])
def test_what_a_rocm_torch_requires_comes_from_its_index(local, is_pytorchs):
    error = "ModuleNotFoundError: No module named 'triton'"
    report = whlfit("explain", *described(f"2.9.1+{local}"), input=error)
    assert ("/whl/rocm6.4" in report.commands[0]) == is_pytorchs


def test_a_name_with_a_cuda_in_it_serves_no_amd_gpu(tmp_path):
    name = f"demo-1.0+cu12torch2.4-{TAG}.whl"
    (tmp_path / "urls.txt").write_text(f"http://127.0.0.1:9/{name}\n")
    options = [f"--python-version={PYTHON}", "--torch=2.4.0", "--index=urls.txt", "--offline"]
    assert "gpu-arch" not in whlfit("resolve", "demo", *options, "--gpu=H100").codes
    assert "gpu-arch" in whlfit("resolve", "demo", *options, "--gpu=H100", "--gpu=gfx942").codes


def test_a_cuda_torch_on_a_card_that_needs_the_override(env):
    env.give_torch_gpu_code("sm_90")
    report = whlfit("doctor", "--offline", *env.option, "--gpu=6700 XT")
    assert report.says("HSA_OVERRIDE_GFX_VERSION=10.3.0")
    assert report.commands[0].startswith("whlfit resolve torch==2.4.0 --gpu gfx1030")


@pytest.mark.parametrize("command", ["check", "doctor"])
def test_no_wheel_is_offered_for_a_torch_that_must_go(tmp_path, env, command):
    env.give_torch_gpu_code("sm_90")
    binary = extension(needs=[section(container("sm_90"))])
    path = extension_wheel(tmp_path, binary=binary, metadata="Requires-Dist: torch")
    env.unpack(path)
    words = [command, *[path] * (command == "check"), "--offline", *env.option, "--gpu=gfx1100"]
    report = whlfit(*words)
    assert (report.outcome, report.says("Change torch first")) == (INCOMPATIBLE, True)
    assert [line.split()[:2] for line in report.commands] == [["whlfit", "upgrade"]]
    assert "does not work on this target" not in text(*words).stdout


@pytest.mark.parametrize("command", ["check", "doctor", "resolve"])
def test_a_package_that_is_named_for_cuda_is_not_advised_again(tmp_path, bare, command):
    binary = importable(needs=[section(container("sm_90"))])
    path = package(tmp_path, binary, name="cupy_cuda12x")
    (tmp_path / "urls.txt").write_text(path.as_uri().replace(TAG, "cp39-cp39-linux_x86_64"))
    bare.unpack(*[path] * (command == "doctor"))
    asked = path if command == "check" else "cupy-cuda12x"
    sources = [] if command == "check" else ["--index", tmp_path, "--extra-index=urls.txt"]
    report = whlfit(command, asked, "--offline", *sources, *bare.option, "--gpu=gfx942")
    assert (report.outcome, report.commands, report.says("cupy-rocm")) == (INCOMPATIBLE, [], True)
    assert not report.says("Use Python")


def test_windows_is_sent_to_amds_own_torch():
    target = ["--platform=windows", "--python-version=3.12", "--torch=2.8.0+cu128", "--gpu=gfx1100"]
    assert whlfit("env", *target).says("https://rocm.docs.amd.com/")


@pytest.mark.parametrize("gpu", ["RX 6700 XT", "gfx942"])
def test_all_of_a_packages_findings_wait_for_the_other_torch(tmp_path, env, gpu):
    env.give_torch_gpu_code("sm_90")
    binary = extension(needs=[section(container("sm_90"))])
    env.unpack(extension_wheel(tmp_path, name="bitsandbytes", version="0.43.3", binary=binary))
    env.unpack(wheel(tmp_path, name="triton", version="3.4.0"))
    report = whlfit("doctor", "--offline", *env.option, "--gpu", gpu)
    assert {"gpu-arch", "version-conflict"} <= set(report.codes)
    assert not [line for line in report.commands if "install bitsandbytes" in line]


def test_each_packages_own_fix_is_a_step_of_its_own(tmp_path, bare):
    binary = importable(needs=[section(container("sm_90"))])
    bare.unpack(*[package(tmp_path, binary, name=name) for name in ("cupy_cuda12x", "demo")])
    shown = text("doctor", "--offline", *bare.option, "--gpu=gfx942").stdout
    assert ("whlfit install demo" in shown, "and: CuPy" in shown) == (True, True)


@pytest.mark.parametrize(
    ("name", "is_optional", "outcome", "words"),
    [
        ("onnxruntime_gpu", True, RISKY, "onnxruntime-migraphx"),
        ("jax_cuda12_pjrt", False, INCOMPATIBLE, "jax-rocm7-pjrt"),
        ("spconv_cu120", False, INCOMPATIBLE, "only for NVIDIA"),
    ],
)
def test_a_package_for_cuda_alone_is_not_offered_again(tmp_path, name, is_optional, outcome, words):
    binary = importable(needs=[] if is_optional else [section(container("sm_90"))])
    path = package(tmp_path, binary, name=name)
    report = whlfit("check", path, *described("2.8.0+rocm6.4"), "--gpu=MI300X")
    assert (report.outcome, report.says(words), report.commands) == (outcome, True, [])


def test_a_rocm_torch_on_an_nvidia_gpu_is_changed_and_takes_the_blame(tmp_path):
    codes = {"cuda": section(container("sm_90")), "rocm": section(bundle("gfx942"), ".hip_fatbin")}
    names = ["cuda126", "cuda128", "rocm63", "rocm64"]
    files = {f"demo/libdemo_{name}.so": library("", needs=[codes[name[:4]]]) for name in names}
    path = wheel(tmp_path, files, metadata="Requires-Dist: torch")
    report = whlfit("check", path, *described("2.8.0+rocm6.4"), "--gpu=H100")
    assert (report.outcome, report.says("it has code only for AMD")) == (INCOMPATIBLE, False)
    assert report.says("Change torch to 2.8.0")


@pytest.mark.parametrize(
    ("torch", "gpu", "outcome", "words"),
    [
        ("2.10.0+rocm7.1", "gfx942", FITS, ""),
        ("2.8.0+rocm6.4", "gfx942", INCOMPATIBLE, "built for ROCm 7"),
        ("2.8.0+cu128", "H100", INCOMPATIBLE, "take the project's CUDA build"),
        ("2.8.0+rocm6.4", "H100", INCOMPATIBLE, "take the project's CUDA build"),
        ("2.8.0+cpu", "gfx942", INCOMPATIBLE, "Install ROCm 7"),
    ],
)
def test_hips_runtime_tells_which_rocm_is_needed(tmp_path, torch, gpu, outcome, words):
    path = package(tmp_path, importable(needs=[library("", "libamdhip64.so.7")]))
    report = whlfit("check", path, *described(torch), "--gpu", gpu)
    assert (report.outcome, not words or report.says(words)) == (outcome, True)


def test_a_cpu_build_beside_a_rocm_torch_is_warned_of(tmp_path):
    path = package(tmp_path, importable(), label="cpu")
    report = whlfit("check", path, *described("2.8.0+rocm6.4"), "--gpu=gfx942")
    assert (report.outcome, report.says("it is a CPU build")) == (RISKY, True)
    options = [*described("2.8.0+rocm6.4"), "--gpu=gfx942", "--index", path.parent]
    assert whlfit("resolve", "demo", *options).says("/whl/rocm6.4")


def test_a_chip_that_no_torch_serves_is_told_so():
    report = whlfit("env", "--python-version=3.12", "--torch=2.8.0+cu128", "--gpu=gfx803")
    assert report.says("no ROCm build of torch for that chip")


@pytest.mark.parametrize(
    ("error", "options", "words"),
    [
        ("Found no NVIDIA driver on your system.", ["--gpu=RX 7900 XTX"], "the GPU is AMD's"),
        ("Found no NVIDIA driver on your system.", ["--gpu=H100"], "Install the NVIDIA driver"),
        (
            "Torch not compiled with CUDA enabled",
            ["--gpu=gfx1100", "--platform=windows"],
            "AMD's own",
        ),
        ("HIP error: invalid device function", ["--gpu=RX 6700 XT"], "take it for a gfx1030"),
        ("HIP error: invalid device function", ["--gpu=MI300X"], "another package may lack it"),
        ("No module named 'triton'", ["--torch=2.8.0+rocm6.4"], "/whl/rocm6.4"),
        (
            "No module named 'triton'",
            ["--torch=2.10.0.dev20251001+rocm6.4"],
            "/whl/nightly/rocm6.4",
        ),
        ("Found no NVIDIA driver\nRadeon 780M, laptop_rtx4060", [], "Install the NVIDIA driver"),
        ("HIP error: invalid device function", ["--gpu=gfx1031", "--gpu=gfx1036"], "for a gfx1030"),
        ("HIP error: invalid device function", ["--gpu=gfx90a", "--gpu=gfx942"], "rocminfo shows"),
        ("Found no NVIDIA driver. See x.py#L40", ["--gpu=gfx1100"], "the GPU is AMD's"),
        ("HIP error: invalid device function", ["--gpu=gfx1100", "--gpu=gfx1036"], "the wrong GPU"),
        ("HIP error: invalid device function", ["--gpu=gfx1036", "--gpu=gfx1100"], "the wrong GPU"),
    ],
)
def test_explain_follows_the_described_gpu(error, options, words):
    assert whlfit("explain", "--offline", "--python-version=3.11", *options, input=error).says(
        words
    )


def test_a_processors_own_radeon_is_no_reason_to_change_a_cuda_torch(env):
    error = "Found no NVIDIA driver on your system.\nAMD Ryzen 7 5800H with Radeon Graphics"
    report = whlfit("explain", "--offline", *env.option, "--gpu=H100", input=error)
    assert (report.commands, report.says("ROCm")) == (["nvidia-smi"], False)
    assert whlfit("explain", "--offline", input=error + "\nTesla T4").commands == ["nvidia-smi"]


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (
            "Torch not compiled with CUDA enabled\nAMD Radeon 780M",
            ["--torch=2.8.0+cpu", "--gpu=H100"],
        ),
        ("Torch not compiled with CUDA enabled\nRadeon 780M and RTX 4060", ["--torch=2.8.0+cpu"]),
        ("No HIP GPUs are available", ["--torch=2.8.0+rocm6.4", "--gpu=H100"]),
    ],
)
def test_an_nvidia_gpu_gets_a_cuda_torch_first(error, options):
    report = whlfit("explain", "--offline", "--python-version=3.11", *options, input=error)
    assert "torch==2.8.0+cu12" in report.findings[0]["fixes"][0]["command"]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ('File "/home/u/tesla_stock/train.py"', ["--gpu=gfx1100"]),
        ("I replaced my GTX 1060 with an RX 7900 XTX", ["--gpu=gfx1100"]),
        ("RX 7900 XTX. It worked on a Colab T4", []),
        ("RX 7900 XTX. My old card was a GTX 1080", []),
    ],
)
def test_a_word_of_nvidias_leaves_an_amd_card_its_rocm_torch(words, options):
    error = "Torch not compiled with CUDA enabled\n" + words
    options = ["--python-version=3.11", "--torch=2.8.0+cpu", *options]
    report = whlfit("explain", "--offline", *options, input=error)
    assert "ROCm" in report.findings[0]["fixes"][0]["description"]


def test_the_gpu_that_the_error_names_counts_before_a_described_one():
    error = "Cannot read TensileLibrary.dat for GPU arch : gfx1036"
    report = whlfit("explain", "--offline", "--gpu=gfx1100", input=error)
    assert report.commands[0] == "export HIP_VISIBLE_DEVICES=0"
    assert not report.says("have code for that GPU")


def test_a_name_with_no_rocm_version_may_have_another_build(tmp_path):
    needs = [library("", "libamdhip64.so.7")]
    path = package(tmp_path, importable(needs=needs), name="demo_rocm")
    report = whlfit("check", path, *described("2.8.0+rocm6.4"), "--gpu=gfx942")
    assert report.commands[0].startswith("whlfit resolve demo-rocm ")


@pytest.mark.parametrize(("name", "outcome"), [("xgboost", RISKY), ("demo", INCOMPATIBLE)])
def test_a_cuda_build_that_also_uses_the_cpu_is_only_warned_of(tmp_path, name, outcome):
    path = package(tmp_path, importable(needs=[section(container("sm_90"))]), name=name)
    report = whlfit("check", path, f"--python-version={PYTHON}", "--gpu=gfx942")
    assert report.outcome == outcome
    assert report.says("run this one on the CPU") == (outcome == RISKY)
    assert not report.says("whlfit resolve xgboost")


def test_such_a_build_for_another_python_is_still_sought_anew(tmp_path):
    path = package(tmp_path, importable(), name="ctranslate2")
    report = whlfit("check", path, "--python-version=3.8", "--gpu=gfx1103")
    assert report.commands[0].startswith("whlfit resolve ctranslate2")


def test_a_nightly_is_not_looked_for_among_the_releases():
    torch = described("2.10.0.dev20251001+cu128")
    report = whlfit("doctor", *torch, "--gpu=RX 6700 XT")
    assert report.commands[0].startswith("whlfit resolve torch --gpu gfx1030")


def test_a_list_of_what_torch_holds_does_not_name_the_gpu():
    error = "Cannot read TensileLibrary.dat for GPU arch : gfx1201\nTensileLibrary_lazy_gfx1100.dat"
    assert whlfit("explain", "--offline", input=error).commands == ["rocminfo | grep gfx"]
