#!/usr/bin/env python3
"""On a machine with a GPU, nvcc and torch: holds verdicts on GPU code against real launches, and
times `probe` and `env` beside their peers.

Usage: bench/gpu_checks.py WHLFIT
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inputs import add_dist_info
from timing import compare

ROOT = Path(__file__).resolve().parent.parent
TARGETS = """sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a sm_100 sm_100f sm_120 sm_80,sm_90 sm_80,compute_80
    compute_75 compute_86 compute_90 compute_90a sm_100,compute_100""".split()  # noqa: SIM905
BARE = """
#include <dlfcn.h>
int main() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* context;
  return ((int (*)(unsigned))dlsym(driver, "cuInit"))(0) ||
         ((int (*)(void**, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0);
}
"""


def build(folder: Path, targets: str) -> tuple[Path, Path]:
    place = folder / targets
    place.mkdir()
    library, wheel = place / "libkernel.so", place / "kernel-1-py3-none-any.whl"
    codes = [
        f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in targets.split(",")
    ]
    source = ROOT / "fixtures/kernel.cu"
    subprocess.run(
        ["nvcc", "-shared", "-Xcompiler=-fPIC", *codes, source, "-o", library], check=True
    )
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(library, "kernel/libkernel.so")
        add_dist_info(archive, "kernel")
    return library, wheel


def agrees(whlfit: str, targets: str, library: Path, wheel: Path) -> bool:
    launch = f"import ctypes; print(ctypes.CDLL('{library}').launch())"
    real = int(subprocess.check_output([sys.executable, "-c", launch]))
    plain, probed = (
        json.loads(
            subprocess.run([whlfit, "check", wheel, "--json", *more], capture_output=True).stdout
        )
        for more in ([], ["--probe"])
    )
    loaded = "the driver loaded" in json.dumps(probed)
    print(f"{targets:20} launch: {real:<4} verdict: {plain['verdict']:13} --probe loaded: {loaded}")
    return (real == 0) == (plain["verdict"] in ("fits", "risky")) == loaded


def main() -> int:
    whlfit = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        built = list(pool.map(lambda targets: build(Path(scratch), targets), TARGETS))
        results = [agrees(whlfit, targets, *files) for targets, files in zip(TARGETS, built)]
        print(f"{sum(results)} of {len(results)} agree")
        bare = f"{scratch}/bare"
        subprocess.run(["cc", "-xc", "-", "-ldl", "-o", bare], input=BARE, text=True, check=True)
        probe = [whlfit, "probe", "--no-python"]
        compare("probe --no-python", probe, "a bare context", [bare], 9)
        uncached = ["env", "CUDA_CACHE_DISABLE=1", *probe]
        compare("the same, compiling its PTX", uncached, "a bare context", [bare], 9)
        compare("env", [whlfit, "env"], "import torch", [sys.executable, "-c", "import torch"], 5)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
