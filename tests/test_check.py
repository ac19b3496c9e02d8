import subprocess

import pytest
from support.binaries import (
    ARCH,
    CP,
    NUMPY1,
    PYTHON,
    SUFFIX,
    importable,
    library,
    module,
    package,
    rpath,
    wheel,
)
from support.program import described, text, whlfit
from support.torches import USUAL, Environment, extension, extension_wheel, torch_wheels


def needing(soname, version):
    """A module that needs a symbol of this version, linked against a stand-in that has it."""
    provider = library("int recent;", soname, versions=f"{version} {{ global: *; }};")
    return module("extern int recent; int use(void) { return recent; }", needs=[provider])


def test_a_fitting_wheel_fits_and_imports(tmp_path, env):
    path = extension_wheel(tmp_path)
    report = whlfit("check", path, *env.option)
    assert (report.exit, report["verdict"], report["not_checked"]) == (0, "fits", ["gpu"])
    assert [(lib["required"], lib["loads"]) for lib in report.part["libraries"]] == [(True, True)]
    env.unpack(path)
    assert env.import_error() == ""


@pytest.mark.parametrize(
    ("built_for", "installed", "code", "words"),
    [
        ("2.1.2+cu121", USUAL, "torch-mismatch", "built for torch 2.1 to 2.2; you have 2.4.0"),
        ("2.1.2+cu121", USUAL, "torch-mismatch", "torch has c10::cuda::SetDevice(signed char)"),
        ("2.6.0+cu126", USUAL, "torch-abi", "new C++ ABI"),
        (USUAL, "2.6.0+cu126", "torch-abi", "old C++ ABI"),
        ("2.4.0+cu118", USUAL, "cuda-runtime", "built for CUDA 11"),
        (USUAL, "2.4.0+cpu", "torch-not-cuda", "CPU only"),
    ],
)
def test_a_wrong_torch_is_named_as_the_loader_names_it(tmp_path, built_for, installed, code, words):
    env = Environment(tmp_path / "env", installed)
    path = extension_wheel(tmp_path, built_for)
    (tmp_path / "profile.json").write_text(text("env", "--json", *env.option).stdout)
    targets = [env.option, ["--profile", "profile.json"], described(installed)]
    reports = [whlfit("check", path, *target) for target in targets]
    env.unpack(path)
    error = env.import_error()
    for report in reports:
        assert (report.exit, report.codes) == (1, [code])
        missing = report.part["libraries"][0]
        assert any(
            name in error for name in missing["missing_symbols"] + missing["missing_libraries"]
        )
        # Where torch is the CPU build, torch is the cheapest thing to change.
        assert ("torch===" if code == "torch-not-cuda" else "whlfit ") in report.commands[0]
    assert reports[0].says(words)
    assert reports[2].says(words)


def test_glibc_is_compared_with_the_real_or_the_described_one(tmp_path, env):
    recent = wheel(tmp_path, {"demo/_C.so": needing("libc.so.6", "GLIBC_2.32")})
    assert whlfit("check", recent, *env.option, "--glibc", "2.31").codes == ["glibc-too-old"]
    assert whlfit("check", recent, *described(glibc="2.32")).exit == 0

    future = wheel(tmp_path, {"demo/_C.so": needing("libc.so.6", "GLIBC_2.98")}, version="2")
    assert whlfit("check", future, *env.option).part["libraries"][0]["missing_versions"] == [
        "GLIBC_2.98"
    ]
    env.unpack(future)
    assert "GLIBC_2.98' not found" in env.import_error("demo._C")


@pytest.mark.parametrize(
    ("binary", "glibc", "code"),
    [
        (lambda: needing("libstdc++.so.6", "GLIBCXX_3.4.99"), "2.35", "libstdcxx-too-old"),
        (extension, "2.17", "libstdcxx-too-old"),
        (lambda: needing("libc.so.6", "GLIBC_ABI_DT_RELR"), "2.35", "glibc-too-old"),
        (lambda: module(flags=["-Wl,-z,execstack"]), "2.41", "exec-stack"),
        (lambda: module(flags=["-Wl,-z,execstack"]), "2.40", None),
        (
            lambda: module("int PyGone(void); int f(void) { return PyGone(); }"),
            "2.35",
            "python-abi",
        ),
        (
            lambda: module("int gone(void); int f(void) { return gone(); }"),
            "2.35",
            "symbol-missing",
        ),
        (lambda: module(needs=[library("", "libgone.so.1")]), "2.35", "library-missing"),
    ],
)
def test_each_cause_has_its_code(tmp_path, env, binary, glibc, code):
    report = whlfit(
        "check", wheel(tmp_path, {"demo/_C.so": binary()}), *env.option, "--glibc", glibc
    )
    assert report.codes == ([code] if code else [])


def test_a_described_glibc_is_not_held_against_this_machines_libraries(tmp_path):
    path = wheel(tmp_path, {"demo/_C.so": module(needs=[library("", "libstdc++.so.6")])})
    assert whlfit("check", path, *described("2.99.0", "2.17")).codes == []


def test_a_described_torch_brings_what_its_cuda_libraries_need(tmp_path):
    path = wheel(tmp_path, {"demo/_C.so": module(needs=[library("", "libnvJitLink.so.12")])})
    assert whlfit("check", path, *described("2.4.0+cu121")).codes == []
    assert whlfit("check", path, *described("2.4.0+cu118")).codes == ["cuda-runtime"]


def test_a_described_torch_makes_openmp_global(tmp_path):
    binary = module("int omp_get_thread_num(void); int f(void) { return omp_get_thread_num(); }")
    for source, codes in (("import torch", []), ("", ["symbol-missing"])):
        path = wheel(tmp_path, {"demo/_C.so": binary, "demo/__init__.py": source})
        assert whlfit("check", path, *described()).codes == codes


@pytest.mark.parametrize(("torch", "codes"), [("2.4.0", ["library-missing"]), ("2.8.0", [])])
def test_a_described_torch_preloads_what_the_real_one_does(tmp_path, torch, codes):
    files = {"demo/_C.so": module(needs=[library("", "libnvrtc.so.12")])}
    path = wheel(tmp_path, files, metadata="Requires-Dist: torch")
    assert whlfit("check", path, *described(torch)).codes == codes


def test_all_causes_are_reported_root_cause_first(tmp_path, env):
    files = {
        "demo/a/_C.so": extension("2.1.2+cu121"),
        "demo/_C.so": needing("libc.so.6", "GLIBC_2.98"),
    }
    path = wheel(tmp_path, files, metadata="Requires-Python: <3\nRequires-Dist: torch==2.1.2")
    codes = whlfit("check", path, *env.option).codes
    assert codes == ["wheel-tag", "glibc-too-old", "torch-mismatch", "torch-replaced"]


@pytest.mark.parametrize(
    ("tag", "codes"),
    [
        (f"cp38-abi3-manylinux2014_{ARCH}", []),
        ("py3-none-any", []),
        (f"cp38-cp38-linux_{ARCH}", ["wheel-tag"]),
        (f"{CP}-{CP}-win_amd64", ["wheel-tag"]),
        (f"{CP}-{CP}-linux_s390x", ["wheel-tag"]),
        (f"{CP}-{CP}-musllinux_1_2_{ARCH}", ["wheel-tag"]),
        (f"{CP}-{CP}-manylinux_2_98_{ARCH}", ["glibc-too-old"]),
    ],
)
def test_tags_are_judged_as_pip_judges_them(tmp_path, env, tag, codes):
    path = wheel(tmp_path, tag=tag)
    assert whlfit("check", path, *env.option).codes == codes
    assert env.run("-m", "pip", "install", "--dry-run", "--no-index", path).returncode == len(codes)


def test_linking_with_another_release_is_risky(tmp_path):
    env = Environment(tmp_path / "env", "2.5.1+cu124")
    path = extension_wheel(tmp_path, label="cu12torch2.4cxx11abiFALSE")
    report = whlfit("check", path, *env.option)
    assert (report.exit, report["verdict"], report.codes) == (0, "risky", ["torch-untested"])
    assert whlfit("check", path, *env.option, "--strict").exit == 1


@pytest.mark.parametrize("label", ["cu12torch2.4cxx11abiTRUE", "cu11torch2.4", "cu12torch2.1"])
def test_a_name_that_lies_is_called_out(tmp_path, env, label):
    assert whlfit("check", extension_wheel(tmp_path, label=label), *env.option).codes == [
        "wheel-mislabelled"
    ]


def test_what_cannot_be_known_is_unknown(tmp_path):
    path = extension_wheel(tmp_path)
    for target in (Environment(tmp_path / "env", None).option, described("2.99.0+cu130")):
        report = whlfit("check", path, *target)
        assert (report.exit, report["verdict"]) == (3, "unknown")
        assert report.part["libraries"][0]["loads"] is None


def test_exit_codes_rank_2_1_3_0_and_every_input_is_reported(tmp_path):
    good, unknown = wheel(tmp_path, name="good"), extension_wheel(tmp_path)
    bad = wheel(tmp_path, name="bad", tag="cp38-cp38-win_amd64")
    inputs = [good, unknown, bad, tmp_path / "absent.whl"]
    reports = [
        whlfit("check", *inputs[:count], *described("2.99.0+cu130")) for count in (1, 2, 3, 4)
    ]
    assert [report.exit for report in reports] == [0, 3, 1, 2]
    assert [w["verdict"] for w in reports[3]["wheels"]] == ["fits", "unknown", "incompatible", None]


def test_wheels_given_together_are_installed_together(tmp_path, env):
    shared = library("int shared;", "libshared.so")
    provider = wheel(tmp_path, {"base-1.0.data/platlib/base/libshared.so": shared}, "base")
    files = {"demo/_C.so": module(needs=[shared], flags=rpath("$ORIGIN/../base"))}
    assert whlfit("check", wheel(tmp_path, files), *env.option).codes == ["library-missing"]
    assert whlfit("check", wheel(tmp_path, files), provider, *env.option).exit == 0
    assert (
        whlfit("check", wheel(tmp_path, files, metadata="Requires-Dist: base"), *env.option).exit
        == 3
    )
    assert (
        whlfit("check", wheel(tmp_path, files, metadata="Requires-Dist: other"), *env.option).exit
        == 1
    )


def test_a_torch_among_the_wheels_is_the_one_compared_with(tmp_path, env):
    together = [extension_wheel(tmp_path, "2.1.2+cu121"), *torch_wheels(tmp_path, "2.1.2+cu121")]
    assert whlfit("check", *together, *env.option).codes == []


def test_the_version_being_replaced_does_not_help_the_new_one(tmp_path, env):
    helper = library("", "libhelper.so")
    user = module(needs=[helper], flags=rpath("$ORIGIN"))
    env.unpack(wheel(tmp_path, {"demo/_C.so": user, "demo/libhelper.so": helper}))
    assert (
        whlfit("check", wheel(tmp_path, {"demo/_C.so": user}, version="2"), *env.option).exit == 1
    )


def test_the_driver_is_not_missed_without_a_gpu(tmp_path, env):
    path = wheel(tmp_path, {"demo/_C.so": module(needs=[library("", "libcuda.so.1")])})
    assert whlfit("check", path, *env.option).exit == 0


def test_a_sibling_counts_only_if_the_package_loads_it(tmp_path, env):
    helper = library("", "libhelper.so")
    files = {"demo/_C.so": module(needs=[helper]), "demo/libhelper.so": helper}
    assert whlfit("check", wheel(tmp_path, files), *env.option).codes == ["library-missing"]
    files["demo/__init__.py"] = "import ctypes\nctypes.CDLL(__path__[0] + '/libhelper.so')"
    assert whlfit("check", wheel(tmp_path, files), *env.option).exit == 0


@pytest.mark.parametrize(
    ("good", "broken", "source", "required"),
    [
        ("libops_cuda121.so", "libops_cuda118.so", "", False),
        ("libops_cuda118.so", "libops_cuda121.so", "import torch", True),
        ("libio_ffmpeg5.so", "libio_ffmpeg6.so", "", False),
        ("libtorchcodec5.so", "libtorchcodec6.so", "", False),
        ("MPI.openmpi.abi3.so", "MPI.mpich.abi3.so", "import MPI", False),
        ("libcore.so", "libplugin.so", "", False),
        ("libcore.so", "libplugin.so", "ctypes.CDLL('libplugin.so')", True),
    ],
)
def test_variants_and_plug_ins_are_optional(tmp_path, env, good, broken, source, required):
    failing = library("", needs=[library("", "libgone.so.1")])
    files = {f"demo/{good}": library(""), f"demo/{broken}": failing, "demo/__init__.py": source}
    report = whlfit("check", wheel(tmp_path, files), *env.option)
    (result,) = [lib for lib in report.part["libraries"] if lib["path"].endswith(broken)]
    assert (result["loads"], result["required"], report.exit) == (False, required, int(required))
    assert whlfit("check", wheel(tmp_path, {f"demo/{broken}": failing}), *env.option).exit == 1


@pytest.mark.parametrize(
    ("name", "value", "exit_code"),
    [("bitsandbytes", "121", 0), ("bitsandbytes", "118", 1), ("demo", "118", 0)],
)
def test_a_variable_may_name_the_library(tmp_path, env, monkeypatch, name, value, exit_code):
    files = {
        f"{name}/libops_cuda121.so": library(""),
        f"{name}/libops_cuda118.so": library("", needs=[library("", "libgone.so.1")]),
        f"{name}/__init__.py": "import torch",
    }
    monkeypatch.setenv("BNB_CUDA_VERSION", value)
    report = whlfit("check", wheel(tmp_path, files, name), *env.option)
    assert report.exit == exit_code
    assert report.commands == ["unset BNB_CUDA_VERSION"] * exit_code
    assert report.says("needs libgone.so.1") or exit_code == 0


def test_a_sibling_may_be_named_by_a_format_string(tmp_path, env):
    helper = library("", "libio5.so")
    files = {
        "demo/_C.so": module(needs=[helper]),
        "demo/libio5.so": helper,
        "demo/a.py": 'load(f"libio{n}.so")',
    }
    assert whlfit("check", wheel(tmp_path, files), *env.option).exit == 0


def test_a_top_level_module_is_told_to_come_after_torch(tmp_path, env):
    path = wheel(tmp_path, {f"_C{SUFFIX}": extension()})
    assert whlfit("check", path, *env.option).says("import torch before _C")
    env.unpack(path)
    assert "cannot open shared object" in env.import_error("_C")
    assert env.import_error("torch, _C") == ""


@pytest.mark.parametrize("spoil", [lambda n: n.replace("+", "%2B"), lambda n: n[:-4] + " (1).whl"])
def test_a_name_that_a_browser_changed_gives_the_same_verdict(tmp_path, env, spoil):
    path = extension_wheel(tmp_path, label="cu12torch2.4")
    report = whlfit("check", path.rename(path.with_name(spoil(path.name))), *env.option)
    (finding,) = report.part["findings"]
    assert (report["verdict"], finding["code"]) == ("fits", "wheel-name")
    subprocess.run(finding["fixes"][0]["command"], shell=True, check=True)
    assert path.exists()


def test_names_that_no_installer_accepts(tmp_path, env):
    path = wheel(tmp_path)
    report = whlfit("check", path.rename("flash.whl"), *env.option)
    assert (report.exit, report.codes) == (1, ["wheel-name"])
    subprocess.run(report.commands[0], shell=True, check=True)
    assert whlfit("check", path.rename(path.name.replace("1.0", "2.0")), *env.option).codes == [
        "wheel-metadata"
    ]


def test_another_processor(tmp_path):
    other, machine = ("aarch64", 183) if ARCH == "x86_64" else ("x86_64", 62)
    binary = bytearray(extension("2.4.0+cpu"))
    binary[18] = machine
    path = wheel(tmp_path, {"demo/_C.so": bytes(binary)}, tag=f"{CP}-{CP}-linux_{other}")
    assert whlfit("check", path, *described("2.4.0+cpu"), "--arch", other).codes == []
    assert whlfit("check", path, *described("2.6.0+cpu"), "--arch", "aarch64").exit == 1
    renamed = path.rename(path.name.replace(other, ARCH))
    assert whlfit("check", renamed, *described("2.4.0+cpu")).codes == ["wheel-tag"]


def test_a_requirements_file_is_judged_line_by_line(tmp_path, env, server):
    server.index("demo", extension_wheel(tmp_path, "2.1.2+cu121"))
    server.index("pinner", wheel(tmp_path, name="pinner", metadata="Requires-Dist: torch==2.5.1"))
    index = server.index("plain", wheel(tmp_path, name="plain"))
    lines = f"-i {index}\nplain\ndemo\npinner\nflash-attn\nabsent; python_version != '{PYTHON}'\n"
    (tmp_path / "requirements.txt").write_text(lines)
    report = whlfit("check", "-r", "requirements.txt", *env.option)
    found = [[finding["code"] for finding in line["findings"]] for line in report["wheels"]]
    assert found == [[], ["torch-mismatch"], ["torch-replaced"], ["no-wheel"]]

    (tmp_path / "requirements.txt").write_text(f"-i {index}\ntorch==2.2.2\ndemo\n")
    assert whlfit("check", "-r", "requirements.txt", *env.option).codes == ["torch-replaced"]


@pytest.mark.parametrize(("limit", "codes"), [("<=2.0.2", ["numpy-abi"]), ("<2", [])])
def test_a_limit_within_numpy_2_does_not_rule_it_out(tmp_path, bare, limit, codes):
    path = package(tmp_path, importable(NUMPY1), metadata=f"Requires-Dist: numpy{limit}")
    assert whlfit("check", path, *bare.option).codes == codes


def test_a_described_target_is_told_of_numpy_1(tmp_path):
    path = package(tmp_path, importable(NUMPY1), metadata="Requires-Dist: numpy")
    report = whlfit("check", path, *described())
    assert (report["verdict"], report.says("with numpy<2")) == ("fits", True)


def test_a_described_python_is_a_late_one_in_markers_too(tmp_path):
    needs = f"Requires-Dist: torch==2.1.2; python_full_version >= '{PYTHON}.2'"
    assert whlfit("check", wheel(tmp_path, metadata=needs), *described()).codes == [
        "torch-replaced"
    ]


def test_numpy_is_not_blamed_for_a_torch_beside_it(tmp_path, bare):
    wheels = [*torch_wheels(tmp_path, USUAL), wheel(tmp_path, name="numpy", version="2.3.3")]
    report = whlfit("check", *wheels, *bare.option, "--gpu=H100", "--driver=470.10")
    assert ("driver-too-old" in report.codes, report["wheels"][-1]["verdict"]) == (True, "fits")


def test_no_fix_asks_for_a_triton_that_torch_forbids(tmp_path, env):
    env.unpack(wheel(tmp_path, name="triton", version="3.6.0"))
    path = wheel(tmp_path, name="bitsandbytes", version="0.43.3")
    assert any("triton<3.2" in line for line in whlfit("check", path, *env.option).commands)
    metadata = env.site / "torch-2.4.0.dist-info/METADATA"
    metadata.write_text(metadata.read_text().rstrip() + "\nRequires-Dist: triton==3.6.0\n")
    report = whlfit("check", path, *env.option)
    assert (report.exit, any("triton<" in line for line in report.commands)) == (1, False)


def test_a_package_that_has_ended_is_not_sought_for_a_later_torch(tmp_path, env):
    path = extension_wheel(tmp_path, "2.1.2+cu121", "torchtext", version="0.16.2")
    report = whlfit("check", path, *env.option)
    assert report.commands == [f"whlfit upgrade --to 2.3.1 --python {env.python}"]


def test_a_profile_keeps_the_pin_on_a_packages_other_half(tmp_path, bare):
    needs = "Requires-Dist: helper\nRequires-Dist: demo-binary==1.0; extra == 'binary'"
    bare.unpack(wheel(tmp_path, metadata=needs))
    (tmp_path / "node.json").write_text(text("env", "--json", *bare.option).stdout)
    path = package(tmp_path, importable(), name="demo_binary", version="2.0")
    for target in (bare.option, ["--profile=node.json"]):
        assert whlfit("check", path, *target).codes == ["version-conflict"]
