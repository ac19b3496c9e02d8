"""Windows wheels against described targets and against a Windows Python's folder."""

import re
import resource
import shutil

import pytest
from support.binaries import ROOT, container, noise, wheel
from support.dlls import (
    PYD,
    WINDOWS_TAG,
    dll,
    pyd,
    python_files,
    torch_wheel,
    unpack,
    windows_wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, UNKNOWN, text, whlfit
from support.server import sha256
from support.state import write_files
from support.wine import Lacks, Wine

REAL_PYTHON = ROOT / ".deps/windows-python/python.exe"
WINDOWS = ["--platform=windows", "--python-version=3.11"]
CONTIGUOUS = "?is_contiguous_custom@TensorImpl@c10@@MEBA_NW4MemoryFormat@2@@Z"
NUMEL = "?numel_custom@TensorImpl@c10@@MEBA_JXZ"


class Disk:
    """Drive C as WSL mounts it, with an installed Python and a virtual environment."""

    def __init__(self, tmp_path):
        self.root = tmp_path / "mnt/c"
        self.base = write_files(self.root / "Python311", python_files())
        self.system = self.root / "Windows/System32"
        self.system.mkdir(parents=True)
        self.venv = self.add_venv("work/my env")
        self.site = self.venv / "Lib/site-packages"

    def add_venv(self, name, settings="home = C:\\Python311\r\nversion = 3.11.9\r\n"):
        files = {"pyvenv.cfg": settings, "Scripts/python.exe": dll(is_program=True)}
        return write_files(self.root / name, {**files, "Lib/site-packages/README.txt": ""})


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path)


def lacks_in(report):
    module = next(one for one in report.part["libraries"] if one["path"].endswith(PYD))
    return Lacks(sorted(module["missing_libraries"]), module["missing_symbols"])


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    if not (shutil.which("wine") and REAL_PYTHON.exists()):
        pytest.skip("Wine is absent")
    folder = tmp_path_factory.mktemp("wine")
    running = Wine(folder / "prefix")
    yield running
    running.close()
    shutil.rmtree(folder)


def test_whlfit_misses_what_a_real_python_misses_under_wine(wine, tmp_path):
    helper = dll(["help", "#7"])
    cases = {
        "sound": ({"c10.dll": [NUMEL], "KERNEL32.dll": ["GetLastError"]}, {}),
        "function": ({"c10.dll": [NUMEL, CONTIGUOUS]}, {}),
        "in_another_dll": ({"torch_python.dll": [NUMEL]}, {}),
        "absent": ({"nowhere.dll": ["help"]}, {}),
        "beside": ({"HELPER.dll": ["help", "#7"]}, {"helper.DLL": helper}),
        "ordinal": ({"helper.dll": ["#9"]}, {"helper.dll": helper}),
        "below": ({"helper.dll": ["help"]}, {"bin/helper.dll": helper}),
        "second_hand": ({"a.dll": ["a"]}, {"a.dll": dll(["a"], {"nowhere.dll": ["help"]})}),
        "torchs_wins": ({"c10.dll": ["own"]}, {"c10.dll": dll(["own"])}),
        "pythons": ({"python311.dll": ["PyLong_FromLong", "PyDict_GetItemRef"]}, {}),
        "other_python": ({"python312.dll": ["PyLong_FromLong"]}, {}),
    }
    venv = tmp_path / "venv"
    wine.run(REAL_PYTHON, "-m", "venv", "--without-pip", f"Z:{venv}").check_returncode()
    site = venv / "Lib/site-packages"
    unpack(site, torch_wheel(tmp_path, "2.8.0+cpu", [NUMEL]))
    real, judged = {}, {}
    for name, (imports, files) in cases.items():
        members = {f"{name}/{path}": content for path, content in files.items()}
        members[f"{name}/__init__.py"] = "import torch\nfrom . import _C\n"
        path = windows_wheel(tmp_path, pyd(imports), members, name)
        before = lacks_in(whlfit("check", path, "--python", venv))
        unpack(site, path)
        real[name] = wine.lacks(REAL_PYTHON, site / name / f"_C{PYD}", site / "torch/lib")
        # Wine also calls a DLL missing that is there, and lacks one itself.
        real[name].dlls = [one for one in real[name].dlls if one not in files]
        judged[name] = lacks_in(whlfit("doctor", name, "--python", venv))
        assert before == judged[name], name
    assert judged == real
    assert [name for name in real if real[name] == Lacks([], [])] == ["sound", "beside"]


def test_a_missing_function_is_named_in_words_for_a_described_torch(tmp_path):
    path = windows_wheel(tmp_path, pyd({"c10.dll": [NUMEL, CONTIGUOUS]}))
    assert whlfit("check", path, *WINDOWS, "--torch=2.4.1").outcome == FITS
    report = whlfit("check", path, *WINDOWS, "--torch=2.11.0")
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["torch-mismatch"])
    assert report.says("c10::TensorImpl::is_contiguous_custom(enum c10::MemoryFormat)")
    assert report["target"]["platform"] == "windows"


def test_a_wheel_for_the_other_system_is_refused(tmp_path):
    for path, target in [
        (windows_wheel(tmp_path, pyd()), ["--python-version=3.11"]),
        (wheel(tmp_path, tag="cp311-cp311-manylinux2014_x86_64"), WINDOWS),
    ]:
        assert whlfit("check", path, *target).codes == ["wheel-tag"]


@pytest.mark.parametrize(("label", "outcome"), [("cu124torch2.6.0", FITS), ("", UNKNOWN)])
def test_imports_from_a_described_torchs_cuda_dlls_are_left_to_the_name(tmp_path, label, outcome):
    module = pyd({"c10.dll": [NUMEL], "c10_cuda.dll": ["?device_count@cuda@c10@@YACXZ"]})
    path = windows_wheel(tmp_path, module, label=label)
    report = whlfit("check", path, *WINDOWS, "--torch=2.6.0+cu124")
    assert report.outcome == outcome
    assert report.says("could not be compared")
    assert whlfit("check", path, *WINDOWS, "--torch=2.6.0+cpu").outcome == INCOMPATIBLE


def test_they_are_compared_where_a_real_torch_has_those_dlls(disk, tmp_path):
    more = {"torch/lib/c10_cuda.dll": dll(["?device_count@cuda@c10@@YACXZ"])}
    unpack(disk.site, torch_wheel(tmp_path, "2.6.0+cu124", more=more, cuda="12.4"))
    module = pyd({"c10_cuda.dll": ["?SetDevice@cuda@c10@@YA?AW4cudaError@@C_N@Z"]})
    report = whlfit("check", windows_wheel(tmp_path, module), "--python", disk.venv)
    assert report.outcome == INCOMPATIBLE
    assert report.says("c10::cuda::SetDevice(signed char, bool)")


def test_gpu_code_in_a_dll_is_read_as_on_linux(tmp_path):
    module = pyd(sections={".nv_fatb": container("sm_80", "sm_86")})
    path = windows_wheel(tmp_path, module)
    assert whlfit("check", path, *WINDOWS, "--gpu=8.9").outcome == FITS
    assert whlfit("check", path, *WINDOWS, "--gpu=RTX 5090").codes == ["gpu-arch"]


def test_a_large_dll_is_judged_from_a_short_read(tmp_path, server):
    code = container("sm_80", payload=noise(400_000)) * 30
    path = windows_wheel(tmp_path, pyd({"nowhere.dll": ["f"]}, sections={".nv_fatb": code}))
    report = whlfit("check", server.add(path), *WINDOWS)
    assert lacks_in(report) == Lacks(["nowhere.dll"], [])
    assert server.sent < path.stat().st_size / 5


@pytest.mark.parametrize("damage", [lambda b: b[:700], lambda b: b"MZ" + bytes(5000)])
def test_a_damaged_module_makes_the_wheel_corrupt(tmp_path, damage):
    path = windows_wheel(tmp_path, damage(pyd({"c10.dll": [NUMEL]})))
    report = whlfit("check", path, *WINDOWS, "--torch=2.4.1")
    assert (report.exit, report.codes) == (2, ["wheel-corrupt"])


def test_torch_2_4_0_lacks_libomp_unless_windows_has_it(disk, tmp_path):
    described = whlfit(
        "check", windows_wheel(tmp_path, pyd({"c10.dll": [NUMEL]})), *WINDOWS, "--torch=2.4.0"
    )
    assert described.says("libomp140.x86_64.dll")
    more = {"torch/lib/fbgemm.dll": dll(["f"], {"libomp140.x86_64.dll": ["omp_get_num_procs"]})}
    unpack(disk.site, torch_wheel(tmp_path, "2.4.0+cpu", more=more))
    report = whlfit("doctor", "--python", disk.venv)
    assert (report.exit, report.says("libomp140.x86_64.dll")) == (1, True)
    assert report.commands[0].startswith('& "C:\\work\\my env\\Scripts\\python.exe" -m pip ')
    assert "torch==2.4.1" in report.commands[0]
    write_files(disk.system, {"libomp140.x86_64.dll": dll(["omp_get_num_procs"])})
    assert whlfit("doctor", "--python", disk.venv).outcome == FITS


@pytest.mark.parametrize(
    ("runtime", "linker", "sets_up_mutexes", "outcome"),
    [
        ((14, 34, 0), (14, 42), False, INCOMPATIBLE),
        ((14, 34, 0), (14, 42), True, FITS),
        ((14, 34, 0), (14, 38), False, FITS),
        ((14, 44, 0), (14, 42), False, FITS),
    ],
)
def test_an_old_cpp_runtime_breaks_a_torch_with_the_new_mutexes(
    disk, tmp_path, runtime, linker, sets_up_mutexes, outcome
):
    names = ["_Mtx_lock", "_Mtx_init_in_situ"]
    write_files(disk.system, {"msvcp140.dll": dll(names, version=runtime)})
    imports = {"MSVCP140.dll": names[: 1 + sets_up_mutexes]}
    unpack(disk.site, torch_wheel(tmp_path, "2.9.0+cpu", imports=imports, linker=linker))
    report = whlfit("doctor", "--python", disk.venv)
    assert report.outcome == outcome
    assert any("VCRedist" in command for command in report.commands) == (outcome != FITS)


def test_a_package_with_its_own_old_cpp_runtime_is_warned_of(disk, tmp_path):
    write_files(disk.system, {"msvcp140.dll": dll(["_Mtx_lock"], version=(14, 44, 0))})
    imports = {"MSVCP140.dll": ["_Mtx_lock"]}
    unpack(disk.site, torch_wheel(tmp_path, "2.9.0+cpu", imports=imports, linker=(14, 42)))
    old = {"demo/msvcp140.dll": dll(["_Mtx_lock"], version=(14, 26, 0))}
    report = whlfit("check", windows_wheel(tmp_path, pyd(imports), old), "--python", disk.venv)
    assert (report.outcome, report.says("Import torch before it")) == (RISKY, True)


def test_a_folder_that_the_package_adds_is_searched(disk, tmp_path):
    source = "import os\nos.add_dll_directory(os.path.join(os.path.dirname(__file__), '..', 'demo.libs'))\n"
    files = {"demo.libs/helper.dll": dll(["help"]), "demo/__init__.py": source + "from . import _C"}
    path = windows_wheel(tmp_path, pyd({"helper.dll": ["help"]}), files)
    assert whlfit("check", path, "--python", disk.venv).outcome == FITS


@pytest.mark.parametrize("kind", ["installed", "venv", "conda", "embedded", "store"])
def test_each_kind_of_python_is_read_from_its_folder(disk, tmp_path, kind):
    folder = {"installed": disk.base, "venv": disk.venv}.get(kind)
    if kind == "store":
        home = "C:\\Users\\a\\AppData\\Local\\Microsoft\\WindowsApps\\Python.3.11"
        folder = disk.add_venv("store", f"home = {home}\nversion = 3.11.9\n")
    elif kind == "conda":
        folder = write_files(disk.root / "envs/a", {**python_files(), "conda-meta/history": ""})
    elif kind == "embedded":
        paths = {"python311._pth": "python311.zip\r\n.\r\n# A remark\r\nimport site\r\n"}
        folder = write_files(disk.root / "ComfyUI/python_embeded", {**python_files(), **paths})
    site = folder / "Lib/site-packages"
    unpack(site, torch_wheel(tmp_path, "2.8.0+cpu", [NUMEL]))
    unpack(site, windows_wheel(tmp_path, pyd({"c10.dll": [CONTIGUOUS]})))
    for name in (folder, next(folder.rglob("python.exe"))):
        report = whlfit("doctor", "--python", name, "--offline")
        assert (report.exit, report.codes) == (1, ["torch-mismatch"])
        assert report["target"]["python"]["version"] == "3.11.9"


def test_only_conda_searches_its_library_folder(disk, tmp_path):
    write_files(disk.base, {"Library/bin/helper.dll": dll(["help"])})
    path = windows_wheel(tmp_path, pyd({"helper.dll": ["help"]}))
    assert whlfit("check", path, "--python", disk.base).codes == ["library-missing"]
    write_files(disk.base, {"conda-meta/history": ""})
    assert whlfit("check", path, "--python", disk.base).outcome == FITS


def test_a_venv_whose_python_is_gone_says_so(disk):
    shutil.rmtree(disk.base)
    result = text("doctor", "--python", disk.venv)
    assert (result.returncode, "C:\\Python311, which is gone" in result.stderr) == (2, True)


def test_a_profile_keeps_a_windows_target(disk, tmp_path):
    unpack(disk.site, torch_wheel(tmp_path, "2.8.0+cpu", [NUMEL]))
    profile = tmp_path / "pc.json"
    profile.write_text(text("env", "--python", disk.venv, "--json").stdout)
    shutil.rmtree(disk.root)
    for symbol, outcome in ((NUMEL, FITS), ("?nothing@c10@@YAXXZ", INCOMPATIBLE)):
        path = windows_wheel(tmp_path, pyd({"c10.dll": [symbol]}))
        assert whlfit("check", path, "--profile", profile).outcome == outcome


@pytest.mark.parametrize(
    "command",
    [
        ["install", "demo"],
        ["doctor", "--fix"],
        ["doctor", "--import"],
        ["upgrade"],
        ["check", "--probe", f"demo-1.0-{WINDOWS_TAG}.whl"],
    ],
)
def test_nothing_is_run_or_changed_in_a_windows_folder(disk, tmp_path, command):
    windows_wheel(tmp_path, pyd())
    result = text(*command, "--python", disk.venv, "--offline")
    assert (result.returncode, "Windows" in result.stderr) == (2, True)


def test_a_uv_environment_is_told_to_use_uv(disk, tmp_path):
    venv = disk.add_venv("by-uv", "home = C:\\Python311\nuv = 0.8.0\nversion_info = 3.11.9\n")
    unpack(venv / "Lib/site-packages", torch_wheel(tmp_path, "2.7.1+cu128", cuda="12.8"))
    unpack(venv / "Lib/site-packages", windows_wheel(tmp_path, pyd(), name="sageattention"))
    command = whlfit("doctor", "--python", venv, "--offline").commands[0]
    assert command.startswith("uv pip install --python C:\\by-uv\\Scripts\\python.exe ")


def test_an_embedded_python_that_cannot_see_its_packages_says_so(disk, tmp_path):
    write_files(disk.base, {"python311._pth": "python311.zip\n.\n#import site\n"})
    assert text("doctor", "--python", disk.base).returncode == 0
    unpack(disk.base / "Lib/site-packages", windows_wheel(tmp_path, pyd()))
    result = text("doctor", "--python", disk.base)
    assert (result.returncode, "import site" in result.stderr) == (2, True)


def test_a_folder_that_a_pth_file_adds_is_searched(disk, tmp_path):
    files = {
        "demo.pth": "import demo_start",
        "demo_start.py": "import os, demo_dlls\nos.add_dll_directory(demo_dlls.__path__[0])",
        "demo_dlls/helper.dll": dll(["help"]),
    }
    path = windows_wheel(tmp_path, pyd({"helper.dll": ["help"]}), files)
    assert whlfit("check", path, "--python", disk.venv).outcome == FITS


@pytest.mark.parametrize("name", ["nowhere.dll", "OpenCL.dll", "cudart64_12.dll"])
def test_a_missing_dll_is_not_hoped_for_from_torch_or_a_relative(tmp_path, name):
    needs = "Requires-Dist: torch\n" + "Requires-Dist: demo-telemetry\n" * (name == "OpenCL.dll")
    path = windows_wheel(tmp_path, pyd({"c10.dll": [NUMEL], name: ["f"]}), metadata=needs)
    assert whlfit("check", path, *WINDOWS, "--torch=2.4.1+cu118").outcome == INCOMPATIBLE


def test_a_dll_that_is_gone_from_torch_is_got_back_with_torch(disk, tmp_path):
    more = {"torch/lib/fbgemm.dll": dll(["f"], {"libiomp5md.dll": ["omp_get_num_procs"]})}
    unpack(disk.site, torch_wheel(tmp_path, "2.8.0+cpu", more=more))
    report = whlfit("doctor", "--python", disk.venv)
    assert (report.codes, report.says("Install it again")) == (["module-missing"], True)


def test_a_cpu_build_beside_a_gpu_is_pointed_out(tmp_path):
    path = windows_wheel(tmp_path, pyd({"c10.dll": [NUMEL]}), name="torchvision", version="0.23.0")
    on_gpu = ["check", path, *WINDOWS, "--gpu=RTX 4090"]
    report = whlfit(*on_gpu, "--torch=2.8.0+cu128")
    assert (report.outcome, report.says("it is a CPU build")) == (RISKY, True)
    report = whlfit(*on_gpu, "--torch=2.8.0")
    assert (report.outcome, report.says("torch 2.8.0 is a CPU build")) == (FITS, True)
    assert not report.says("torch-directml")
    assert whlfit("check", path, *WINDOWS, "--gpu=gfx1100", "--torch=2.8.0").says("torch-directml")


@pytest.mark.parametrize(
    ("torch", "outcome"), [([], FITS), (["--torch=2.7.1"], FITS), (["--torch=2.7.1+cu128"], RISKY)]
)
def test_a_cpu_torch_among_the_wheels_is_pointed_out(tmp_path, torch, outcome):
    start = {"torch/__init__.py": "import os\nos.add_dll_directory(__path__[0] + '/lib')"}
    report = whlfit(
        "check", torch_wheel(tmp_path, "2.8.0", more=start), *WINDOWS, "--gpu=RTX 4090", *torch
    )
    assert (report.outcome, report.says("torch 2.8.0 is a CPU build")) == (outcome, True)


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [("MSVCR120.dll", UNKNOWN, "VCRedist.2013.x64"), ("avutil-59.dll", INCOMPATIBLE, "FFmpeg")],
)
def test_a_well_known_dll_is_traced_to_its_source(tmp_path, name, outcome, words):
    report = whlfit("check", windows_wheel(tmp_path, pyd({name: ["function"]})), *WINDOWS)
    assert (report.outcome, report.says(words)) == (outcome, True)


def test_an_earlier_cpp_runtime_is_missed_where_system32_can_be_seen(disk, tmp_path):
    path = windows_wheel(tmp_path, pyd({"MSVCR120.dll": ["function"]}))
    assert whlfit("check", path, "--python", disk.venv).outcome == INCOMPATIBLE


def test_a_name_that_only_a_cuda_build_may_have_is_left_open(tmp_path):
    path = windows_wheel(tmp_path, pyd({"torch_cpu.dll": ["?nothing_cuda@at@@YAXXZ"]}))
    assert whlfit("check", path, *WINDOWS, "--torch=2.8.0+cu128").outcome == UNKNOWN


@pytest.mark.parametrize("convention", ["A", "G"])
def test_a_name_that_grows_without_end_is_not_demangled(tmp_path, convention):
    start = f"P6{convention}X"
    name = f"?f@c10@@YAX{start}HH@Z" + "".join(f"{start}{str(n) * 30}@Z" for n in range(9)) + "@Z"
    # The linker would try to demangle it too.
    module = pyd({"c10.dll": ["x" * len(name)]}).replace(b"x" * len(name), name.encode())

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    path = windows_wheel(tmp_path, module)
    report = whlfit("check", path, *WINDOWS, "--torch=2.4.1", preexec_fn=limit_memory)
    assert report.outcome == INCOMPATIBLE


def test_a_local_wheel_is_named_as_windows_sees_it(disk, tmp_path):
    unpack(disk.site, torch_wheel(tmp_path, "2.7.0+cu128", cuda="12.8"))
    for folder, place in ((disk.root / "Downloads", "C:\\Downloads"), (tmp_path / "own", ".")):
        path = windows_wheel(folder, pyd())
        result = text("resolve", "demo", "--index", folder, "--python", disk.venv)
        assert f" install {place}\\{path.name} torch==2.7.0\n" in result.stderr


def test_a_fix_for_a_paste_never_upgrades_its_torch():
    paste = (
        "torch 2.7.0+cu128\n"
        'File "C:\\a\\Lib\\site-packages\\sageattention\\core.py", line 1\n'
        "ModuleNotFoundError: No module named 'triton'"
    )
    command = whlfit("explain", "--offline", input=paste).commands[0]
    assert command.endswith(' --upgrade "triton-windows<3.4" --no-deps')


@pytest.mark.parametrize(("torch", "moves"), [("2.4.0+cu121", True), ("2.8.0+cu128", False)])
def test_only_torch_2_4_0_is_changed_for_fbgemm(torch, moves):
    paste = 'OSError: [WinError 126] Error loading "C:\\a\\torch\\lib\\fbgemm.dll" or one of its'
    report = whlfit("explain", "--offline", *WINDOWS, f"--torch={torch}", input=paste)
    assert ("torch==2.4.1" in report.commands[0]) == moves
    assert report.says("2.4.1") == moves


def test_the_path_of_a_python_stays_text_in_powershell(disk):
    venv = disk.add_venv("a;calc;b")
    paste = 'File "C:\\a\\site-packages\\torchvision\\a.py"\nImportError: DLL load failed'
    commands = whlfit("explain", "--offline", "--python", venv, input=paste).commands
    quoted = [one.startswith('& "C:\\a;calc;b') for one in commands if "calc" in one]
    assert quoted and all(quoted)


def offer(tmp_path, *names):
    base = "https://github.com/woct0rdho/SageAttention/releases/download/v2.2.0-windows/"
    (tmp_path / "urls.txt").write_text("".join(f"{base}{name}.whl\n" for name in names))
    return ["--offline", "--index", tmp_path / "urls.txt"]


@pytest.mark.parametrize(
    ("torch", "label"),
    [
        ("2.7.1+cu128", "cu128torch2.7.1.post3"),
        ("2.12.0+cu130", "cu130torch2.10.0andhigher.post6"),
        ("2.9.1+cu130", "cu130torch291"),
    ],
)
def test_resolve_reads_the_windows_publishers_names(tmp_path, torch, label):
    labels = ["cu128torch2.7.1.post3", "cu130torch2.10.0andhigher.post6", "cu130torch291"]
    index = offer(tmp_path, *(f"sageattention-2.2.0+{one}-cp39-abi3-win_amd64" for one in labels))
    report = whlfit("resolve", "sageattention", *index, *WINDOWS, f"--torch={torch}")
    assert label in report.part["chosen"]["url"]


def test_the_cpp_abi_in_a_windows_name_means_nothing(tmp_path):
    index = offer(tmp_path, f"flash_attn-2.8.3+cu128torch2.8.0cxx11abiFALSE-{WINDOWS_TAG}")
    assert whlfit("resolve", "flash-attn", *index, *WINDOWS, "--torch=2.8.0+cu128").exit == 0


def test_a_package_that_imports_triton_is_told_which_one(disk, tmp_path):
    unpack(disk.site, torch_wheel(tmp_path, "2.7.1+cu128", cuda="12.8"))
    unpack(disk.site, windows_wheel(tmp_path, pyd(), name="sageattention", version="2.2.0"))
    report = whlfit("doctor", "--python", disk.venv, "--offline")
    assert (report.outcome, report.codes) == (RISKY, ["package-missing"])
    assert '"triton-windows<3.4"' in report.commands[0]


def test_a_lock_follows_the_markers_of_windows(shop, resolver, tmp_path):
    needs = "Requires-Dist: here; sys_platform == 'win32'\nRequires-Dist: not; os_name == 'posix'"
    shop.server.index("demo", windows_wheel(tmp_path, pyd(), metadata=needs), wheel(tmp_path))
    shop.server.index("here", wheel(tmp_path, name="here", tag="py3-none-any"))
    (tmp_path / "requirements.txt").write_text("demo")
    report = whlfit("lock", "-r", "requirements.txt", *WINDOWS)
    assert report.outcome == FITS
    assert re.findall(r"^\w+(?===)", report["lock"], re.M) == ["demo", "here"]
    assert sha256((tmp_path / f"demo-1.0-{WINDOWS_TAG}.whl").read_bytes()) in report["lock"]


def test_triton_is_chosen_to_go_with_torch(tmp_path):
    for version in ("3.2.0.post21", "3.3.1.post21", "3.4.0.post21"):
        windows_wheel(tmp_path / "wheels", pyd(), name="triton_windows", version=version)
    report = whlfit("resolve", "triton-windows", "--index=wheels", *WINDOWS, "--torch=2.7.1")
    assert "3.3.1" in report.part["chosen"]["url"]


def test_a_change_of_torch_names_the_pins_that_it_breaks(disk, tmp_path):
    more = {"torch/lib/fbgemm.dll": dll(["f"], {"libomp140.x86_64.dll": ["omp_get_num_procs"]})}
    unpack(disk.site, torch_wheel(tmp_path, "2.4.0+cpu", more=more))
    for name, pin in (("strict", "==2.4.0"), ("easy", ">=2")):
        metadata = f"Requires-Dist: torch{pin}"
        unpack(disk.site, windows_wheel(tmp_path, pyd(), name=name, metadata=metadata))
    report = whlfit("doctor", "--offline", "--python", disk.venv)
    assert report.says("since strict requires another torch and must change too")


@pytest.mark.parametrize(("torch", "outcome"), [("2.8.0", FITS), ("2.9.0", RISKY)])
@pytest.mark.parametrize("folder", ["demo", "demo-1.0.data/data"])
def test_an_old_cpp_runtime_is_warned_of_for_a_described_torch(tmp_path, folder, torch, outcome):
    old = {f"{folder}/msvcp140.dll": dll(["_Mtx_lock"], version=(14, 26, 0))}
    path = windows_wheel(tmp_path, pyd(), old)
    assert whlfit("check", path, *WINDOWS, "--torch", torch).outcome == outcome


@pytest.mark.parametrize(
    ("folder", "outcome"),
    [("data/share/tool", FITS), ("data/Library/bin", RISKY), ("scripts", RISKY)],
)
def test_an_old_cpp_runtime_counts_only_where_it_is_looked_for(tmp_path, folder, outcome):
    old = {f"demo-1.0.data/{folder}/msvcp140.dll": dll(["_Mtx_lock"], version=(14, 26, 0))}
    path = windows_wheel(tmp_path, pyd(), old)
    assert whlfit("check", path, *WINDOWS, "--torch=2.9.0").outcome == outcome


@pytest.mark.parametrize(("gpu", "status"), [("GTX 1080", 1), ("RTX 4090", 0)])
def test_sageattention_is_not_chosen_for_a_pascal_gpu(tmp_path, gpu, status):
    release = "https://github.com/woct0rdho/SageAttention/releases/download/v2.2.0-windows"
    name = "sageattention-2.2.0+cu126torch2.6.0-cp311-cp311-win_amd64.whl"
    (tmp_path / "urls.txt").write_text(f"{release}/{name}")
    options = ["--offline", "--index=urls.txt", "--torch=2.6.0+cu126", "--gpu", gpu]
    assert whlfit("resolve", "sageattention", *WINDOWS, *options).exit == status
