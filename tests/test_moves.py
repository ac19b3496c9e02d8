"""`upgrade` and `doctor --fix`, with the real pip and uv."""

import json
import os
import pty
import shlex
import struct
import subprocess

import pytest
from support.binaries import (
    NUMPY1,
    NUMPY2,
    SUFFIX,
    TAG,
    importable,
    library,
    package,
    section,
    table,
    wheel,
)
from support.dlls import bundle
from support.installs import FAILS_IN_PLACE, changes
from support.program import FITS, INCOMPATIBLE, PROGRAM, UNKNOWN, text, whlfit
from support.projects import NEW, OLD, UV, pyproject, run
from support.state import changed, state_of
from support.torches import Environment, extension


@pytest.fixture(params=["pip", "uv"])
def home(request, shop):
    """The older torch with two extensions, of which the index has builds for both torches."""
    shop.env = Environment(shop.folder / "env", None, pip=request.param == "pip")
    have(shop, *shop.torches[OLD], shop.flash_attn("2.7.0", OLD), shop.extension("ops", "1.0", OLD))
    shop.flash_attn("2.7.0", NEW)
    return shop


def have(shop, *wheels):
    """By name, so that they pass for the index's own."""
    pins = ["==".join(path.name.split("+")[0].split("-")[:2]) for path in wheels]
    given = [path if "+" in path.name else pin for path, pin in zip(wheels, pins)]
    run(UV, "pip", "install", "--no-deps", "--no-cache", *shop.env.option, *given)


def without_change(shop, *arguments, **options):
    before = state_of(shop.env.prefix)
    report = whlfit(*arguments, *shop.env.option, **options)
    assert changed(before, state_of(shop.env.prefix)) == []
    return report


def working_torch(shop):
    """The version of torch, once all imports and doctor agrees."""
    assert whlfit("doctor", *shop.env.option).outcome == FITS
    return run(
        shop.env.python, "-Bc", "import flash_attn, ops, torch.version as v; print(v.__version__)"
    ).strip()


@pytest.mark.parametrize("command", [["upgrade"], ["doctor", "--fix"]])
def test_a_system_that_is_not_this_one_is_refused(bare, command):
    report = whlfit(*command, "--yes", *bare.option, "--os", "centos:7")
    assert (report.exit, report.says("the options say glibc 2.17")) == (2, True)


def test_upgrade_moves_all_together(home):
    home.extension("ops", "1.1", NEW)
    plan = without_change(home, "upgrade", "--dry-run")
    assert (plan.exit, set(changes(plan))) == (0, {"torch", "flash-attn", "ops"})
    assert changes(whlfit("upgrade", "--yes", *home.env.option)) == changes(plan)
    assert working_torch(home) == NEW
    assert changes(without_change(home, "upgrade", "--yes")) == {}


def test_upgrade_names_what_holds_torch_back(home):
    report = without_change(home, "upgrade", "--yes")
    assert (report.exit, report.says("for torch 2.4.0 there is no wheel of ops")) == (0, True)
    report = without_change(home, "upgrade", "--to", "2.4.0", "--yes")
    assert (report.outcome, report.says("for torch 2.4.0 there is no wheel of ops")) == (
        INCOMPATIBLE,
        True,
    )


def test_upgrade_keeps_to_a_pure_packages_range(home):
    home.extension("ops", "1.1", NEW)
    have(home, home.pure("user", needs=["torch<2.3"]))
    assert without_change(home, "upgrade", "--yes").says("2.4.0 there is no wheel of user")


def test_upgrade_does_not_guess_where_a_source_is_down(home):
    home.extension("ops", "1.1", NEW)
    home.server.hooks["/api/|/simple/flash|/releases/"] = lambda _: (500, {}, b"")
    report = without_change(home, "upgrade", "--yes")
    assert (report.outcome, report.says("nothing to change")) == (UNKNOWN, False)


def test_no_half_of_a_plan_is_printed_offline(home):
    home.extension("ops", "1.1", NEW)
    assert without_change(home, "upgrade", "--dry-run").exit == 0
    report = without_change(home, "upgrade", "--dry-run", "--offline")
    assert (report.outcome, report["plan"], report.says("lacks the dependencies")) == (
        UNKNOWN,
        [],
        True,
    )


def test_a_move_that_fails_is_undone(home):
    files = {"ops/__init__.py": FAILS_IN_PLACE, f"ops/_C{SUFFIX}": extension(NEW)}
    home.list(wheel(home.wheels, files, "ops", "1.1", metadata="Requires-Dist: torch"))
    report = without_change(home, "upgrade", "--yes")
    assert (report.exit, report.codes) == (1, ["install-failed"])


@pytest.mark.parametrize("command", [["upgrade"], ["doctor", "--fix"]])
def test_nothing_changes_without_consent(home, command):
    home.extension("ops", "1.1", NEW)
    if "--fix" in command:
        have(home, home.torches[NEW][0])
    assert without_change(home, *command).says("--yes")


@pytest.mark.parametrize("reply", ["n", "y"])
def test_every_change_is_listed_before_the_question(home, reply):
    home.extension("ops", "1.1", NEW, needs=["torch", "helper"])
    home.pure("helper")
    keyboard, terminal = pty.openpty()
    command = [PROGRAM, "upgrade", *home.env.option]
    with subprocess.Popen(command, stdin=terminal, stderr=terminal, stdout=terminal) as child:
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(keyboard, 4096)
        assert all(name in shown.split(b"The plan")[1] for name in (b"torch", b"ops", b"helper"))
        os.write(keyboard, f"{reply}\n".encode())
    assert (child.returncode == 0, working_torch(home)) == {"y": (True, NEW), "n": (False, OLD)}[
        reply
    ]


@pytest.mark.parametrize("way", ["back", "forward"])
def test_an_accidental_upgrade_is_mended_either_way(home, way):
    home.extension("ops", "1.1", NEW)
    have(home, home.torches[NEW][0])
    assert "undefined symbol" in home.env.import_error("ops")
    plan = without_change(home, "doctor", "--fix", "--dry-run")
    assert changes(plan) == {"torch": ("2.4.0", "2.2.2")}
    other = next(fix["command"] for f in plan.findings for fix in f["fixes"])
    words = shlex.split(other)[1:] if way == "forward" else ["doctor", "--fix", *home.env.option]
    assert whlfit(*words, "--yes").outcome == FITS
    assert working_torch(home) == (NEW if way == "forward" else OLD)


def cudnn(shop, major):
    files = {"nvidia/cudnn/lib/libcudnn.so.9": library(f"int major = {major};", "libcudnn.so.9")}
    return shop.list(wheel(shop.wheels, files, f"nvidia_cudnn_cu{major}", "9.1"))


@pytest.mark.parametrize("case", ["needless", "named", "fails"])
def test_a_twin_for_another_cuda_goes_with_its_files(home, case):
    have(home, cudnn(home, 11))
    cudnn(home, 12)
    if case == "named":
        have(home, home.pure("user", needs=["nvidia-cudnn-cu11; extra == 'gpu'"]))
    files = {f"ops/_C{SUFFIX}": extension(NEW)}
    files["ops/__init__.py"] = "import torch\n" + (FAILS_IN_PLACE if case == "fails" else "")
    home.list(wheel(home.wheels, files, "ops", "1.1", metadata="Requires-Dist: nvidia-cudnn-cu12"))
    if case == "fails":
        assert without_change(home, "upgrade", "--yes").exit == 1
        return
    plan = without_change(home, "upgrade", "--dry-run")
    assert (" uninstall " in plan["plan"][0]) == (case == "needless")
    report = whlfit("upgrade", "--yes", *home.env.option)
    assert report.codes == ([] if case == "needless" else ["files-shared"])
    assert any(home.env.site.glob("nvidia_cudnn_cu11-*")) == (case == "named")
    assert (home.env.site / "nvidia/cudnn/lib/libcudnn.so.9").exists()


def test_a_twin_with_a_library_of_its_own_stays(home):
    for major in (11, 12):
        names = ("libcheckpoint.so", f"libcupti.so.{major}")
        files = {
            f"nvidia/cupti/lib/{name}": library(f"int cuda = {major};", name) for name in names
        }
        twin = home.list(wheel(home.wheels, files, f"nvidia_cuda_cupti_cu{major}"))
        if major == 11:
            have(home, twin)
    home.extension("ops", "1.1", NEW, needs=["torch", "nvidia-cuda-cupti-cu12"])
    assert whlfit("upgrade", "--yes", *home.env.option).exit == 0
    assert (home.env.site / "nvidia/cupti/lib/libcupti.so.11").exists()


def test_fix_changes_one_wrong_wheel_and_not_torch(home):
    have(home, home.extension("ops", "1.1", NEW))
    assert changes(whlfit("doctor", "--fix", "--yes", *home.env.option)) == {"ops": ("1.1", "1.0")}
    assert working_torch(home) == OLD


def test_fix_mends_several_causes_in_one_plan(home):
    older = package(home.wheels, importable(NUMPY1), name="older", metadata="Requires-Dist: numpy")
    home.pure("numpy", "1.26.4")
    have(home, home.list(older), home.pure("numpy", "2.1.0"), home.extension("ops", "1.1", NEW))
    report = whlfit("doctor", "--fix", "--yes", *home.env.option)
    assert changes(report) == {"ops": ("1.1", "1.0"), "numpy": ("2.1.0", "1.26.4")}


@pytest.mark.parametrize(
    ("names", "case", "changed"),
    [
        ("a", "", "a"),
        ("a b", "", "numpy"),
        ("a", "pinned", "numpy"),
        ("a b", "needed", "a b"),
        ("a b", "asked", "a b"),
    ],
)
def test_fix_goes_back_to_numpy_1_where_that_changes_less(shop, names, case, changed):
    pyproject({"pinned": "a==1.0", "asked": "numpy>=2"}.get(case, "a"))
    (shop.folder / "uv.lock").write_text("version = 1\n")
    shop.env = Environment(shop.folder / ".venv", None)
    shop.pure("numpy", "1.26.4")
    have(
        shop,
        shop.pure("numpy", "2.1.0"),
        shop.pure("user", needs=["numpy>=2"] * (case == "needed")),
    )
    for name in names.split():
        old, _ = (
            shop.list(
                package(
                    shop.wheels,
                    importable(marker),
                    name=name,
                    version=version,
                    metadata="Requires-Dist: numpy",
                )
            )
            for version, marker in {"1.0": NUMPY1, "2.0": NUMPY2}.items()
        )
        have(shop, old)
    report = whlfit("doctor", "--fix", "--yes", *shop.env.option)
    assert (report.outcome, sorted(changes(report))) == (FITS, changed.split())
    assert not report.says("@ http")


def test_a_build_that_merely_links_is_not_kept(home):
    mark = b' INTERNAL ASSERT FAILED at "/x/include/c10/core/TensorImpl.h":1765, please report'
    home.extension("ops", "1.1", NEW, binary=extension(NEW, [section(mark, ".rodata")]))
    assert changes(without_change(home, "upgrade", "--yes")) == {}
    have(
        home,
        home.torches[NEW][0],
        home.wheels / f"ops-1.1-{TAG}.whl",
        home.flash_attn("2.7.0", NEW),
    )
    home.extension("ops", "1.2", NEW)
    report = whlfit("doctor", "--fix", "--yes", "--cache-dir", "anew", *home.env.option)
    assert changes(report) == {"ops": ("1.1", "1.2")}


def test_fix_leaves_a_healthy_or_ignored_package(home):
    assert without_change(home, "doctor", "--fix", "--yes").outcome == FITS
    have(home, home.extension("ops", "1.1", NEW))
    assert without_change(home, "doctor", "--fix", "--yes", "--ignore", "ops").outcome == FITS


def test_fix_says_what_it_cannot_mend(home):
    have(home, home.extension("alone", "1.0", "2.6.0+cu126"))
    report = without_change(home, "doctor", "--fix", "--yes")
    assert (report.outcome, report.says("alone")) == (INCOMPATIBLE, True)


def test_a_dry_run_counts_what_would_be_left(home):
    have(home, home.extension("ops", "1.1", NEW))
    needy = importable(
        needs=[library("int absent;", "libabsent.so.1")], flags=["-Wl,--no-as-needed"]
    )
    have(home, home.list(package(home.wheels, needy, name="needy")))
    plan = without_change(home, "doctor", "--fix", "--dry-run")
    done = whlfit("doctor", "--fix", "--yes", *home.env.option)
    assert (plan.outcome, changes(plan)) == (done.outcome, changes(done))
    assert (done.outcome, set(changes(done))) == (INCOMPATIBLE, {"ops"})


def test_fix_brings_the_torch_that_is_gone(home):
    run(UV, "pip", "uninstall", *home.env.option, "torch")
    assert whlfit("doctor", "--fix", "--yes", *home.env.option).outcome == FITS
    assert working_torch(home) == OLD


@pytest.mark.parametrize("name", ["ops", "torch"])
@pytest.mark.parametrize(
    "url", ["file:///src/ours", "https://localhost/ours.git", f"file:///dist/a-1+ours-{TAG}.whl"]
)
def test_an_own_build_is_not_replaced(home, name, url):
    home.extension("ops", "1.1", NEW)
    info = next(home.env.site.glob(f"{name}-*.dist-info"))
    (info / "direct_url.json").write_text(json.dumps({"url": url, "dir_info": {}}))
    assert without_change(home, "upgrade", "--to", "2.4.0", "--yes").exit != 0


def test_a_wheel_by_url_is_told_by_its_hash_and_only_with_its_index_up(home):
    home.extension("ops", "1.1", NEW)
    origin = {"url": f"file:///dist/ops-1.0-{TAG}.whl", "archive_info": {}}
    record = next(home.env.site.glob("ops-*.dist-info")) / "direct_url.json"
    record.write_text(json.dumps(origin))
    assert "ops" in changes(without_change(home, "upgrade", "--dry-run"))
    record.write_text(json.dumps(origin | {"archive_info": {"hashes": {"sha256": "0" * 64}}}))
    assert without_change(home, "upgrade", "--yes").says("ops did not come from an index")
    home.server.hooks["/simple/ops"] = lambda _: (500, {}, b"")
    assert without_change(home, "upgrade", "--yes", "--cache-dir", "anew").outcome == UNKNOWN


def test_upgrade_keeps_to_the_installers_constraints(home):
    home.extension("ops", "1.1", NEW)
    (home.folder / "limits.txt").write_text("torch<2.3\n")
    limits = dict.fromkeys(["PIP_CONSTRAINT", "UV_CONSTRAINT"], home.folder / "limits.txt")
    assert without_change(home, "upgrade", "--yes", env=limits).says("allow only torch<2.3")
    (home.folder / "limits.txt").write_text("ops==1.0\n")
    assert without_change(home, "upgrade", "--yes", env=limits).says("no wheel of ops")


def test_condas_torch_is_left_alone(home):
    next(home.env.site.glob("torch-*/INSTALLER")).write_text("conda\n")
    report = without_change(home, "upgrade", "--yes")
    assert (report.exit, report.says("conda")) == (2, True)


@pytest.mark.parametrize(
    "words", ["upgrade --to soon", "upgrade --torch 2.4.0", "doctor --yes", "doctor --dry-run"]
)
def test_wrong_usage(env, words):
    assert text(*words.split(), *env.option).returncode == 2


def test_a_damaged_bystander_does_not_stop_a_move(home):
    home.extension("ops", "1.1", NEW)
    content = bundle("gfx942")
    code = section(content[:24] + b"\xff" * 8 + content[32:], ".hip_fatbin")
    home.env.unpack(package(home.folder, importable(needs=[code]), name="other"))
    assert whlfit("doctor", "other", "--offline", *home.env.option).says("damaged")
    plan = without_change(home, "upgrade", "--dry-run")
    assert (plan.exit, set(changes(plan))) == (0, {"torch", "flash-attn", "ops"})


def test_a_bystander_with_damaged_symbols_does_not_stop_a_move(home):
    home.extension("ops", "1.1", NEW)
    module = bytearray(importable())
    symbols, symbol_size = table(module, 6), 24
    for number in range(1, 6):
        struct.pack_into("<I", module, symbols + symbol_size * number, 0x7FFFFFFF)
    home.env.unpack(
        package(home.folder, bytes(module), name="other"),
        wheel(home.folder, name="numpy", version="2.1.0"),
    )
    plan = without_change(home, "upgrade", "--dry-run")
    assert (plan.exit, set(changes(plan))) == (0, {"torch", "flash-attn", "ops"})


def test_a_damaged_package_that_links_to_torch_still_holds_it(home):
    home.extension("ops", "1.1", NEW)
    content = bundle("gfx942")
    code = section(content[:24] + b"\xff" * 8 + content[32:], ".hip_fatbin")
    home.env.unpack(package(home.folder, extension(OLD, needs=[code]), name="mine"))
    assert without_change(home, "upgrade", "--yes").says("there is no wheel of mine")
