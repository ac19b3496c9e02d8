"""`lock`: the set that it chooses, and the file that the real pip and uv then install."""

import json
import shutil
from pathlib import Path

import pytest
import tomllib
from support.binaries import NUMPY1, NUMPY2, PYTHON, container, importable, package, section, wheel
from support.program import FITS, INCOMPATIBLE, RISKY, UNKNOWN, text, whlfit
from support.projects import NEW, OLD, UV, pyproject, run, versions
from support.server import COMMUNITY, sha256
from support.torches import extension, extension_wheel

RUNTIME = "nvidia-cuda-runtime-cu12"


@pytest.mark.parametrize("name", ["requirements.lock", "pylock.toml"])
def test_both_installers_take_the_lock(shop, resolver, name):
    shop.flash_attn("2.7.0", OLD, ["torch", "einops"])
    shop.pure("einops", needs=["helper"])
    shop.pure("helper")
    report = shop.lock("flash-attn", options=["-o", name])
    assert report.outcome == FITS
    assert versions(report) == {
        "torch": "2.2.2",
        "flash-attn": "2.7.0",
        "einops": "1.0",
        "helper": "1.0",
        RUNTIME: "12.1",
    }
    assert report["lock"] == Path(name).read_text()
    assert report["lock"].count("sha256") == 5
    for installer in ("pip", "uv"):
        env = shop.installed_from(name, installer)
        assert env.import_error("flash_attn") == ""
    assert whlfit("check", name, *shop.env.option).outcome == FITS


def test_a_changed_wheel_is_refused_by_its_hash(shop):
    path = shop.pure("helper")
    assert shop.lock("helper", options=["-o", "lock.txt"]).exit == 0
    other = wheel(Path("other"), {"helper/more.py": ""}, "helper", tag="py3-none-any")
    shop.server.files[f"/files/{path.name}"] = other.read_bytes()
    with pytest.raises(AssertionError, match="DO NOT MATCH THE HASHES"):
        shop.installed_from("lock.txt", "pip")


def test_the_lock_alone_goes_to_standard_output(shop):
    path = shop.pure("helper")
    Path("requirements.txt").write_text("helper\n")
    printed = text("lock", *shop.env.option).stdout.splitlines()
    assert printed[1:] == ["helper==1.0 \\", f"    --hash=sha256:{sha256(path.read_bytes())}"]


@pytest.mark.parametrize(
    ("lines", "torch"),
    [
        (["torch"], "2.4.0"),
        (["torch<2.3"], "2.2.2"),
        (["engine"], "2.2.2"),
        (["torch", "wrapper"], "2.2.2"),
        (["torch", "kernels"], "2.2.2"),
        (["wrapper_of_kernels"], "2.2.2"),
    ],
)
def test_what_torch_follows_from(shop, resolver, lines, torch):
    shop.pure("engine", needs=["torch==2.2.2"])
    shop.pure("wrapper", needs=["engine"])
    shop.extension("kernels", "1.0", OLD)
    shop.pure("wrapper_of_kernels", needs=["kernels"])
    report = shop.lock(*lines)
    assert (report.outcome, versions(report)["torch"]) == (FITS, torch)


def test_an_extension_that_declares_no_torch_gets_one(shop):
    shop.extension("kernels", "1.0", OLD, needs=())
    assert shop.lock("kernels", options=["-o", "lock.txt"]).exit == 0
    assert shop.installed_from("lock.txt", "uv").import_error("kernels") == ""


def test_the_newest_version_that_loads_is_taken(shop, resolver):
    shop.extension("kernels", "1.0", OLD)
    shop.extension("kernels", "1.1", NEW)
    shop.pure("user", needs=["kernels"])
    assert versions(shop.lock("user", "torch==2.2.2"))["kernels"] == "1.0"


def test_what_stays_installed_is_judged_by_the_sets_numpy(shop):
    shop.pure("numpy", "1.26.4")
    shop.list(package(shop.wheels, importable(NUMPY1), metadata="Requires-Dist: numpy"))
    run(shop.env.python, "-m", "pip", "install", "demo")
    shop.pure("numpy", "2.1.0")
    assert shop.check("demo", "numpy").outcome == FITS
    report = shop.check("demo", "numpy>=2")
    assert (report.outcome, report.problems[0]["code"]) == (INCOMPATIBLE, "numpy-abi")


def test_a_module_for_numpy_1_gets_numpy_1(shop):
    for version in ("1.26.4", "2.1.0"):
        shop.pure("numpy", version)
    for name, marker in {"older": NUMPY1, "newer": NUMPY2}.items():
        binary = importable(marker)
        shop.list(package(shop.wheels, binary, name=name, metadata="Requires-Dist: numpy"))
    assert versions(shop.lock("newer"))["numpy"] == "2.1.0"
    report = shop.lock("newer", "older")
    assert (versions(report)["numpy"], report.says("keeps to numpy<2")) == ("1.26.4", True)
    assert versions(shop.lock("newer", "torch<2.3"))["numpy"] == "1.26.4"


def test_a_known_clash_is_avoided(shop):
    limit = {"package": "flash-attn", "accepts": "<2.8", "reason": "it raises"}
    rules = {"format": 1, "packages": [{"name": "picky", "version_limits": [limit]}]}
    Path("rules.json").write_text(json.dumps(rules))
    shop.extension("picky", "1.0", NEW)
    shop.flash_attn("2.7.3", NEW)
    shop.flash_attn("2.8.3", NEW)
    assert versions(shop.lock("flash-attn"))["flash-attn"] == "2.8.3"
    report = shop.lock("flash-attn", "picky", options=["--rules", "rules.json"])
    assert versions(report)["flash-attn"] == "2.7.3"


def test_all_releases_that_refuse_the_projects_numpy_are_passed_over(shop):
    for version in ("1.26.4", "2.1.0"):
        shop.pure("numpy", version)
    for version in range(25, 35):
        shop.list(package(shop.wheels, importable(), name="pyarrow", version=f"{version}.0"))
    assert versions(shop.lock("pyarrow", "numpy"))["pyarrow"] == "34.0"
    assert versions(shop.lock("pyarrow", "numpy<2"))["pyarrow"] == "25.0"


@pytest.mark.parametrize("name", ["lock.txt", "pylock.toml"])
def test_the_pins_of_a_lock_are_kept_where_they_work(shop, resolver, name):
    shop.flash_attn("2.7.0", OLD)
    shop.pure("kept")
    shop.pure("moved")
    first = versions(shop.lock("flash-attn", "kept", "moved", options=["-o", name]))
    shop.flash_attn("2.7.1", OLD)
    shop.flash_attn("2.7.1", NEW)
    shop.pure("kept", "2.0")
    shop.pure("moved", "2.0")
    anew = ["--cache-dir", "other-cache"]
    again = shop.lock("flash-attn", "kept", "moved>1", options=["-o", name, *anew])
    assert versions(again) == {**first, "moved": "2.0"}
    fresh = versions(shop.lock(options=anew))
    assert (fresh["torch"], fresh["flash-attn"], fresh["kept"]) == ("2.4.0", "2.7.1", "2.0")


def test_a_clash_names_the_smallest_change_and_writes_nothing(shop, resolver):
    shop.pure("engine", needs=["torch", "helper<2"])
    shop.pure("helper", "1.0")
    shop.pure("helper", "2.0")
    Path("lock.txt").write_text("# as it was\n")
    report = shop.lock("engine", "helper==2.0", "torch", options=["-o", "lock.txt"])
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["version-conflict"])
    assert "helper==1.0" in report.problems[0]["fixes"][0]["description"]
    assert (report["lock"], Path("lock.txt").read_text()) == (None, "# as it was\n")
    assert text("lock", *shop.env.option).stdout == ""


def test_a_torch_that_cannot_use_the_gpu_is_no_answer(shop):
    report = shop.lock("torch==2.2.2", options=["--gpu", "RTX-5090"])
    assert (report.outcome, report.codes[0]) == (INCOMPATIBLE, "gpu-arch")


def test_the_gpu_is_named_where_it_rules_out_the_only_build_for_this_torch(shop):
    shop.extension("kernels", "1.0", OLD, binary=extension(OLD, [section(container("sm_90"))]))
    shop.extension("kernels", "1.1", NEW)
    report = shop.lock("kernels", "torch<2.3", options=["--gpu", "T4"])
    assert (report.outcome, "gpu-arch" in report.codes) == (INCOMPATIBLE, True)


def test_no_torch_is_named_that_was_not_asked_for(shop):
    report = shop.lock("torch", options=["--python-version", "3.10"])
    assert (report.outcome, report.says("no listed wheel of torch fits")) == (INCOMPATIBLE, True)


def test_resolve_names_two_pins_on_torch_that_clash(shop):
    report = whlfit("resolve", "torchvision==0.21.0", "torchaudio==2.5.1", *shop.env.option)
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["version-conflict"])


def test_what_a_package_needs_and_does_not_require_is_added(shop):
    for name, version in (("triton", "3.2.0"), ("triton", "3.3.0"), ("setuptools", "80")):
        shop.pure(name, version)
    assert "setuptools" in versions(shop.lock("triton<3.3"))
    assert "setuptools" not in versions(shop.lock("triton"))


def test_an_override_of_torch_lifts_a_packages_pin(shop):
    shop.extension("kernels", "1.0", NEW, needs=["torch==2.4.1"])
    pyproject("kernels", more="[tool.uv]\noverride-dependencies = ['torch==2.4.0']\n")
    assert (shop.check().codes, versions(shop.lock())["torch"]) == ([], "2.4.0")


def test_sources_are_kept_and_named_and_never_run(shop, resolver):
    shop.sources("plain", needs=["helper"])
    shop.sources("kernels", files=["csrc/a.cu"], setup="import torch")
    shop.pure("helper")
    report = shop.lock("plain", "kernels", "torch")
    assert report.outcome == RISKY
    assert all(f"{name}==1.0 \\" in report["lock"] for name in ("plain", "kernels", "helper"))
    said = {f["package"]: (f["severity"], f["message"]) for f in report.findings}
    assert said["plain"][0] == "note" and "nothing is compiled" in said["plain"][1]
    assert said["kernels"][0] == "warning" and "an hour" in said["kernels"][1]
    assert not shop.built.exists()


def test_a_wheel_for_an_older_torch_beats_a_build(shop):
    shop.sources("flash_attn", "2.7.0", files=["csrc/a.cu"], setup="import torch")
    shop.flash_attn("2.7.0", OLD)
    assert versions(shop.lock("torch", "flash-attn"))["torch"] == "2.2.2"
    report = shop.lock("torch==2.4.0", "flash-attn")
    assert (report.outcome, "flash-attn==2.7.0" in report["lock"]) == (RISKY, True)
    assert not shop.built.exists()


def test_a_doubt_over_torch_counts_beside_a_build(shop):
    shop.sources("flash_attn", "2.7.0", files=["csrc/a.cu"], setup="import torch")
    mark = b' INTERNAL ASSERT FAILED at "/x/include/c10/core/TensorImpl.h":1765, please report'
    shop.extension("kernels", "1.0", OLD)
    shop.extension("kernels", "1.1", NEW, binary=extension(NEW, [section(mark, ".rodata")]))
    report = shop.lock("flash-attn", "kernels")
    assert (report.codes, versions(report)["torch"]) == (["build-isolation"], "2.2.2")


def test_a_folder_brings_its_dependencies(shop, resolver):
    shop.pure("helper")
    pyproject("helper", folder="my lib", name="mine")
    report = shop.lock("-e './my lib'", options=["-r", "requirements.in"])
    assert (report.exit, versions(report)) == (0, {"helper": "1.0"})
    assert "\n-e './my lib'\n" in report["lock"] and "#sha256=" in report["lock"]
    assert shop.lock(options=["-r", "requirements.in", "-o", "pylock.toml"]).exit == 0
    rows = {row["name"]: row for row in tomllib.loads(Path("pylock.toml").read_text())["packages"]}
    assert rows["mine"]["directory"] == {"path": "./my lib", "editable": True}


def test_a_repository_is_pinned_to_its_commit(shop):
    shop.pure("helper")
    pyproject("helper", folder="repo", name="mine")
    git = ["git", "-C", "repo", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init", "add .", "commit -m first"):
        run(*git, *words.split())
    report = shop.lock(f"mine @ git+{Path('repo').resolve().as_uri()}")
    assert (report.exit, versions(report)) == (0, {"helper": "1.0"})
    assert "@" + run(*git, "rev-parse", "HEAD").strip() in report["lock"]


def test_markers_and_wheels_are_those_of_a_described_machine(shop, resolver):
    shop.pure("user", needs=["old; python_version < '3.11'", "new; python_version >= '3.11'"])
    shop.pure("new")
    for version, glibc in (("1.0", 17), ("2.0", 34)):
        tag = f"cp310-cp310-manylinux_2_{glibc}_aarch64"
        shop.list(wheel(shop.wheels, name="old", version=version, tag=tag))
    machine = ["--python-version", "3.10", "--glibc", "2.31", "--arch", "aarch64"]
    assert versions(shop.lock("user", options=machine)) == {"user": "1.0", "old": "1.0"}


def test_a_third_party_is_named(shop):
    label = "cu121torch2.4"
    path = extension_wheel(shop.wheels, NEW, "flash_attn", version="2.7.0", label=label)
    shop.server.release(COMMUNITY, "v1", path)
    report = shop.lock("flash-attn")
    assert (report.exit, report.severities("third-party")) == (0, {"note"})
    assert "third-party" in text("lock", "--quiet", *shop.env.option).stderr
    assert shop.lock(options=["--official-only"]).outcome == INCOMPATIBLE


def test_an_index_that_is_down_is_unknown(shop, resolver):
    shop.server.hooks["/simple/helper"] = lambda _: (503, {}, b"")
    quickly = {"UV_HTTP_RETRIES": 0, "PIP_RETRIES": 0}
    Path("requirements.txt").write_text("helper\n")
    assert whlfit("lock", *shop.env.option, env=quickly).outcome == UNKNOWN


def test_a_password_stays_out_of_the_lock(shop, resolver):
    shop.pure("helper")
    index = shop.server.url.replace("://", "://me:opensesame@") + "/simple"
    for name in ("lock.txt", "pylock.toml"):
        assert shop.lock(f"-i {index}", "helper", options=["-o", name]).exit == 0
        assert "opensesame" not in Path(name).read_text()


@pytest.mark.parametrize("name", ["requirements.in", "pyproject.toml", "uv.lock", "no/such.txt"])
def test_a_file_that_is_no_lock_is_not_written(shop, name):
    shop.pure("helper")
    assert shop.lock("helper", options=["-o", name]).exit == 2
    assert Path("requirements.in").read_text() == "helper\n"


def test_no_file_that_was_read_is_written_over(shop):
    shop.pure("helper")
    Path("limits.txt").write_text("helper<2\n")
    Path("outer.txt").write_text("-c limits.txt\n")
    for name in ("limits.txt", "outer.txt"):
        assert shop.lock("helper", "-r outer.txt", options=["-o", name]).exit == 2


def test_the_lock_goes_through_a_link_and_into_a_device(shop):
    shop.pure("helper")
    Path("real.txt").touch()
    Path("link.txt").symlink_to("real.txt")
    lock = shop.lock("helper", options=["-o", "link.txt"])["lock"]
    assert Path("real.txt").read_text() == lock
    for name in ("-", "/dev/stdout"):
        assert text("lock", *shop.env.option, "-o", name).stdout == lock


def test_resolve_torch_gives_the_build_for_the_machine(shop):
    labelled = wheel(shop.wheels, name="torch", version="2.4.0+cu118")
    shop.server.repository("/pytorch/whl/cu118", labelled)
    machine = ["resolve", "torch", "--python-version", PYTHON, "--gpu", "A100", "--driver"]
    assert "/files/torch-2.4.0-" in text(*machine, "550.54").stdout
    assert "/cu118/torch-2.4.0%2Bcu118-" in text(*machine, "470.82").stdout


@pytest.mark.parametrize(
    "tables",
    ["", "[tool.uv]\npackage = false\n", "[tool.uv]\n[tool.uv.sources]\nnone = { path = 'x' }\n"],
)
def test_the_uv_format_holds_torch_in_any_pyproject(shop, tables):
    shop.flash_attn("2.7.0", OLD)
    pyproject("flash-attn", more=tables)
    options = ["--torch", "2.2.2", *shop.env.option, "--format", "uv"]
    with open("pyproject.toml", "a") as file:
        file.write(text("resolve", "flash-attn", *options).stdout)
    run(UV, "sync", "--python", shop.env.python)
    run(".venv/bin/python", "-c", "import flash_attn")


def test_the_requirement_format_holds_torch_and_leaves_plain_lines(shop):
    shop.flash_attn("2.7.0", OLD)
    shop.pure("tqdm")
    shop.sources("plain")
    Path("in.txt").write_text("flash-attn\ntqdm>=1\nplain\n")
    options = ["--torch", "2.2.2", *shop.env.option, "--format", "requirement"]
    lines = text("resolve", "-r", "in.txt", *options).stdout.splitlines()
    assert [line.split(" @ ")[0] for line in lines] == [
        "torch==2.2.2",
        "flash-attn",
        "tqdm>=1",
        "plain",
    ]


def test_a_folder_of_published_wheels_has_torchaudio(shop):
    for path in shop.torches[OLD]:
        shutil.copy(path, extension_wheel(Path("house"), OLD, "torchaudio", version=OLD[:5]).parent)
    report = shop.lock("torchaudio", options=["--index", "house"])
    assert (report.exit, versions(report)["torch"]) == (0, OLD[:5])
