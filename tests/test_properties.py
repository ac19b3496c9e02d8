"""Two properties of verdicts, over generated wheels. WHLFIT_TEST_WHEELS asks for more seeds."""

import os
import random

import pytest
from support.binaries import (
    NUMPY1,
    SUFFIX,
    ballast,
    container,
    exports,
    importable,
    library,
    noise,
    package,
    patched,
    rpath,
    section,
    uses,
    wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, whlfit
from support.torches import USUAL, Environment, extension

WHEELS = os.environ.get("WHLFIT_TEST_WHEELS")
TORCHES = [USUAL, USUAL, "2.4.0+cpu", "2.5.1+cu124", "2.6.0+cu126"]
GPUS = [None, "T4", "A100", "H100", "B200"]
GPU_CODE = [["sm_80"], ["sm_90"], ["sm_80", "sm_90"], ["sm_75", "compute_75"]]


def dealt(choices, seed):
    """One after another, so that a few seeds meet every choice."""
    return list(choices)[seed % len(choices)]


def gone():
    return library("", "libgone.so.1")


def helper():
    return library(exports("help"), "libhelper.so")


def future_libc():
    return library(exports("recent"), "libc.so.6", versions="GLIBC_2.98 { *; };")


def bundling(search):
    parts = {"body": uses("help"), "needs": [helper()], "flags": rpath(search)}
    return {**parts, "files": {"demo.libs/libhelper.so": helper()}}


def plug_in(source):
    files = {"demo/libextra.so": library("", needs=[gone()])}
    return {"files": {**files, "demo/later.py": source}}


# What a module that does not use torch may be like: arguments for `plain_wheel`.
TRAITS = {
    "sound": dict,
    "a missing library": lambda: {"needs": [gone()]},
    "a missing symbol": lambda: {"body": uses("gone")},
    "a newer glibc": lambda: {"body": uses("recent"), "needs": [future_libc()]},
    "a bundled library": lambda: bundling("$ORIGIN/../demo.libs"),
    "a bundled library out of reach": lambda: bundling("$ORIGIN/../elsewhere"),
    "a need that patchelf added": lambda: {"patch": ["--add-needed", "libgone.so.1"]},
    "a path that patchelf mended": lambda: {
        **bundling("/build"),
        "patch": ["--set-rpath", "$ORIGIN/../demo.libs"],
    },
    "the driver": lambda: {
        "body": uses("cuInit"),
        "needs": [library(exports("cuInit"), "libcuda.so.1")],
    },
    "NumPy 1": lambda: {"body": NUMPY1},
    "nodlopen": lambda: {"flags": ["-Wl,-z,nodlopen"]},
    "an unused plug-in": lambda: plug_in(""),
    "a used plug-in": lambda: plug_in("import ctypes\nctypes.CDLL(__file__[:-8] + 'libextra.so')"),
}


def plain_wheel(folder, more, body="", needs=(), flags=(), patch=(), files=None):
    """`more` is further linker input. Fillers keep each member out of its neighbours' ranges."""
    binary = importable(body, needs=[*needs, *more], flags=flags)
    members = {"demo/__init__.py": "from . import _C, later\n"}
    for number, (name, content) in enumerate({"demo/later.py": "", **(files or {})}.items()):
        members.update({f"demo/{number}.bin": noise(40_000), name: content})
    members["demo/last.bin"] = noise(40_000)
    return package(folder, patched(binary, *patch) if patch else binary, members)


def gpu_code(rng):
    """Linker input with one or two containers, or none."""
    containers = [container(*rng.choice(GPU_CODE)) for _ in range(rng.choice([0, 0, 1, 2]))]
    return [section(b"".join(containers))] if containers else []


def torch_wheel(folder, rng, installed):
    """An extension or a pure user of torch, with an honest label and requirement, or none."""
    built_for = rng.choice([installed, installed, *TORCHES])
    version, channel = built_for.split("+")
    requirement = rng.choice(["", "torch", f"torch=={version}"])
    metadata = f"Requires-Dist: {requirement}" if requirement else ""
    if requirement and rng.random() < 0.25:
        return wheel(folder, {"demo/__init__.py": "import torch"}, metadata=metadata)
    files = {
        "demo/__init__.py": "import torch\nfrom . import _C\n",
        f"demo/_C{SUFFIX}": extension(built_for),
    }
    label = rng.choice(["", channel, f"{channel}torch{version[:3]}"])
    return wheel(folder, files, label=label, metadata=metadata)


def a_target(folder, rng, torch):
    env = Environment(folder, torch, pip=True)
    env.unpack(wheel(folder, name="numpy", version="2.1.0"))
    if torch and "+cu" in torch:
        env.give_torch_gpu_code("sm_75", "sm_80", "sm_90")
    if torch and rng.random() < 0.15:
        env.spoil_torch(uses("profiler_hook"))
    gpu, driver = rng.choice(GPUS), rng.choice([None, None, "470.82.01", "570.86.10", "570.86.10"])
    return env, [*env.option, *["--gpu", gpu] * bool(gpu), *["--driver", driver] * bool(driver)]


def import_error(env):
    """The real import's error, unless that is only the driver's absence."""
    error = env.import_error()
    return "" if "libcuda.so.1: cannot open" in error else error


def verdict_without(report, codes):
    """The verdict that is left when the warnings with these codes are set aside."""
    if report["verdict"] == "risky" and set(report.codes) <= codes:
        return "fits"
    return report["verdict"]


@pytest.mark.parametrize("seed", range(int(WHEELS or 2 * len(TRAITS))))
def test_all_commands_agree_about_one_wheel_on_one_target(tmp_path, server, seed):
    rng = random.Random(seed)
    uses_torch = seed % 2 == 1
    torch = rng.choice(TORCHES if uses_torch else [None, *TORCHES])
    env, target = a_target(tmp_path / "env", rng, torch)
    if uses_torch:
        path = torch_wheel(tmp_path, rng, torch)
    else:
        path = plain_wheel(tmp_path, gpu_code(rng), **TRAITS[dealt(TRAITS, seed // 2)]())
    by_index = ["demo", "--index", server.index("demo", path), *target]

    checked = whlfit("check", path, *target)
    said = {
        "check URL": whlfit("check", server.add(path), *target)["verdict"],
        "resolve": whlfit("resolve", *by_index)["verdict"],
        "install": whlfit("install", *by_index, "--dry-run")["verdict"],
    }
    env.unpack(path)
    said["doctor"] = whlfit("doctor", "demo", "--offline", *target).part["verdict"]

    expected = dict.fromkeys(said, checked["verdict"])
    if "torch-replaced" in checked.codes:
        # A pin of another torch is a warning in check, and a refusal where whlfit chooses.
        expected.update(resolve="incompatible", install="incompatible")
    # Nothing is about to be installed for doctor, and the label was in the file's name alone.
    if said["doctor"] != checked["verdict"]:
        expected["doctor"] = verdict_without(checked, {"torch-replaced", "torch-untested"})
    assert said == expected, (path.name, torch, target[2:], checked.codes)

    error = import_error(env)
    assert checked.outcome == INCOMPATIBLE or not error, error


def large_case(folder, seed):
    """A wheel whose module is too large to be read whole unasked, an environment, and the target's options."""
    rng = random.Random(seed)
    # The second container lies past the bulk, where a short read does not come.
    code = container(*rng.choice(GPU_CODE), payload=noise(4 << 20)) + container(
        *rng.choice(GPU_CODE)
    )
    bulk = section(code) if seed % 4 == 3 else ballast()
    path = plain_wheel(folder, [bulk], **TRAITS[dealt(TRAITS, seed)]())
    env = Environment(folder / "env", None)
    env.unpack(wheel(folder, name="numpy", version="2.1.0"))
    return path, env, [*env.option, "--gpu", rng.choice(["A100", "H100"])]


def test_the_large_wheels_are_really_read_in_part(tmp_path, server):
    path = plain_wheel(
        tmp_path, [section(container("sm_90") + container("sm_90", payload=noise(4 << 20)))]
    )
    target = Environment(tmp_path / "env", None).option
    for place in (path, server.add(path)):
        report = whlfit("check", place, *target, "--gpu", "H100")
        assert (report.outcome, report.part["partly_read"]) == (FITS, True)
    assert server.sent < path.stat().st_size / 2


def fail_from_request(server, number, recovers):
    """Answers request `number` with a 502, and so its retries, or else all that follow."""
    failed = set()

    def hook(seen):
        index = len(server.requests) - 1
        if index == number or (index > number and not recovers):
            failed.add(seen.span)
        return (502, {"Retry-After": "0"}, b"") if seen.span in failed else None

    server.requests.clear()
    server.hooks["whl"] = hook


@pytest.mark.parametrize("seed", range(int(WHEELS or len(TRAITS))))
def test_a_deeper_or_a_failed_read_never_shows_a_fit_to_be_wrong(tmp_path, server, seed):
    path, env, target = large_case(tmp_path, seed)
    url, rng = server.add(path), random.Random(seed)
    truth = whlfit("check", path, *target, "--full")
    assert truth.outcome in (FITS, RISKY, INCOMPATIBLE)

    def assert_not_too_kind(report, how):
        assert report["verdict"] != "fits" or truth.outcome == FITS, (how, truth.codes)

    assert_not_too_kind(whlfit("check", path, *target), "a short read")
    healthy = whlfit("check", url, *target)
    requests = len(server.requests)
    assert_not_too_kind(healthy, "a short read by URL")
    assert whlfit("check", url, *target, "--full").outcome == truth.outcome

    # By default only the last requests fail, which are those made for a closer look, and one other.
    for number in range(requests) if WHEELS else {rng.randrange(requests), *range(requests)[-2:]}:
        arguments = ["check", url, *target, "--cache-dir", f"cache{number}"]
        fail_from_request(server, number, recovers=rng.random() < 0.7)
        assert_not_too_kind(whlfit(*arguments), f"request {number} failed")
        server.hooks.clear()
        after = whlfit(*arguments)
        assert (after.outcome, after.codes) == (healthy.outcome, healthy.codes), number

    env.unpack(path)
    assert truth.outcome == INCOMPATIBLE or not import_error(env)
