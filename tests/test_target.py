import json
import os
import subprocess
import sys

import pytest
from packaging import tags
from support.binaries import ARCH, PYTHON, ROOT, library, wheel
from support.program import text, whlfit
from support.torches import Environment, extension_wheel


def python_of(*arguments, **options):
    return whlfit("env", *arguments, **options)["target"]["python"]["executable"]


def test_env_reports_the_facts_without_running_any_package(env, tmp_path):
    (env.site / "trap.pth").write_text(f"import os; os.mkdir('{tmp_path}/ran')\n")
    (env.site / "torch/__init__.py").write_text(f"import os; os.mkdir('{tmp_path}/ran')\n")
    report = whlfit("env", *env.option)
    torch = report["target"]["torch"]
    assert (torch["version"], torch["cuda"], torch["cxx11_abi"]) == ("2.4.0+cu121", "12.1", False)
    assert report["target"]["glibc"] == os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    assert report["tags"] == [str(tag) for tag in tags.sys_tags()]
    assert not (tmp_path / "ran").exists()


def test_env_names_the_libstdcxx_that_python_really_gets(env):
    maps = env.run("-c", "import torch; print(open('/proc/self/maps').read())").stdout
    assert os.path.realpath(whlfit("env", *env.option)["libstdcxx"]["path"]) in maps


def test_the_target_is_found_as_uv_finds_it(tmp_path, monkeypatch):
    active, conda, near = (
        Environment(tmp_path / name, None) for name in ("active", "conda", ".venv")
    )
    (tmp_path / "deep/er").mkdir(parents=True)
    variables = {"VIRTUAL_ENV": active.prefix, "CONDA_PREFIX": conda.prefix}
    assert python_of("--python", near.prefix, env=variables) == str(near.python)
    assert python_of(env=variables) == str(active.python)
    assert python_of(env={"CONDA_PREFIX": conda.prefix, "CONDA_DEFAULT_ENV": "conda"}) == str(
        conda.python
    )
    base = {"CONDA_PREFIX": conda.prefix, "CONDA_DEFAULT_ENV": "base"}
    assert python_of(env=base, cwd="deep/er") == str(near.python)
    assert os.path.samefile(python_of(cwd="/"), sys.executable)
    assert whlfit("env", "--python", "absent/python").exit == 2


def test_packages_are_found_through_pth_files_and_the_user_site(tmp_path, env):
    top = Environment(tmp_path / "top", None)
    for line in (env.site, f"import site; site.addsitedir('{env.site}')"):
        (top.site / "more.pth").write_text(f"{line}\n")
        assert whlfit("env", *top.option)["target"]["torch"]["folder"] == str(env.site / "torch")
    report = whlfit("env", "--python", sys.executable, env={"PYTHONUSERBASE": env.prefix})
    assert report["target"]["torch"]["folder"] == str(env.site / "torch")


def test_a_described_machine_needs_no_python():
    options = ["--python-version", "3.14t", "--torch", "2.6.0", "--glibc", "2.31", "--gpu", "h100"]
    target = whlfit(
        "env", *options, "--driver", "535.104.05", "--arch", "x86_64", env={"PATH": ""}
    )["target"]
    assert (target["python"]["abi"], target["driver"]["cuda"]) == ("cp314t", "12.2")
    assert (target["torch"]["cuda"], target["torch"]["cxx11_abi"]) == ("12.4", False)
    assert set(target["origins"].values()) == {"option"}
    assert (
        whlfit("env", env={"WHLFIT_TORCH": "2.6.0+cu126"})["target"]["torch"]["cxx11_abi"] is True
    )


@pytest.mark.parametrize(
    "option",
    [
        "--gpu=Voodoo",
        "--glibc=new",
        "--torch=x",
        "--arch=mips",
        "--driver=12.4",
        "--cxx11-abi=maybe",
    ],
)
def test_a_bad_description_is_bad_usage(option):
    report = whlfit("env", option)
    assert (report.exit, report.says(option.split("=")[1])) == (2, True)


def test_a_profile_speaks_for_a_torch_that_the_history_lacks(tmp_path, env, fake_driver):
    version = env.site / "torch/version.py"
    version.write_text(version.read_text().replace("2.4.0+cu121", "2.99.0a0+git.nv28.1"))
    profile = text("env", "--json", *env.option, env={"FAKE_GPUS": "75"}).stdout
    good, bad = extension_wheel(tmp_path), extension_wheel(tmp_path, "2.1.2+cu121", version="2")
    subprocess.run(["rm", "-rf", env.prefix], check=True)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "node.json").write_text(profile, encoding, newline="\r\n")
        report = whlfit("check", good, bad, "--profile", "node.json")
        assert [part["verdict"] for part in report["wheels"]] == ["fits", "incompatible"]
        assert report["target"]["gpus"][0]["architecture"] == "sm_75"
        assert report["target"]["torch"]["ngc"] == "28.01"


def test_with_python_too_the_machine_is_the_profiles(tmp_path, env):
    (tmp_path / "node.json").write_text(
        text("env", "--json", "--glibc", "2.28", "--gpu", "T4").stdout
    )
    report = whlfit("check", extension_wheel(tmp_path), "--profile", "node.json", *env.option)
    assert (report.exit, report["target"]["glibc"]) == (0, "2.28")
    assert report["target"]["origins"]["gpus"] == "profile"
    assert report["target"]["torch"]["version"] == "2.4.0+cu121"


def test_a_profile_does_not_guess_at_libraries_that_it_only_lists(tmp_path, env):
    helper = library("int helped;", "libhelper.so")
    (tmp_path / "libhelper.so").write_bytes(helper)
    path = wheel(
        tmp_path,
        {"demo/libuser.so": library("extern int helped; int* p = &helped;", needs=[helper])},
    )
    profile = text("env", "--json", *env.option, env={"LD_LIBRARY_PATH": tmp_path}).stdout
    (tmp_path / "node.json").write_text(profile)
    assert whlfit("check", path, "--profile", "node.json").exit == 3


@pytest.mark.skipif(ARCH != "x86_64", reason="the stored profile is of an x86_64 machine")
def test_files_of_format_1_still_open(tmp_path):
    stored = ROOT / "fixtures/format-1"
    options = ["--profile", stored / "profile.json", "--rules", stored / "rules.json"]
    assert json.loads((stored / "profile.json").read_text())["target"]["python"][
        "version"
    ].startswith(PYTHON)
    assert whlfit("check", extension_wheel(tmp_path), *options).exit == 0
    assert whlfit("check", extension_wheel(tmp_path, "2.1.2+cu121"), *options).codes == [
        "torch-mismatch"
    ]
    chosen = whlfit(
        "resolve", "demo", "--offline", "--index", stored / "index.json", *options
    ).part["chosen"]
    assert (chosen["version"], chosen["publisher"], chosen["official"]) == ("1.0", "Example", True)
