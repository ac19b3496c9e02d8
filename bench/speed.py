#!/usr/bin/env python3
"""Times whlfit beside its peers on real inputs, with its own cache empty.

Usage: bench/speed.py FOLDER URL_LIST [SECTION...]     (needs uv and auditwheel on PATH)

URL_LIST holds about 8,000 flash-attn URLs, as `whlfit index list flash-attn` prints them.
The sections are large, small, remote, growth, many_libraries and memory; all run by default. Where
WHLFIT_EARLIER names another build's program, the section `earlier` times each job beside that.
"""

from __future__ import annotations

import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import inputs
from inputs import WHLFIT
from timing import Command, compare, seconds
from wheel_server import WheelServer

FOLDER, URLS = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
CACHE = FOLDER / "cache"
DESCRIBED = [
    "--python-version",
    "3.11",
    "--torch",
    "2.4.0+cu121",
    "--glibc",
    "2.35",
    "--gpu",
    "A100",
]
# With flash-attn, the wheels that are timed by URL.
REMOTE = {
    "vllm": "0.11.0",
    "torch": "2.8.0",
    "opencv-python": "4.11.0.86",
    "pyarrow": "27.0.0",
    "ray": "2.61.0",
}
ERROR = "ImportError: flash_attn_2_cuda.so: undefined symbol: _ZN3c104cuda9SetDeviceEi\n"


def empty_cache() -> None:
    shutil.rmtree(CACHE, ignore_errors=True)


def build_log(megabytes: int) -> Path:
    """Compiler output with the cause on one line in its middle."""
    path, rng = FOLDER / f"{megabytes}.log", random.Random(1)
    forms = [
        "[{0}/85] nvcc -I/env/site-packages/torch/include -c fwd_hdim{1}.cu -Werror=format -O3\n",
        "ptxas info    : Used {0} registers, {1} bytes smem, 0 bytes spill stores\n",
        "/src/cute/layout.hpp({1}): warning #{0}-D: variable was declared but never referenced\n",
    ]
    lines = [rng.choice(forms).format(rng.randrange(99), rng.randrange(999)) for _ in range(6100)]
    half = "".join(lines) * megabytes
    path.write_text(half + ERROR + half)
    return path


def jobs() -> dict[str, Command]:
    science = inputs.science_environment(FOLDER)
    flash: Command = ["check", inputs.flash_attn_wheel(FOLDER), "--python", flash_python()]
    old: Command = ["--python", inputs.torch_environment(FOLDER, "2.4.0")]
    new: Command = ["--python", inputs.torch_environment(FOLDER, "2.8.0")]
    table: dict[str, Command] = {
        "check flash-attn": flash,
        "check --full flash-attn": [*flash, "--full"],
        "check vllm": ["check", inputs.wheel(FOLDER, "vllm", "0.11.0"), *new, "--gpu", "H100"],
        "check torchvision": ["check", inputs.wheel(FOLDER, "torchvision", "0.19.0"), *old],
        "check vllm-flash-attn": ["check", inputs.wheel(FOLDER, "vllm-flash-attn", "2.6.2"), *old],
        "check xformers": ["check", inputs.wheel(FOLDER, "xformers", "0.0.27.post2"), *old],
        "check torch": ["check", inputs.wheel(FOLDER, "torch", "2.8.0"), *new, "--gpu", "H100"],
        "doctor": ["doctor", "--python", science],
        "resolve": ["resolve", "flash-attn", "--offline", "--index", URLS, *DESCRIBED],
        "explain": ["explain", "--offline", build_log(100)],
    }
    return {name: [WHLFIT, *command] for name, command in table.items()}


def flash_python() -> Path:
    """The wheel links with PyPI's torch 2.11, given a libstdc++ as new as conda-forge's."""
    (FOLDER / "lib").mkdir(exist_ok=True)
    shutil.copy(WHLFIT.parents[2] / ".deps/build/lib/libstdc++.so.6", FOLDER / "lib")
    os.environ["LD_LIBRARY_PATH"] = str(FOLDER / "lib")
    return inputs.torch_environment(FOLDER, "2.11.0")


def large() -> None:
    ours, wheel = jobs(), inputs.flash_attn_wheel(FOLDER)
    for name in ("check flash-attn", "check --full flash-attn"):
        compare(name, ours[name], "auditwheel show", ["auditwheel", "show", wheel], 5, empty_cache)
    audit: Command = ["auditwheel", "show", inputs.wheel(FOLDER, "vllm", "0.11.0")]
    compare("check vllm", ours["check vllm"], "auditwheel show", audit, 5, empty_cache)
    script = (
        'uv pip install -q --no-cache --no-deps -p "$0" --target "$1/site" "$2" && cd "$1/site" && '
    )
    script += '"$0" -c "import torch, flash_attn_2_cuda"'
    trial: Command = ["sh", "-c", script, flash_python(), CACHE, wheel]
    compare(
        "check flash-attn", ours["check flash-attn"], "install and import", trial, 3, empty_cache
    )
    empty_cache()


def small() -> None:
    ours, python = jobs(), inputs.torch_environment(FOLDER, "2.4.0")
    peers: dict[str, Command] = {
        **{
            f"check {name}": [python, "-c", "import torch"]
            for name in ("torchvision", "vllm-flash-attn", "xformers")
        },
        "check torch": [inputs.torch_environment(FOLDER, "2.8.0"), "-c", "import torch"],
        "doctor": [FOLDER / "envs/sci/bin/python", "-m", "torch.utils.collect_env"],
        "resolve": [python, "-I", "-S", "-c", "pass"],
        "explain": ["grep", "-c", "error", FOLDER / "100.log"],
    }
    for name, peer in peers.items():
        runs = 31 if name == "resolve" else 5
        compare(
            name, ours[name], " ".join(Path(word).name for word in peer), peer, runs, empty_cache
        )


def remote_jobs(server: WheelServer) -> dict[Path, Command]:
    python = inputs.torch_environment(FOLDER, "2.8.0")
    pythons = {inputs.wheel(FOLDER, name, version): python for name, version in REMOTE.items()}
    pythons[inputs.flash_attn_wheel(FOLDER)] = flash_python()
    return {
        wheel: [WHLFIT, "check", server.url_of(wheel), "--python", python, "--gpu", "H100"]
        for wheel, python in pythons.items()
    }


def remote() -> None:
    server = WheelServer(delay=0.05)
    for wheel, command in remote_jobs(server).items():
        times = [seconds(command, empty_cache) for _ in range(3)]
        sent, size = sum(server.sent) / len(times), wheel.stat().st_size
        print(
            f"{wheel.name.split('-')[0]} by URL: {statistics.median(times):.1f} s; "
            f"{len(server.sent) // len(times)} requests; "
            f"{sent / 1e6:.1f} of {size / 1e6:.0f} MB, {sent / size:.1%}",
            flush=True,
        )
        server.sent.clear()


def earlier() -> None:
    program = os.environ.get("WHLFIT_EARLIER")
    for name, command in jobs().items() if program else ():
        runs = 7 if name in ("check --full flash-attn", "check torch") else 101
        compare(name, command, "earlier", [str(program), *command[1:]], runs, empty_cache)


def sized(kind: str, times: int) -> Command:
    """A job with `times` the usual amount of one thing."""
    place = FOLDER / f"growth/{kind}-{times}"
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir(parents=True)
    if kind == "log lines":
        return [WHLFIT, "explain", "--offline", build_log(10 * times)]
    if kind == "listed wheels":
        text = "".join(
            URLS.read_text().replace("/download/", f"/download/{n}") for n in range(times)
        )
        (place / "urls").write_text(text)
        return [WHLFIT, "resolve", "flash-attn", "--offline", "--index", place / "urls", *DESCRIBED]

    if kind == "requirements":
        names = [f"p{n}" for n in range(100 * times)]
        (place / "urls").write_text("".join(f"http://a/{n}-1-py3-none-any.whl\n" for n in names))
        (place / "lines").write_text("\n".join(names))
        options: Command = ["--offline", "--index", place / "urls", *DESCRIBED]
        return [WHLFIT, "resolve", "-r", place / "lines", *options]

    source = "".join(
        f"extern int in{n} __attribute__((weak)); int* out{n} = &in{n};\n"
        for n in range(2000 * times if kind == "symbols" else 9)
    )
    requires, target = "", DESCRIBED
    if kind == "NumPy 1 wheels":
        source += "void PyCapsule_GetPointer(char*);\n"
        source += 'void PyInit_lib() { PyCapsule_GetPointer("_ARRAY_API not found"); }\n'
        requires = "Requires-Dist: numpy>=1.20\n"
        subprocess.run(["uv", "venv", "-q", "-p", inputs.PYTHON, place / "env"], check=True)
        target = ["--python", str(place / "env")]
    library = place / "lib.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True
    )
    if kind == "installed packages":
        subprocess.run(["uv", "venv", "-q", "-p", inputs.PYTHON, place / "env"], check=True)
        site = next(place.glob("env/lib/*/site-packages"))
        for n in range(200 * times):
            (site / f"p{n}-1.dist-info").mkdir()
            (site / f"p{n}-1.dist-info/METADATA").write_text(f"Name: p{n}\nVersion: 1\n")
            (site / f"p{n}-1.dist-info/RECORD").write_text(f"libp{n}.so,,\n")
            shutil.copy(library, site / f"libp{n}.so")
        return [WHLFIT, "doctor", "--offline", "--python", place / "env"]
    names = [f"p{n}" for n in range(50 * times if kind.endswith("wheels") else 1)]
    for name in names:
        path = place / f"{name}-1-py3-none-any.whl"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
            wheel.write(library, f"{name}/lib.so")
            for n in range(5000 * times if kind == "members" else 0):
                wheel.writestr(f"{name}/{n}.dat", "data" * 50)
            inputs.add_dist_info(wheel, name, requires)
    (place / "lines").write_text("\n".join(names))
    return [WHLFIT, "check", "-r", place / "lines", "--index", place, *target]


def growth() -> None:
    kinds = ["members", "symbols", "wheels", "NumPy 1 wheels", "requirements", "listed wheels"]
    for kind in [*kinds, "installed packages", "log lines"]:
        compare(
            f"ten times the {kind}", sized(kind, 10), "the usual", sized(kind, 1), 5, empty_cache
        )


def many_libraries() -> None:
    """doctor's processor time on at least 2,000 real libraries."""
    python = inputs.environment(FOLDER, "many", "torch==2.8.0", *inputs.SCIENCE, *inputs.MANY)
    command: Command = ["doctor", "--offline", "--python", python]
    report = inputs.whlfit(*command)
    times = []
    for _ in range(7):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([WHLFIT, *command], capture_output=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    count = sum(len(wheel["libraries"]) for wheel in report["wheels"])
    print(f"doctor on {count} libraries: {statistics.median(times):.2f} s, {report['verdict']}")


def memory() -> None:
    """Samples RssAnon, which leaves out mapped files."""
    server = WheelServer()
    by_url = remote_jobs(server)
    named = {f"{wheel.name.split('-')[0]} by URL": command for wheel, command in by_url.items()}
    tensorflow = inputs.wheel(FOLDER, "tensorflow-cpu", "2.20.0")
    named["check tensorflow"] = [WHLFIT, "check", tensorflow, *DESCRIBED]
    named["tensorflow by URL"] = [WHLFIT, "check", server.url_of(tensorflow), *DESCRIBED]
    urls = [command[2] for command in by_url.values()]
    named["all but tensorflow by URL"] = [WHLFIT, "check", *urls, *DESCRIBED, "--gpu", "H100"]
    for name, command in {**jobs(), **named}.items():
        empty_cache()
        peak, process = (
            0,
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
        )
        while process.poll() is None:
            fields = (
                Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2].split()
            )
            peak = max(peak, int(fields[0]) if fields else 0)
            time.sleep(0.0002)
        print(f"{name}: {peak / 1000:.0f} MB")


if __name__ == "__main__":
    os.environ["WHLFIT_CACHE_DIR"] = str(CACHE)
    os.environ["no_proxy"] = "127.0.0.1"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # It would slow the peers down.
    for section in (large, small, remote, earlier, growth, many_libraries, memory):
        if section.__name__ in sys.argv[3:] or not sys.argv[3:]:
            section()
