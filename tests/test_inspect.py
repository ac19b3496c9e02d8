import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.binaries import CXX, container, library, noise, patched, rpath, section, wheel
from support.program import described, text, whlfit
from support.torches import extension, extension_wheel


def large(needs=(), options=()):
    """An extension that is too large to be read whole unasked."""
    code = container("sm_80", "sm_90") + container("sm_100", payload=noise(4 << 20))
    return extension(needs=[section(code), *needs], options=options)


def test_inspect_agrees_with_readelf(tmp_path):
    (tmp_path / "_C.so").write_bytes(extension())
    readelf = [CXX.replace("g++", "readelf"), "--wide", "--dyn-syms", "--dynamic", "_C.so"]
    lines = [line.split() for line in subprocess.check_output(readelf, text=True).splitlines()]
    for given in ("_C.so", extension_wheel(tmp_path, tag="cp38-cp38-win_amd64")):
        (found,) = whlfit("inspect", given).part["libraries"]
        assert found["needed"] == [words[-1][1:-1] for words in lines if "(NEEDED)" in words]
        undefined = [words[7].split("@")[0] for words in lines if "UND" in words and len(words) > 7]
        assert found["undefined_symbols"] == undefined
        assert "GLIBCXX_3.4" in found["versions"]["libstdc++.so.6"]
        assert found["cxx11_abi"] is False
    assert "c10::cuda::SetDevice(signed char)" in text("inspect", "_C.so").stdout


def test_a_wheel_is_dated_by_its_symbols(tmp_path):
    assert whlfit("inspect", extension_wheel(tmp_path, "2.1.2+cu121")).part["torch_releases"] == [
        "2.1",
        "2.2",
    ]
    stable = library("int torch_library_impl(void); int f(void) { return torch_library_impl(); }")
    result = whlfit("inspect", wheel(tmp_path, {"demo/_C.so": stable})).part
    assert (result["stable_abi"], result["torch_releases"][0]) == (True, "2.10")


def test_elf_files_are_found_under_any_name_and_compression(tmp_path):
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        path = wheel(
            tmp_path, {"demo/tool": extension(), "demo/data.so": "text"}, compression=method
        )
        assert [lib["path"] for lib in whlfit("inspect", path).part["libraries"]] == ["demo/tool"]


@pytest.mark.parametrize("layout", ["bfd", "both-hashes", "gold", "lld", "patchelf"])
def test_the_short_read_agrees_with_the_full_one(tmp_path, env, layout):
    options = ["-Wl,--hash-style=both"] if layout == "both-hashes" else ["-Wl,--hash-style=gnu"]
    if layout in ("gold", "lld"):
        linker = shutil.which(f"ld.{layout}") or pytest.skip(f"ld.{layout} is not installed")
        options += [f"-B{Path(linker).parent}", f"-fuse-ld={layout}", "-fno-use-linker-plugin"]
        options += ["-nodefaultlibs", "-l:libc.so.6", "-lstdc++"]
    binary = large(options=options)
    if layout == "patchelf":
        binary = patched(binary, "--set-rpath", "$ORIGIN/" + "long" * 50)
    path = extension_wheel(tmp_path, binary=binary)
    (short,), (full,) = (
        whlfit("inspect", path, *more).part["libraries"] for more in ([], ["--full"])
    )
    assert short["inferred"] == (layout != "patchelf")
    assert sorted(short["needed"]) == sorted(full["needed"])
    assert (short["undefined_symbols"], short["versions"]) == (
        full["undefined_symbols"],
        full["versions"],
    )
    assert full["gpu_code"] == {"sass": ["sm_80", "sm_90", "sm_100"], "ptx": [], "complete": True}
    if layout != "patchelf":
        assert short["gpu_code"] == {"sass": ["sm_80", "sm_90"], "ptx": [], "complete": False}
        assert "--full reads everything" in text("check", path, *env.option).stdout
    assert whlfit("check", path, *env.option).exit == 0


def test_it_reads_on_where_the_verdict_would_rest_on_a_hint(tmp_path, env):
    gone = library("", "libgone.so")
    stale = patched(large([gone]), "--remove-needed", "libgone.so")
    report = whlfit("check", extension_wheel(tmp_path, binary=stale), *env.option)
    assert (report.exit, report.part["partly_read"]) == (0, False)

    (tmp_path / "libgone.so").write_bytes(gone)
    assert whlfit("check", extension_wheel(tmp_path, binary=large([gone])), *env.option).exit == 1
    assert (
        whlfit(
            "check", extension_wheel(tmp_path, binary=large([gone], rpath(tmp_path))), *env.option
        ).exit
        == 0
    )


def test_it_reads_on_where_the_sample_does_not_fit_the_gpu(tmp_path):
    path = extension_wheel(tmp_path, binary=large())
    assert whlfit("check", path, *described(), "--gpu", "H100").part["partly_read"]
    assert "gpu-arch" not in [
        f["code"] for f in whlfit("check", path, *described("2.4.0+cpu"), "--gpu", "B200").problems
    ]
    assert whlfit("check", path, *described(), "--gpu", "T4").codes == ["gpu-arch"]
