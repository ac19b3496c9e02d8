"""A wheel is judged with what is installed, and with the wheels that are given beside it."""

import pytest
from support.binaries import (
    NUMPY1,
    exports,
    importable,
    library,
    package,
    rpath,
    uses,
    wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, whlfit
from support.torches import Environment, extension_wheel, torch_wheels


def base_wheel(folder, version, symbol):
    files = {"base/libbase.so": library(exports(symbol), "libbase.so")}
    return wheel(folder, files, "base", version)


def user_of_base(folder):
    needs = [library(exports("old"), "libbase.so")]
    binary = importable(uses("old"), needs=needs, flags=rpath("$ORIGIN/../base"))
    return package(folder, binary, metadata="Requires-Dist: base")


def test_a_wheel_that_would_break_an_installed_package_says_so(tmp_path):
    env = Environment(tmp_path / "env", None)
    env.unpack(base_wheel(tmp_path, "1.0", "old"), user_of_base(tmp_path))
    assert whlfit("check", base_wheel(tmp_path, "1.1", "old"), *env.option).outcome == FITS
    breaking = base_wheel(tmp_path, "1.2", "new")
    report = whlfit("check", breaking, *env.option)
    assert (report.outcome, report.codes, report.commands) == (RISKY, ["symbol-missing"], [])
    chosen = whlfit("resolve", "base", "--index", tmp_path, *env.option).part["chosen"]
    assert chosen["version"] == "1.1"
    assert not env.import_error()
    env.unpack(breaking)
    assert "undefined symbol: old" in env.import_error()


def test_a_new_torch_is_judged_with_its_own_pins_and_the_installed_extensions(tmp_path):
    env = Environment(tmp_path / "env", "2.2.2+cu121")
    torch, _ = torch_wheels(tmp_path, "2.5.1+cu124")
    assert whlfit("check", torch, *env.option).outcome == FITS
    requires = "Requires-Dist: torch"
    env.unpack(extension_wheel(tmp_path, "2.2.2+cu121", metadata=requires))
    report = whlfit("check", torch, *env.option)
    assert (report.outcome, report.codes) == (RISKY, ["torch-mismatch"])
    newer = extension_wheel(tmp_path, "2.5.1+cu124", version="2.0", metadata=requires)
    assert whlfit("check", torch, newer, *env.option).outcome == FITS


@pytest.mark.parametrize("command", ["resolve", "download"])
def test_chosen_wheels_are_judged_together(tmp_path, command):
    wheel(tmp_path / "index", name="numpy", version="2.1.0")
    package(tmp_path / "index", importable(NUMPY1))
    options = ["--index", "index", *Environment(tmp_path / "env", None).option]
    assert whlfit(command, "demo", *options).outcome == FITS
    report = whlfit(command, "demo", "numpy", *options)
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["numpy-abi"])


def test_a_wheel_that_is_given_twice_is_still_installed(tmp_path):
    numpy, demo = (
        wheel(tmp_path, name="numpy", version="2.1.0"),
        package(tmp_path, importable(NUMPY1)),
    )
    report = whlfit("check", numpy, numpy, demo, *Environment(tmp_path / "env", None).option)
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["numpy-abi"])


def test_numpy_2_is_not_brought_to_a_torch_that_cannot_use_it(tmp_path):
    env = Environment(tmp_path / "env", "2.2.2+cu121", pip=True)
    env.unpack(wheel(tmp_path, name="numpy", version="1.26.4"))
    numpy = wheel(tmp_path, name="numpy", version="2.1.0")
    for path in (numpy, wheel(tmp_path, metadata="Requires-Dist: numpy>=2")):
        assert whlfit("check", path, *env.option).outcome == RISKY
        report = whlfit("install", path, "--offline", *env.option)
        assert (report.outcome, report.codes) == (INCOMPATIBLE, ["numpy-abi"])


@pytest.mark.parametrize(("function", "outcome"), [("malloc", FITS), ("work", INCOMPATIBLE)])
def test_an_allocator_that_is_there_to_be_preloaded_fails_no_import(tmp_path, function, outcome):
    variable = '__attribute__((tls_model("initial-exec"))) __thread char pool[9000];'
    files = {
        "demo/libpool.so": library(f"{variable} void* {function}(long n) {{ return pool; }}"),
        "demo/__init__.py": "import ctypes\nctypes.CDLL('libpool.so')\n"
        if function == "work"
        else "LIBRARY = 'libpool.so'\n",
    }
    env = Environment(tmp_path / "env", None)
    assert whlfit("check", package(tmp_path, importable(), files), *env.option).outcome == outcome


def test_modules_share_the_spare_thread_local_storage(tmp_path):
    def taking(name):
        variable = f'__attribute__((tls_model("initial-exec"))) __thread char {name}[1100];'
        return importable(f"{variable} char* use_{name}(void) {{ return {name}; }}")

    files = {
        "demo/__init__.py": "from .a import _C\nfrom .b import _C\n",
        "demo/a/_C.so": taking("first"),
        "demo/b/_C.so": taking("second"),
    }
    env, path = Environment(tmp_path / "env", None), wheel(tmp_path, files)
    assert whlfit("check", path, *env.option).codes == ["library-refused"]
    env.unpack(path)
    assert "static TLS" in env.import_error()

    small, large = (f"glibc.rtld.optional_static_tls={size}" for size in (0, 8192))
    for setting in (f"{small}:{large}", f"{large}:{small}"):
        variables = {"GLIBC_TUNABLES": setting}
        fits = whlfit("check", path, *env.option, env=variables).outcome == FITS
        assert fits == (not env.import_error(env=variables)), setting


def test_numpy_2_is_not_installed_over_a_package_built_for_numpy_1(tmp_path):
    env = Environment(tmp_path / "env", None, pip=True)
    demo = package(tmp_path, importable(NUMPY1), metadata="Requires-Dist: numpy")
    assert whlfit("check", demo, *env.option).codes == ["numpy-abi"], "pip would bring NumPy 2"
    old, new = (wheel(tmp_path, name="numpy", version=version) for version in ("1.26.4", "2.1.0"))
    assert whlfit("check", demo, old, *env.option).outcome == FITS
    env.unpack(old, demo)
    assert whlfit("check", new, *env.option).outcome == RISKY
    report = whlfit("install", new, "--offline", *env.option)
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["numpy-abi"])


def test_another_packages_pin_counts_by_path_as_by_index(tmp_path):
    def user(version, pin):
        return wheel(tmp_path, name="user", version=version, metadata=f"Requires-Dist: {pin}")

    env = Environment(tmp_path / "env", None, pip=True)
    env.unpack(user("1.0", "demo<2"), wheel(tmp_path))
    path = wheel(tmp_path, version="2.0")
    options = ["--index", tmp_path, *env.option]
    assert whlfit("check", path, *env.option).codes == ["version-conflict"]
    for asked in ([path], ["demo==2.0"], ["demo==2.0", "user==1.0"]):
        report = whlfit("install", *asked, "--dry-run", *options)
        assert (report.outcome, "version-conflict" in report.codes) == (INCOMPATIBLE, True), asked
    user("1.1", "demo>=2")
    assert whlfit("install", "demo==2.0", "user", "--dry-run", *options).outcome == FITS


def test_a_damaged_torch_is_not_blamed_on_its_extension(tmp_path, env):
    (env.site / "torch/lib/libc10_cuda.so").write_bytes(b"cut short")
    report = whlfit("check", extension_wheel(tmp_path), *env.option)
    assert (report.outcome, set(report.codes)) == (INCOMPATIBLE, {"library-missing"})
