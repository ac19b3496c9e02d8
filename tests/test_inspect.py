import subprocess
import zipfile

from support.binaries import CXX, library, wheel
from support.program import text, whlfit
from support.torches import extension, extension_wheel


def test_inspect_agrees_with_readelf(tmp_path):
    (tmp_path / "_C.so").write_bytes(extension())
    readelf = [CXX.replace("g++", "readelf"), "--wide", "--dyn-syms", "--dynamic", "_C.so"]
    lines = [line.split() for line in subprocess.check_output(readelf, text=True).splitlines()]
    for given in ("_C.so", extension_wheel(tmp_path, tag="cp38-cp38-musllinux_1_2_s390x")):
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
