"""Each broken environment is really broken, and the command that doctor gives really mends it."""

import json
import os
import resource
import subprocess

import pytest
from support.binaries import (
    NUMPY1,
    SUFFIX,
    container,
    importable,
    library,
    module,
    package,
    patched,
    runpath,
    section,
    wheel,
)
from support.program import text, whlfit
from support.state import write_files
from support.torches import USUAL, Environment, cudart, extension, extension_wheel, torch_wheels


def mends(env, command, name="demo", **settings):
    script = f"{command} && {env.python} -c 'import {name}'"
    result = subprocess.run(
        ["bash", "-c", script], env={**os.environ, **settings}, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    return True


def test_a_healthy_environment_gets_a_few_lines(tmp_path, env):
    env.unpack(extension_wheel(tmp_path))
    result = text(env={"VIRTUAL_ENV": env.prefix})
    assert (result.returncode, result.stdout[:5]) == (0, "fits:")
    assert len(result.stdout.splitlines()) < 8
    assert whlfit("doctor", "absent", "--offline", *env.option).codes == ["package-missing"]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_one_command_mends_all_and_keeps_versions(tmp_path, installer):
    env = Environment(tmp_path / "env", pip=installer == "pip")
    if installer == "uv":
        with (env.prefix / "pyvenv.cfg").open("a") as config:
            config.write("uv = 0.9\n")
    for name in ("demo", "other"):
        env.unpack(extension_wheel(tmp_path / "old", "2.1.2+cu121", name))
        extension_wheel(tmp_path / "index", name=name, version="2.0")
    extension_wheel(tmp_path / "index", label="cu12torch2.4")
    assert "undefined symbol" in env.import_error()
    report = whlfit("doctor", *env.option, "--index", "index")
    assert report.codes == ["torch-mismatch", "torch-mismatch"]
    (command,) = set(report.commands)
    assert command.startswith("uv pip" if installer == "uv" else f"{env.python} -m pip")
    assert mends(env, command, "demo, other")
    after = whlfit("doctor", *env.option)
    versions = {part["name"]: part["version"] for part in after["wheels"]}
    assert (after.exit, versions["demo"], versions["other"], versions["torch"]) == (
        0,
        "1.0",
        "2.0",
        "2.4.0",
    )


def test_in_a_uv_project_the_command_is_uv_add(tmp_path):
    env = Environment(tmp_path / ".venv")
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n'
    )
    subprocess.run(["uv", "lock", "-q", "--offline"], check=True)
    env.unpack(extension_wheel(tmp_path / "old", "2.1.2+cu121"))
    extension_wheel(tmp_path / "index")
    command = whlfit("doctor", "--index", "index").commands[0]
    assert command.startswith("uv add")
    assert mends(env, f"{command} && uv sync --inexact --offline")
    assert "index/demo-1.0" in (tmp_path / "pyproject.toml").read_text()


@pytest.mark.parametrize(
    ("override", "is_named"),
    [("numpy>=2", True), ("numpy; sys_platform == 'never'", True), ("other>=2", False)],
)
def test_an_override_that_would_outrank_uv_add_is_named(tmp_path, override, is_named):
    env = Environment(tmp_path / ".venv")
    project = f'[tool.uv]\noverride-dependencies = ["{override}"]\n'
    write_files(tmp_path, {"pyproject.toml": project, "uv.lock": "", "uv.toml": ""})
    env.unpack(wheel(tmp_path, name="numpy", version="2.1.0"))
    env.unpack(package(tmp_path, importable(NUMPY1), metadata="Requires-Dist: numpy"))
    report = whlfit("doctor", "--offline")
    assert any(command.startswith("uv add") for command in report.commands)
    assert report.says("outranks this") == is_named


def test_a_system_library_that_shadows_torchs(tmp_path, env):
    (tmp_path / "cuda").mkdir()
    (tmp_path / "cuda/libcudart.so.12").write_bytes(cudart(USUAL, "cudaOld"))
    first = env.site / "torch/lib/libtorch_global_deps.so"
    first.write_bytes(
        library("", None, [cudart(USUAL)], runpath("$ORIGIN/../../nvidia/cuda_runtime/lib"))
    )
    settings = {"LD_LIBRARY_PATH": f"{tmp_path}/cuda:/kept"}
    assert "undefined symbol: cudaFree" in env.import_error("torch", env={**os.environ, **settings})
    report = whlfit("doctor", *env.option, env=settings)
    assert (report.codes, report.commands) == (
        ["library-shadowed"],
        ["export LD_LIBRARY_PATH=/kept"],
    )
    assert mends(env, report.commands[0], "torch", **settings)


def test_a_symbol_counts_only_in_the_copy_that_the_loader_takes(env):
    helper = library("int helper;", "libhelper.so")
    env.spoil_torch("extern int helper; int* p = &helper;", [helper])
    (env.site / "torch/lib/libhelper.so").write_bytes(helper)
    assert (env.import_error("torch"), whlfit("doctor", *env.option).exit) == ("", 0)
    (env.site / "nvidia/cuda_runtime/lib/libhelper.so").write_bytes(library("", "libhelper.so"))
    assert "undefined symbol: helper" in env.import_error("torch")
    report = whlfit("doctor", "--offline", *env.option)
    assert (report.exit, report.says("helper")) == (1, True)


def test_an_old_libstdcxx_that_hides_a_newer_one(tmp_path):
    env = Environment(tmp_path / "env", None)
    newer = library("int recent;", "libstdc++.so.6", versions="GLIBCXX_3.4.99 { *; };")
    (tmp_path / "libstdc++.so.6").write_bytes(newer)
    binary = module("extern int recent; int* p = &recent;", needs=[newer], flags=runpath(tmp_path))
    env.unpack(wheel(tmp_path, {"demo/_C.so": binary}))
    (tmp_path / "old").mkdir()
    (tmp_path / "old/libstdc++.so.6").write_bytes(
        library("", "libstdc++.so.6", versions="GLIBCXX_3.4 { *; };")
    )
    settings = {"LD_LIBRARY_PATH": f"{tmp_path}/old"}
    report = whlfit("doctor", "--offline", *env.option, env=settings)
    assert (report.codes, report.commands[0]) == (
        ["libstdcxx-too-old", "library-shadowed"],
        "unset LD_LIBRARY_PATH",
    )


def test_an_nvidia_wheel_that_does_not_match(tmp_path, env):
    subprocess.run(f"rm -r {env.site}/nvidia*", shell=True, check=True)
    files = {"nvidia/cuda_runtime/lib/libcudart.so.12": cudart(USUAL, "cudaOld")}
    env.unpack(wheel(tmp_path, files, "nvidia_cuda_runtime_cu12", "12.0"))
    report = whlfit("doctor", *env.option)
    assert (
        report.exit,
        report.says("torch requires nvidia-cuda-runtime-cu12==12.1; you have 12.0"),
    ) == (1, True)
    assert mends(
        env, report.commands[0], "torch", PIP_NO_INDEX="1", PIP_FIND_LINKS=f"{env.prefix}/wheels"
    )


def test_a_second_cuda_major_is_mentioned(tmp_path, env):
    env.unpack(torch_wheels(tmp_path, "2.4.0+cu118")[1])
    assert whlfit("doctor", *env.option).says("not torch's: nvidia-cuda-runtime-cu11")


def test_numpy_1_against_2(tmp_path, env):
    body = 'void* PyCapsule_GetPointer(); const char* f() { PyCapsule_GetPointer(); return "%s _ARRAY_API not found"; }'
    env.unpack(wheel(tmp_path, name="numpy", version="2.1.0"))
    for imported, codes in (
        ("numpy.core._multiarray_umath", ["numpy-abi"]),
        ("numpy._core._multiarray_umath", []),
    ):
        path = wheel(tmp_path, {"demo/_C.so": module(body % imported)})
        env.unpack(path)
        assert whlfit("doctor", "--offline", *env.option).codes == codes
        assert whlfit("check", path, *env.option).codes == codes


@pytest.mark.parametrize("kind", ["editable", "egg-info", "egg"])
def test_every_kind_of_install_is_examined(tmp_path, env, kind):
    home = {"editable": tmp_path / "source", "egg-info": env.site, "egg": env.site / "demo-1.egg"}[
        kind
    ]
    (home / "demo").mkdir(parents=True)
    (home / f"demo/_C{SUFFIX}").write_bytes(patched(extension(), "--add-needed", "libgone.so"))
    info = {"editable": env.site / "demo-1.dist-info", "egg-info": env.site / "demo.egg-info"}.get(
        kind, home / "EGG-INFO"
    )
    info.mkdir()
    (info / ("METADATA" if kind == "editable" else "PKG-INFO")).write_text(
        "Name: demo\nVersion: 1\n"
    )
    (env.site / "easy-install.pth").write_text(f"{home}\n")
    if kind == "editable":
        (info / "RECORD").write_text("easy-install.pth,,\n")
        (info / "direct_url.json").write_text(
            json.dumps({"url": home.as_uri(), "dir_info": {"editable": True}})
        )
    assert whlfit("doctor", *env.option).codes == ["library-missing"]


def test_an_unread_wheel_of_the_installed_version_is_not_offered(tmp_path, env):
    broken = extension_wheel(tmp_path / "old", "2.1.2+cu121", "torchaudio", version="2.4.0")
    env.unpack(broken)
    (tmp_path / "urls.txt").write_text(f"https://download.pytorch.org/whl/cu121/{broken.name}\n")
    report = whlfit("doctor", *env.option, "--offline", "--index", "urls.txt")
    assert report.codes == ["torch-mismatch"]
    assert report.commands[0].startswith("whlfit install torchaudio")


def test_an_own_build_is_not_replaced_by_a_namesake(tmp_path, env):
    env.unpack(extension_wheel(tmp_path / "old", "2.1.2+cu121"))
    wheel(tmp_path / "index", version="9.0", tag="py3-none-any")
    assert whlfit("doctor", *env.option, "--index", "index").commands != []
    origin = {"url": tmp_path.as_uri(), "dir_info": {}}
    (env.site / "demo-1.0.dist-info/direct_url.json").write_text(json.dumps(origin))
    report = whlfit("doctor", *env.option, "--index", "index")
    assert (report.codes, report.commands) == (["torch-mismatch"], [])
    assert report.says("from where it first came")


def test_gpu_code_is_found_in_a_library_with_no_section_headers(tmp_path, bare):
    binary = bytearray(importable(needs=[section(container("sm_70"))]))
    binary[0x28:0x30], binary[0x3C:0x40] = bytes(8), bytes(4)
    bare.unpack(package(tmp_path, bytes(binary)))
    assert bare.import_error() == ""
    assert whlfit("doctor", "--offline", *bare.option, "--gpu=V100").codes == []
    assert whlfit("doctor", "--offline", *bare.option, "--gpu=H100").codes == ["gpu-arch"]


def test_a_uv_project_gets_torchs_index_only_once(tmp_path):
    Environment(tmp_path / ".venv")
    project = tmp_path / "pyproject.toml"
    project.write_text('[project]\nname = "app"\nversion = "1"\n')
    subprocess.run(["uv", "lock", "-q", "--offline"], check=True)
    report = whlfit("check", wheel(tmp_path), "--torch=2.8.0+cu128", "--gpu=sm_60")
    (command,) = [fix["command"] for one in report.findings for fix in one["fixes"]]
    for _ in range(2):
        subprocess.run(command.partition(" && uv add")[0], shell=True, check=True)
    assert project.read_text().count("[[tool.uv.index]]") == 1
    subprocess.run(["uv", "lock", "-q", "--offline"], check=True)


@pytest.mark.parametrize(("marker", "is_missed"), [(">", True), ("<", False)])
def test_an_eggs_requirements_follow_their_markers(tmp_path, bare, marker, is_missed):
    files = {
        "demo.egg-info/PKG-INFO": "Name: demo\nVersion: 1\n",
        "demo.egg-info/top_level.txt": "demo\n",
        "demo.egg-info/requires.txt": f"[:python_version {marker} '3']\nhelper\n",
        "demo/__init__.py": "import helper\nfrom . import _C",
        f"demo/_C{SUFFIX}": importable(),
    }
    write_files(bare.site, files)
    assert whlfit("doctor", "--offline", *bare.option).says("helper is not installed") == is_missed


def test_a_library_that_cannot_be_mapped_is_not_called_gone(tmp_path, bare):
    bare.unpack(package(tmp_path, importable()))
    os.truncate(bare.site / f"demo/_C{SUFFIX}", 8 << 30)
    report = whlfit(
        "doctor",
        "--offline",
        *bare.option,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
    )
    assert (report.says("cannot map"), report.says("gone")) == (True, False)
