"""A verdict is about the import. Each case here is also really imported."""

import json
import os

import pytest
from support.binaries import (
    NUMPY1,
    SUFFIX,
    TAG,
    container,
    exports,
    importable,
    library,
    package,
    patched,
    rpath,
    section,
    uses,
    wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, UNKNOWN, described, whlfit
from support.torches import USUAL, cudart, extension, extension_wheel, libraries

LOADS = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), {}))\n"


def gone(name="libgone.so.1"):
    return [library("", name)]


def judged(path, env, *options):
    """`check` before and `doctor` after, which must agree, and whether the import works."""
    report = whlfit("check", path, "--offline", *env.option, *options)
    env.unpack(path)
    assert whlfit("doctor", "demo", "--offline", *env.option, *options).outcome == report.outcome
    return report, not env.import_error()


@pytest.mark.parametrize(
    ("source", "outcome", "works"),
    [
        ("from .extra import _C as c", INCOMPATIBLE, False),
        ("import os, demo.extra._C", INCOMPATIBLE, False),
        ("from . import helper", INCOMPATIBLE, False),
        ("from .extra import (\n    # why\n    _C,\n)", INCOMPATIBLE, False),
        ("\ufeffx = 1; from \\\r\n .extra._C import *\r\n", INCOMPATIBLE, False),
        ("import importlib\nimportlib.import_module('demo.extra._C')", INCOMPATIBLE, False),
        ("def start():\n\timport demo.extra._C\nstart()", INCOMPATIBLE, False),
        ("class A:\n    from .extra import _C", INCOMPATIBLE, False),
        ("try: import demo.helper\nexcept ImportError as e: raise OSError from e", INCOMPATIBLE, False),
        ("import sys\nif sys.platform == 'win32': pass\nelse: import demo.helper", INCOMPATIBLE, False),
        ("if __package__ or '.' in __name__: from .extra import _C\nelse: import _C", INCOMPATIBLE, False),
        ("if __spec__.parent or __package__ or '.' in __name__: import demo.helper", INCOMPATIBLE, False),
        ("import os\nif os.sep:\n    import demo.helper", RISKY, False),
        ("try:\n    import demo.helper\nexcept ModuleNotFoundError:\n    pass", RISKY, False),
        ("try: import demo.helper\nexcept OSError: pass", RISKY, False),
        ("try: import demo.helper\nexcept ImportError: __import__('sys').exit('no')", INCOMPATIBLE, False),
        ("def die(e): raise e\ntry: import demo.helper\nexcept ImportError as e: die(e)", RISKY, False),
        ("try: import json\nexcept ImportError: pass\nelse: import demo.helper", RISKY, False),
        ("try: from . import helper\nexcept ImportError: pass\nelse: import demo.helper", FITS, True),
        ("class A:\n    def get(self): import demo.helper\n{}.get(1)", FITS, True),
        ("try:\n    import demo.helper\nexcept (ImportError, OSError):\n    pass", FITS, True),
        ("from contextlib import suppress\nwith suppress(Exception): import demo.helper", FITS, True),
        ("__DEMO_SETUP__ = False\nif __DEMO_SETUP__:\n    pass\nelse:\n    import demo.helper", INCOMPATIBLE, False),
        ("def later():\n    import demo.helper", FITS, True),
        ("import typing\nif typing.TYPE_CHECKING:\n    import demo.helper", FITS, True),
        ("if __name__ == '__main__':\n    import demo.helper", FITS, True),
        ("import os, sys\nif os.sep and sys.platform in ('darwin', 'win32'): import demo.helper", FITS, True),
        ("'''\nimport demo.helper\n'''\n# import demo.helper\nx = 'import demo.helper'", FITS, True),
    ],
)  # fmt: skip
def test_a_module_counts_as_surely_as_the_import_reaches_it(tmp_path, bare, source, outcome, works):
    files = {
        "demo/__init__.py": source + "\nfrom . import _C\n",
        "demo/helper.py": "from .extra import _C",
        "demo/extra/__init__.py": "",
        f"demo/extra/_C{SUFFIX}": importable(needs=gone()),
    }
    report, imports = judged(package(tmp_path, importable(), files), bare)
    assert (report.outcome, imports) == (outcome, works)
    assert report.says("demo.extra._C will not import: libgone.so.1") == (outcome != INCOMPATIBLE)


def test_the_code_of_a_remote_wheel_is_read_and_cached(tmp_path, server, bare):
    files = {f"demo/extra/_C{SUFFIX}": importable(needs=gone()), "demo/noise": os.urandom(600_000)}
    url = server.add(package(tmp_path, importable(), files))
    first = whlfit("check", url, *bare.option)
    assert (first.outcome, first.says("will not import")) == (FITS, True)
    assert whlfit("check", url, *bare.option)["wheels"] == first["wheels"]


def test_the_core_counts_though_it_is_loaded_under_try(tmp_path, env):
    files = {
        "demo/__init__.py": "import torch\ntry: from .core import _C\nexcept ImportError: pass",
        f"demo/core/_C{SUFFIX}": extension("2.1.2+cu121"),
    }
    report, _ = judged(package(tmp_path, importable(), files), env)
    assert (report.codes, bool(env.import_error("demo.core._C"))) == (["torch-mismatch"], True)


def test_a_bridge_to_torch_that_is_not_linked_gets_no_note(tmp_path, env):
    files = {f"demo/bridge/_C{SUFFIX}": importable(uses("aoti_torch_get_dim"))}
    report, works = judged(package(tmp_path, importable(), files), env)
    assert (report.outcome, works, report.says("will not import")) == (FITS, True, False)


def test_an_only_module_with_a_fallback_is_a_warning(tmp_path, bare):
    files = {"demo/__init__.py": "try: from . import _C\nexcept ImportError: pass"}
    report, works = judged(package(tmp_path, importable(needs=gone()), files), bare)
    assert (report.outcome, works) == (RISKY, True)


@pytest.mark.parametrize(
    ("pattern", "numbers", "outcome"),
    [
        ("torch-{}/libops.so", ["2.3", "2.4"], FITS),
        ("libops_pytorch_{}.so", ["2.3.1", "2.4.0"], FITS),
        ("libops_pytorch_{}.so", ["2.3.1", "2.4.1"], RISKY),
        ("torch{}/libops.so", ["23", "25"], INCOMPATIBLE),
    ],
)
def test_the_member_for_this_torch_is_required(tmp_path, env, pattern, numbers, outcome):
    files = {
        f"demo/{pattern.format(number)}": library("", needs=[] if "2.4" in number else gone())
        for number in numbers
    }
    assert whlfit("check", wheel(tmp_path, files), *env.option).outcome == outcome


@pytest.mark.parametrize(
    ("good", "bad", "source", "outcome"),
    [
        ("_sm80", "_sm90", "from ._sm90 import _C", INCOMPATIBLE),
        ("cu13", "cu12", "from .cu12 import _C", INCOMPATIBLE),
        ("cu12", "cu13", "import torch\nfrom .cu13 import _C", INCOMPATIBLE),
        ("cu13", "cu12", "from .cu13 import _C", FITS),
        ("_f32", "_f64", "if __file__: from ._f64 import _C", RISKY),
        ("torch24_cu121", "torch24_cu118", "import torch", FITS),
        ("torch24_cu121", "torch23_cu118", "import torch", FITS),
    ],
)
def test_a_family_does_not_hide_a_member_that_is_imported(
    tmp_path, env, good, bad, source, outcome
):
    files = {
        "demo/__init__.py": source,
        f"demo/{good}/_C{SUFFIX}": importable(),
        f"demo/{bad}/_C{SUFFIX}": importable(needs=gone()),
    }
    report, works = judged(wheel(tmp_path, files), env)
    assert (report.outcome, works) == (outcome, outcome == FITS)


def test_a_family_does_not_hide_a_member_for_another_torch(tmp_path, env):
    files = {f"demo/fa2/_C{SUFFIX}": extension(), f"demo/fa3/_C{SUFFIX}": extension("2.1.2+cu121")}
    report, _ = judged(wheel(tmp_path, files, metadata="Requires-Dist: torch"), env)
    assert report.codes == ["torch-mismatch"]


@pytest.mark.parametrize(
    ("source", "outcome", "works"),
    [
        ("try: from . import native\nexcept OSError: pass", FITS, True),
        ("try: from . import front\nexcept OSError: pass", FITS, True),
        ("try: from . import native\nexcept RuntimeError: pass", RISKY, False),
        ("try: from . import native\nexcept OSError: pass\nfrom . import front", INCOMPATIBLE, False),
    ],
)  # fmt: skip
def test_a_handler_catches_what_an_imported_file_opens(tmp_path, bare, source, outcome, works):
    files = {
        "demo/__init__.py": source,
        "demo/front.py": "import demo.native",
        "demo/native.py": LOADS.format("'libcore.so'"),
        "demo/libcore.so": library("", needs=gone()),
    }
    report, imports = judged(package(tmp_path, importable(), files), bare)
    assert (report.outcome, imports) == (outcome, works)


NATIVE = """import ctypes, os
def get(name): return ctypes.CDLL(os.path.join(os.path.dirname(__file__), name))
def start(): ctypes.CDLL(os.path.dirname(__file__) + '/libcore.so')
def again(): start()
def idle(): pass
class Core:
    def __init__(self): self.open()
    def open(self): self.core = ctypes.CDLL(os.path.dirname(__file__) + '/libcore.so')
    @staticmethod
    def version(): return 1
class Lazy(Core):
    def __init__(self): pass
class Quiet(Core):
    def open(self): pass
class Heir(Core): pass
"""


@pytest.mark.parametrize(
    "first",
    [NATIVE, "from .native import Core, Heir, Lazy, Quiet, start, idle\n"],
    ids=["own", "imported"],
)
@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("core = Core()", INCOMPATIBLE),
        ("Heir()", INCOMPATIBLE),
        ("Lazy().open()", INCOMPATIBLE),
        ("core = Lazy()\ncore.open()", INCOMPATIBLE),
        ("start()", INCOMPATIBLE),
        ("from . import native as n\nn.start()", INCOMPATIBLE),
        ("import demo.native\ndemo.native.start()", INCOMPATIBLE),
        ("from .front import begin\nbegin()", INCOMPATIBLE),
        ("import functools\nstart = functools.cache(start)\nstart()", INCOMPATIBLE),
        ("try: import os\nexcept ImportError: start = None\nstart()", INCOMPATIBLE),
        ("class Timer:\n    def __init__(self): start = 0\nTimer()\nstart()", INCOMPATIBLE),
        ("class Span: start = 0\nstart()", INCOMPATIBLE),
        ("def other(): from json import load as start\nother()\nstart()", INCOMPATIBLE),
        ("class A:\n    def go(): start()\n    core = go()", INCOMPATIBLE),
        ("Quiet()\nCore()", INCOMPATIBLE),
        ("from .native import *\nfrom os import *\nagain()", INCOMPATIBLE),
        ("def make():\n    global c\n    c = Lazy()\nmake()\nc.open()", INCOMPATIBLE),
        ("class One:\n    def __new__(cls): start()\nOne()", INCOMPATIBLE),
        ("import contextlib as c\n@c.contextmanager\ndef on():\n    yield start()\nwith on(): pass", RISKY),
        ("class Mine(Core): pass\nMine()", INCOMPATIBLE),
        ("class Mix: pass\nclass Mine(Mix, Core): pass\nMine()", INCOMPATIBLE),
        ("class Mine(Core):\n    def __init__(self): super().__init__()\nMine()", INCOMPATIBLE),
        ("core: Lazy = Lazy()\ncore.open()", INCOMPATIBLE),
        ("from .native import *\nagain()", INCOMPATIBLE),
        ("try: from fast import go\nexcept ImportError:\n    def go(): start()\ngo()", RISKY),
        ("from . import native\ntry: from .native import start as go\nexcept ImportError: go = idle\ngo()", RISKY),
        ("def run(start): start()\nrun(idle)", FITS),
        ("def go():\n    start()\n    yield\ngo()", FITS),
        ("class B:\n    class Lazy:\n        def __init__(self): start()\nLazy()", FITS),
        ("if __file__: Core()", RISKY),
        ("from .native import get\nget('libcore.so')", RISKY),
        ("core = Lazy()\nidle()\nCore.version()", FITS),
        ("Quiet()", FITS),
        ("core = Lazy()\ncore = Quiet()\ncore.open()", FITS),
        ("try: Core()\nexcept OSError: pass", FITS),
        ("try:\n    import os\n    start()\nexcept OSError: pass", FITS),
        ("def later(): Core()", FITS),
        ("class Mine(Core): pass", FITS),
        ("def start(): pass\nstart()", FITS),
    ],
)  # fmt: skip
def test_a_library_may_be_opened_by_a_method_or_another_file(
    tmp_path, bare, first, source, outcome
):
    files = {
        "demo/__init__.py": first + source,
        "demo/native.py": NATIVE,
        "demo/front.py": "from .native import start\nNAME = 'libcore.so'\ndef begin(): start()",
        "demo/libcore.so": library("", needs=gone()),
    }
    report, works = judged(package(tmp_path, importable(), files), bare)
    assert (report.outcome, works) == (outcome, outcome == FITS)


@pytest.mark.parametrize(
    ("source", "symbol", "outcome"),
    [
        ("", "get_host", FITS),
        ("def path(): return 'libprovider.so'", "get_host", FITS),
        ("", "get_other", INCOMPATIBLE),
        (LOADS.format("'libprovider.so' if os.sep else ''"), "get_host", INCOMPATIBLE),
        (LOADS.format("'libprovider.so'"), "get_host", INCOMPATIBLE),
    ],
)
def test_compiled_code_may_lend_a_plug_in_a_siblings_symbols(
    tmp_path, bare, source, symbol, outcome
):
    files = {
        "demo/__init__.py": source + "\nfrom . import _C",
        "demo/libshared.so": library(exports("get_host")),
        "demo/libprovider.so": library(uses(symbol), needs=[section(container("sm_90"))]),
    }
    report, works = judged(package(tmp_path, importable(), files), bare, "--gpu", "H100")
    assert (report.outcome, works) == (outcome, "CDLL" not in source)


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize(
    ("source", "there", "outcome"),
    [
        ("CDLL('libnvrtc.so.12', RTLD_GLOBAL)", "libnvrtc.so.12", FITS),
        ("CDLL('libnvrtc.so.12', RTLD_GLOBAL)", "libnvrtc.so.11.2", INCOMPATIBLE),
        ("CDLL('libnvrtc.so.%d' % 12, RTLD_GLOBAL)", "libnvrtc.so.12", FITS),
        ("from .tools import share\nshare('libnvrtc.so.12')", "libnvrtc.so.12", FITS),
        ("from .tools import share\nshare('libnvrtc.so.12')", "libnvrtc.so.11.2", INCOMPATIBLE),
        ("CDLL('libnvrtc.so.%d2' % 1, RTLD_GLOBAL)", "libnvrtc.so.12", FITS),
        ("from . import tools\ntools.start()", "libnvrtc.so.12", FITS),
        ("from . import tools", "libnvrtc.so.12", INCOMPATIBLE),
        ("from .tools import has\nhas('nvrtc')", "libnvrtc.so.12", INCOMPATIBLE),
        ("CDLL('libm.so.6')\ndef later(): CDLL('libnvrtc.so.12')", "libnvrtc.so.12", INCOMPATIBLE),
        ("import glob\nfor p in glob.glob('plugins/*.so'): CDLL(p)", "libnvrtc.so.12", INCOMPATIBLE),
    ],
)  # fmt: skip
def test_a_cuda_library_that_the_import_opens_globally(
    tmp_path, bare, source, there, outcome, links
):
    (tmp_path / there).write_bytes(library(exports("nvrtcVersion"), there))
    (tmp_path / "libcudart.so.12").write_bytes(cudart("cu121"))
    files = {
        "demo/__init__.py": f"from ctypes import *\n{source}\nfrom . import _C",
        "demo/tools.py": "from ctypes import *\ndef share(name): CDLL(name, RTLD_GLOBAL)\n"
        "CDLL('libm.so.6')\ndef has(name): pass\ndef start(): CDLL('libnvrtc.so.12', RTLD_GLOBAL)",
    }
    binary = importable(uses("nvrtcVersion"), needs=[cudart("cu121")] * links)
    path = package(tmp_path, binary, files)
    variables = {"LD_LIBRARY_PATH": str(tmp_path)}
    assert whlfit("check", path, *bare.option, env=variables).outcome == outcome
    bare.unpack(path)
    assert (not bare.import_error(env=variables)) == (outcome == FITS)


@pytest.mark.parametrize(
    "source",
    [
        "if __file__:\n    class B: pass\nelse:\n    class B(Core): pass\nB()",
        "core = Quiet()\nif not __file__: core = Lazy()\ncore.open()",
        "def never(f): return idle\n@never\ndef go(): start()\ngo()",
    ],
)
def test_a_name_that_may_stand_for_something_else_is_no_error(tmp_path, bare, source):
    files = {"demo/__init__.py": NATIVE + source, "demo/libcore.so": library("", needs=gone())}
    report, works = judged(package(tmp_path, importable(), files), bare)
    assert (report.outcome, works) == (RISKY, True)


def test_a_library_of_operators_is_no_module(tmp_path, env):
    operators = library("", needs=[libraries(USUAL)["libc10.so"]])
    files = {"demo/__init__.py": "import torch\nfrom . import _C", "demo/_C.so": operators}
    report, works = judged(wheel(tmp_path, files), env)
    assert (report.codes, works) == (["module-missing"], False)


@pytest.mark.parametrize(
    ("source", "gpu", "outcome"),
    [
        ("", [], RISKY),
        ("", ["--gpu", "H100"], INCOMPATIBLE),
        (LOADS.format("'torch-2.4/libstream.so' if os.sep else ''"), [], INCOMPATIBLE),
    ],
)
def test_a_second_library_for_this_torch_that_lacks_cuda(tmp_path, env, source, gpu, outcome):
    files = {"demo/__init__.py": "import torch\n" + source}
    for release in ("2.3", "2.4"):
        files[f"demo/torch-{release}/libops.so"] = library("")
        files[f"demo/torch-{release}/libstream.so"] = library("", needs=gone("libcudart.so.9"))
    report, works = judged(wheel(tmp_path, files), env, *gpu)
    assert (report.outcome, works) == (outcome, not source)


@pytest.mark.parametrize(("release", "outcome"), [("2.4", FITS), ("2.5", INCOMPATIBLE)])
def test_the_rules_may_say_that_a_later_torch_needs_no_member(tmp_path, env, release, outcome):
    rule = {"name": "demo", "unused_from_torch": release}
    (tmp_path / "rules.json").write_text(json.dumps({"packages": [rule]}))
    path = wheel(tmp_path, {f"demo/libops_torch{number}.so": library("") for number in (22, 23)})
    assert whlfit("check", path, "--rules", "rules.json", *env.option).outcome == outcome


@pytest.mark.parametrize(
    ("name", "line", "codes"),
    [
        ("demo_binary", "==2; extra == 'binary'", ["version-conflict"]),
        ("demo_binary", "==2; os_name == 'nt' and extra == 'binary'", []),
        ("demo_binary", "==2; os_name == 'nt'", []),
        ("demo_plugin", ">=2,<=2; extra == 'gpu'", ["version-conflict"]),
        ("demo_plugin", ">=1.9,<=2.0; extra == 'device-x'", ["version-conflict"]),
        ("demo_plugin", ">=2,<=2.1; extra == 'gpu'", []),
        ("demo_tools", ">=2; extra == 'tools'", []),
        ("demo_grammar", "==2; extra == 'tests'", []),
        ("demo_data", "==0.1; extra == 'data'", []),
        ("other", "==2; extra == 'other'", []),
    ],
)
def test_an_extra_holds_a_packages_own_other_half(tmp_path, bare, name, line, codes):
    front = wheel(tmp_path, version="2", metadata=f"Requires-Dist: {name}{line}")
    bare.unpack(front)
    path = package(tmp_path / "index", importable(), name=name)
    assert whlfit("check", path, *bare.option).codes == codes
    assert whlfit("resolve", name, "--index", path.parent, *bare.option).exit == 0
    bare.unpack(path)
    assert whlfit("doctor", *bare.option).codes == codes
    assert whlfit("check", front, *bare.option).codes == codes


@pytest.mark.parametrize(
    ("first", "last", "codes"),
    [
        ("provider", "cpu", ["module-missing"]),
        ("cpu", "provider", []),
        ("cpu", "in_module", []),
        ("provider", "in_module", []),
    ],
)
def test_only_a_cpu_build_is_blamed_for_overwriting(tmp_path, bare, first, last, codes):
    code = [section(container("sm_90"))]
    builds = {
        "cpu": {f"demo/_C{SUFFIX}": importable()},
        "in_module": {f"demo/_C{SUFFIX}": importable("char more[20000] = {1};", needs=code)},
        "provider": {
            f"demo/_C{SUFFIX}": importable("char more[9000] = {1};"),
            "demo/libprovider.so": library("", needs=code),
        },
    }
    bare.unpack(*(wheel(tmp_path, builds[name], name) for name in (first, last)))
    assert whlfit("doctor", "--offline", *bare.option).codes == codes


@pytest.mark.parametrize(("pin", "is_offered"), [(">=1.20", True), (">=2", False)])
def test_numpy_1_is_not_offered_where_another_package_needs_2(tmp_path, bare, pin, is_offered):
    bare.unpack(wheel(tmp_path, name="numpy", version="2.1.0"))
    bare.unpack(wheel(tmp_path, name="frames", metadata=f"Requires-Dist: NumPy{pin}"))
    report, _ = judged(package(tmp_path, importable(NUMPY1)), bare)
    assert (report.codes, "numpy<2" in json.dumps(report.problems)) == (["numpy-abi"], is_offered)


def test_a_dependency_that_is_seen_to_have_it_goes_before_a_relative(tmp_path, bare):
    requires = "Requires-Dist: demo-proxy\nRequires-Dist: vtk"
    path = package(tmp_path, importable(needs=gone("libvtkCommon.so")), metadata=requires)
    report = whlfit("check", path, *bare.option)
    assert (report.outcome, report.says("libraries from vtk,")) == (UNKNOWN, True)


def test_extra_in_a_name_does_not_make_a_dependency_optional(tmp_path, bare):
    files = {"demo/__init__.py": "import extras"}
    bare.unpack(package(tmp_path, importable(), files, metadata="Requires-Dist: extras"))
    assert whlfit("doctor", *bare.option).codes == ["package-missing"]


def test_a_library_that_is_named_in_one_file_and_opened_in_another(tmp_path, bare):
    files = {
        "demo/__init__.py": "import ctypes\nfrom .info import find\nctypes.CDLL(find())",
        "demo/info.py": "def find(): return __file__[:-7] + 'libcore.so'",
        "demo/libcore.so": library("", needs=gone()),
    }
    report, works = judged(package(tmp_path, importable(), files), bare)
    assert (report.outcome, works) == (RISKY, False)


@pytest.mark.parametrize(
    ("source", "good", "bad", "outcome"),
    [
        ("from .a import _C", "a/_C.abi3.so", f"a/_C{SUFFIX}", INCOMPATIBLE),
        ("from .a import _C", f"a/_C{SUFFIX}", "a/_C.abi3.so", FITS),
        (LOADS.format("'cuda/libk.so'"), "cpu/libk.so", "cuda/libk.so", RISKY),
        ("p = __path__[0] + '/libk.so'\nimport ctypes\nctypes.CDLL(p)", "liba.so", "libk.so", INCOMPATIBLE),
    ],
)  # fmt: skip
def test_a_file_that_loads_hides_none_that_is_taken(tmp_path, bare, source, good, bad, outcome):
    files = {
        "demo/__init__.py": source,
        f"demo/{good}": importable(),
        f"demo/{bad}": importable(needs=gone()),
    }
    report, works = judged(package(tmp_path, importable(), files), bare)
    assert (report.outcome, works) == (outcome, outcome == FITS)


def test_what_only_torch_requires_is_not_borrowed(tmp_path, env):
    unused = library("", "libunused.so")
    (env.site / "nvidia/cuda_runtime/lib/libunused.so").write_bytes(unused)
    with next(env.site.glob("nvidia_cuda*/RECORD")).open("a") as record:
        record.write("nvidia/cuda_runtime/lib/libunused.so,,\n")
    files = {
        "demo/__init__.py": "import torch\n" + LOADS.format("'libops.so'"),
        "demo/libops.so": library("", needs=[unused]),
    }
    report, works = judged(wheel(tmp_path, files, metadata="Requires-Dist: torch"), env)
    assert (report.outcome, works) == (INCOMPATIBLE, False)


def test_a_dependency_that_will_be_upgraded_is_not_compared(tmp_path, bare):
    old, new = (library(exports(symbol), "libbase.so") for symbol in ("base_old", "base_new"))
    bare.unpack(wheel(tmp_path, {"base/libbase.so": old}, "base"))
    user = importable(uses("base_new"), needs=[new], flags=rpath("$ORIGIN/../base"))
    path = package(tmp_path, user, metadata="Requires-Dist: base>=2")
    assert whlfit("check", path, *bare.option).outcome == UNKNOWN


def test_symbols_from_a_dependency_that_is_opened_globally(tmp_path, bare):
    base = wheel(tmp_path, {"base/impl.so": library(exports("base_add"))}, "base")
    source = "import base, ctypes\nctypes.CDLL(base.__path__[0] + '/impl.so', ctypes.RTLD_GLOBAL)\n"
    files = {"demo/__init__.py": source + "from . import _C"}
    path = package(tmp_path, importable(uses("base_add")), files, metadata="Requires-Dist: base")
    assert whlfit("check", path, *bare.option).outcome == UNKNOWN
    bare.unpack(base)
    report, works = judged(path, bare)
    assert (report.outcome, works) == (FITS, True)


@pytest.mark.parametrize(
    ("source", "codes"), [("import _base_backend", ["package-missing"]), ("", [])]
)
def test_a_dependency_that_was_removed(tmp_path, bare, source, codes):
    files = {"demo/__init__.py": source}
    bare.unpack(package(tmp_path, importable(), files, metadata="Requires-Dist: base"))
    assert (whlfit("doctor", *bare.option).codes, bool(bare.import_error())) == (codes, bool(codes))


@pytest.mark.parametrize(
    ("needs", "module"), [("pillow", "PIL"), ("pyzmq", "zmq"), ("python-dateutil", "dateutil")]
)
def test_a_removed_dependency_whose_module_has_another_name(tmp_path, bare, needs, module):
    files = {"demo/__init__.py": f"import {module}"}
    bare.unpack(package(tmp_path, importable(), files, metadata=f"Requires-Dist: {needs}"))
    report = whlfit("doctor", *bare.option)
    assert (report.outcome, bool(bare.import_error())) == (INCOMPATIBLE, True)
    assert report.commands[0].startswith(f"whlfit install {needs}")
    hook = bare.site / "__editable___fork_finder.py"
    hook.write_text(f"MAPPING = {{'{module}_tools': '/src/{module}'}}")
    assert whlfit("doctor", *bare.option).outcome == INCOMPATIBLE
    hook.write_text(f"MAPPING = {{'{module}': '/src/{module}'}}")
    assert whlfit("doctor", *bare.option).outcome == RISKY
    (bare.site / f"{module}.py").touch()
    assert (whlfit("doctor", *bare.option).outcome, bool(bare.import_error())) == (FITS, False)


def test_import_withdraws_a_dependency_that_the_package_supplies_itself(tmp_path, bare):
    files = {
        "demo/__init__.py": "import sys\nsys.path.append(__path__[0] + '/own')\nimport base",
        "demo/own/base.py": "",
    }
    bare.unpack(package(tmp_path, importable(), files, metadata="Requires-Dist: base"))
    assert whlfit("doctor", "--import", *bare.option).outcome == FITS


def test_torch_without_a_dependency_that_it_imports(env):
    with (next(env.site.glob("torch-*-info")) / "METADATA").open("r+") as metadata:
        first, rest = metadata.readline(), metadata.read()
        metadata.seek(0)
        metadata.write(f"{first}Requires-Dist: typing-extensions\nRequires-Dist: sympy\n{rest}")
    assert whlfit("doctor", *env.option).outcome == FITS
    with (env.site / "torch/__init__.py").open("a") as source:
        source.write("\nimport typing_extensions\n")
    report = whlfit("doctor", *env.option)
    assert (report.outcome, report.says("imports typing_extensions")) == (INCOMPATIBLE, True)


@pytest.mark.parametrize(("source", "codes"), [(NUMPY1, ["package-missing"]), ("", [])])
def test_a_compiled_module_that_imports_a_removed_numpy(tmp_path, bare, source, codes):
    bare.unpack(package(tmp_path, importable(source), metadata="Requires-Dist: numpy"))
    assert whlfit("doctor", *bare.option).codes == codes


@pytest.mark.parametrize("source", ["from . import Core", "import base", ""])
def test_an_absent_lender_is_one_error(tmp_path, bare, source):
    named_like_pythons = uses("PyEnumMeta_Check")
    files = {
        f"demo/{name}.abi3.so": library(
            exports(f"PyInit_{name}") + named_like_pythons, needs=gone(f"libbase{name}.so")
        )
        for name in ("Core", "Gui")
    }
    files["demo/__init__.py"] = source
    bare.unpack(package(tmp_path, importable(), files, metadata="Requires-Dist: base"))
    report = whlfit("doctor", *bare.option)
    assert (report.outcome, len(report.problems)) == (INCOMPATIBLE, 1)
    assert report.commands[0].startswith("whlfit install base")


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("try: from . import Core, Gui\nexcept ImportError: pass", ["Core", "Gui"]),
        ("def fast(): from . import Core", ["Core"]),
    ],
)
def test_an_absent_lender_of_an_optional_part_is_a_warning(tmp_path, bare, source, names):
    files = {
        f"demo/{name}.abi3.so": library(exports(f"PyInit_{name}"), needs=gone("libbase.so"))
        for name in names
    }
    files["demo/__init__.py"] = source
    bare.unpack(package(tmp_path, importable(), files, metadata="Requires-Dist: base"))
    assert (whlfit("doctor", *bare.option).outcome, bool(bare.import_error())) == (RISKY, False)


OPENS_PART = "import ctypes, os\nctypes.CDLL(os.path.join(__path__[0] + 'lib', 'libown.so'))"
FINDS_PART = "import importlib\nfor bits in (32, 64):\n    if importlib.util.find_spec(f'_rt{bits}'): break\nelse: raise ImportError"


@pytest.mark.parametrize(
    ("source", "needs", "installer", "codes"),
    [
        (OPENS_PART, "demolib", "pip", ["package-missing"]),
        (OPENS_PART, "demolib", "conda", []),
        (FINDS_PART, "demo-runtime-32==1.0", "uv", ["package-missing"]),
        ("import demo_core", "demo-core", "uv", ["package-missing"]),
        ("", "demo-console", "pip", []),
    ],
)
def test_a_part_of_a_pure_package_that_was_removed(tmp_path, bare, source, needs, installer, codes):
    files = {"demo/__init__.py": source, "demo-1.0.dist-info/INSTALLER": installer}
    bare.unpack(wheel(tmp_path, files, tag="py3-none-any", metadata=f"Requires-Dist: {needs}"))
    assert (whlfit("doctor", *bare.option).codes, bool(bare.import_error())) == (
        codes,
        bool(source),
    )


def test_another_build_of_a_part_stands_in_for_it(tmp_path, bare):
    files = {
        "demo/__init__.py": "import importlib.util\n" + FINDS_PART,
        "demo-1.0.dist-info/INSTALLER": "pip",
    }
    needs = (
        "Requires-Dist: demo-runtime-32==1.0\nRequires-Dist: demo-runtime-64==1.0; extra == 'wide'"
    )
    bare.unpack(wheel(tmp_path, files, tag="py3-none-any", metadata=needs))
    bare.unpack(wheel(tmp_path, {"_rt64.py": ""}, "demo_runtime_64"))
    assert (whlfit("doctor", *bare.option).codes, bare.import_error()) == ([], "")


def test_compiled_code_may_import_a_part_that_was_removed(tmp_path, bare):
    files = {"demo-1.0.dist-info/INSTALLER": "pip"}
    bare.unpack(package(tmp_path, importable(), files, metadata="Requires-Dist: demo-sip"))
    assert whlfit("doctor", *bare.option).commands[0].startswith("whlfit install demo-sip")


def test_a_module_may_come_with_a_second_package(tmp_path, bare):
    bare.unpack(wheel(tmp_path, {f"demo/_C{SUFFIX}": importable()}, "demo_core"))
    files = {"demo/__init__.py": "from . import _C"}
    report, works = judged(wheel(tmp_path, files, metadata="Requires-Dist: demo-core"), bare)
    assert (report.outcome, works) == (FITS, True)


def test_a_family_needs_no_known_word(tmp_path, bare):
    files = {
        "demo/__init__.py": LOADS.format("'libplayer%d.so' % 5"),
        "demo/libplayer4.so": library("", needs=gone()),
        "demo/libplayer5.so": library(""),
    }
    report, works = judged(wheel(tmp_path, files), bare)
    assert (report.outcome, report.findings, works) == (FITS, [], True)


@pytest.mark.parametrize(
    ("source", "outcome"), [("", FITS), (LOADS.format("'libtop.so'"), INCOMPATIBLE)]
)
def test_a_library_above_one_that_loads(tmp_path, bare, source, outcome):
    base = library("", "libbase.so")
    top = library("", needs=[base, *gone()], flags=rpath("$ORIGIN"))
    files = {"demo/__init__.py": source, "demo/libbase.so": base, "demo/libtop.so": top}
    report, works = judged(wheel(tmp_path, files), bare)
    assert (report.outcome, works) == (outcome, not source)


def test_many_absent_libraries_are_one_finding(tmp_path, bare):
    needs = [library("", f"lib{name}.so.99") for name in ("avutil", "avcodec", "swscale")]
    report, _ = judged(package(tmp_path, importable(needs=needs)), bare)
    assert (report.codes, report.commands) == (
        ["library-missing"],
        ["sudo apt-get install -y ffmpeg"],
    )


@pytest.mark.parametrize(("gpu", "outcome"), [(["--gpu", "H100"], INCOMPATIBLE), ([], RISKY)])
def test_the_only_way_to_the_gpu_counts(tmp_path, env, gpu, outcome):
    provider = library("", needs=[cudart("2.4.0+cu118"), section(container("sm_90"))])
    report, works = judged(package(tmp_path, importable(), {"demo/libgpu.so": provider}), env, *gpu)
    assert (report.outcome, report.codes, works) == (outcome, ["cuda-runtime"], True)


@pytest.mark.parametrize("source", ["", "import torch\n"])
def test_torch_lends_its_libraries_only_once_it_is_imported(tmp_path, env, source):
    files = {"demo/__init__.py": source + "from . import _C"}
    needs = [library("", "libtorchs_own.so")]
    (env.site / "torch/lib/libtorchs_own.so").write_bytes(needs[0])
    env.spoil_torch(needs=needs)
    report, works = judged(package(tmp_path, importable(needs=needs), files), env)
    assert (report.outcome, works) == ((FITS, True) if source else (INCOMPATIBLE, False))


@pytest.mark.parametrize(
    ("source", "symbol", "codes"),
    [
        ("import base\n", "base_add", []),
        ("import base\n", "base_gone", ["symbol-missing"]),
        ("", "base_add", ["library-missing"]),
    ],
)
def test_a_dependencys_library_is_loaded_first_and_compared(tmp_path, bare, source, symbol, codes):
    lent = library(exports("base_add"), "libbase_core.so.2")
    files = {
        "base/__init__.py": LOADS.format("'libbase_core.so.2'"),
        "base/libbase_core.so.2": lent,
    }
    base = wheel(tmp_path, files, "base")
    files = {"demo/__init__.py": source + "from . import _C"}
    path = package(
        tmp_path, importable(uses(symbol), needs=[lent]), files, metadata="Requires-Dist: base"
    )
    assert whlfit("check", path, *bare.option).outcome == UNKNOWN
    assert whlfit("check", path, base, *bare.option).codes == codes
    bare.unpack(base)
    report, works = judged(path, bare)
    assert (report.codes, works) == (codes, not codes)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"demo/_C.abi3.so": ""},
        {"demo/_C.so": "version https://example.com/spec/v1\noid sha256:0\n"},
        {"demo/_C.cp312-win_amd64.pyd": "MZ"},
        {"demo/_C.cpython-312-darwin.so": "Mach-O"},
        {"demo/_C.so": lambda: library(exports("PyInit_other"))},
        {"demo/_C" + SUFFIX.replace("-linux", "x-linux"): importable},
    ],
    ids=lambda files: "".join(files) or "none",
)
def test_a_module_that_is_none(tmp_path, bare, files):
    files = {name: content() if callable(content) else content for name, content in files.items()}
    report, works = judged(wheel(tmp_path, {"demo/__init__.py": "from . import _C", **files}), bare)
    assert (report.outcome, report.codes, works) == (INCOMPATIBLE, ["module-missing"], False)


def test_a_module_for_another_python_with_its_source_beside_it(tmp_path, bare):
    files = {
        "demo/__init__.py": "from . import _C",
        "demo/_C.py": "",
        "demo/_C.cpython-37m-x86_64-linux-gnu.so": importable(),
    }
    report, works = judged(wheel(tmp_path, files), bare)
    assert (report.outcome, works) == (FITS, True)


def test_numpy_1_is_found_in_cython_and_behind_a_module(tmp_path, bare):
    bare.unpack(wheel(tmp_path, name="numpy", version="2.1.0"))
    cython = 'void* t = PyTraceBack_Here; const char* m = "numpy.core.multiarray failed to import";'
    behind = library("typedef void PyObject; void* PyCapsule_GetPointer();" + NUMPY1, "libnp.so")
    for binary, files in (
        (importable(cython), {}),
        (importable(needs=[behind], flags=rpath("$ORIGIN")), {"demo/libnp.so": behind}),
    ):
        report, _ = judged(package(tmp_path, binary, files, metadata="Requires-Dist: numpy"), bare)
        assert (report.outcome, report.codes) == (INCOMPATIBLE, ["numpy-abi"])


def test_a_broken_pin_shows_at_both_ends_if_the_required_package_is_native(tmp_path, bare):
    bare.unpack(package(tmp_path, importable(), name="native"), wheel(tmp_path, name="pure"))
    for required, codes in (("pure", []), ("native", ["version-conflict"])):
        path = package(tmp_path, importable(), metadata=f"Requires-Dist: {required}>=2")
        assert judged(path, bare)[0].codes == codes
        assert whlfit("doctor", required, *bare.option).codes == codes


def test_a_packages_own_version_check(tmp_path, env):
    env.unpack(wheel(tmp_path, name="xformers", version="0.0.32.post2"))
    old, new = (
        extension_wheel(tmp_path / "index", name="flash_attn", version=v)
        for v in ("2.8.2", "2.8.3")
    )
    assert whlfit("check", new, *env.option).codes == ["version-conflict"]
    chosen = whlfit("resolve", "flash-attn", "--index", old.parent, *env.option).part["chosen"]
    assert chosen["version"] == "2.8.2"
    env.unpack(new)
    assert whlfit("doctor", *env.option).outcome == INCOMPATIBLE
    off = {"XFORMERS_IGNORE_FLASH_VERSION_CHECK": "1"}
    assert whlfit("doctor", *env.option, env=off).outcome == FITS


def test_with_no_torch_or_a_wrong_one_an_extra_that_lacks_a_library_is_no_error(tmp_path, bare):
    files = {
        "demo/__init__.py": "import torch\nfrom . import _C\n",
        f"demo/_C{SUFFIX}": extension(),
        f"demo/sound/_C{SUFFIX}": extension(needs=[library("", "libsound.so")]),
    }
    path = wheel(tmp_path, files, metadata="Requires-Dist: torch")
    assert whlfit("check", path, *bare.option).codes == ["package-missing"]
    assert whlfit("check", path, *described("2.2.2+cu121")).codes == ["torch-mismatch"]


@pytest.mark.parametrize(("line", "codes"), [(1765, ["torch-untested"]), (1723, [])])
def test_assertions_date_a_build_that_declares_no_torch(tmp_path, env, line, codes):
    mark = f' INTERNAL ASSERT FAILED at "/x/include/c10/core/TensorImpl.h":{line}, please report'
    binary = extension(needs=[section(mark.encode(), ".rodata")])
    assert judged(extension_wheel(tmp_path, binary=binary), env)[0].codes == codes


def test_what_the_rules_say_it_needs_as_it_runs(tmp_path, env):
    rules = tmp_path / "rules.json"
    path = wheel(tmp_path, tag="py3-none-any")
    options = [path, "--rules", rules, *env.option]
    rules.write_text(
        '{"packages": [{"name": "demo", "opens_libraries": ["libm.so.6", "libgone.so"]}]}'
    )
    assert [f["message"] for f in whlfit("check", *options).problems] == ["libgone.so is not found"]
    compiled = package(tmp_path, importable())
    assert whlfit("check", compiled, *options[1:]).codes == ["library-missing"]
    with_copy = package(
        tmp_path / "whole", importable(), {"demo.libs/libgone-1a2b.so": library("")}
    )
    assert whlfit("check", with_copy, *options[1:]).codes == []
    rules.write_text(
        '{"packages": [{"name": "demo", "opens_libraries": ["libgone.so|libm.so.6"]}]}'
    )
    assert whlfit("check", *options).codes == []
    rules.write_text(
        '{"packages": [{"name": "demo", "opens_libraries": ["libgone.so"], "prebuilt_in": ["demo-bin"]}]}'
    )
    assert whlfit("check", *options).commands[0].startswith("whlfit install demo-bin")
    prebuilt = wheel(tmp_path, name="demo_bin", tag="py3-none-any")
    assert whlfit("check", prebuilt, *options).codes == []
    rules.write_text(
        rules.read_text().replace('"prebuilt_in"', '"prebuilt_for": ">=2", "prebuilt_in"')
    )
    report = whlfit("check", prebuilt, *options)
    assert (report.codes, "demo-bin" in str(report.commands)) == (["library-missing"], False)
    rules.write_text('{"packages": [{"name": "demo", "needs_nvcc": true}]}')
    assert whlfit("check", *options, env={"CUDA_HOME": tmp_path}).codes == ["build-toolkit"]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").touch()
    assert whlfit("check", *options, env={"CUDA_HOME": tmp_path}).codes == []


def test_a_replaced_dependency_is_tried_with_the_code_of_its_users(tmp_path, bare):
    def base(version, symbol):
        lent = library(exports(symbol), "libbase.so")
        return lent, wheel(tmp_path, {"base/libbase.so": lent}, "base", version)

    lent, old = base("1.0", "base_add")
    user = importable(uses("base_add"), needs=[lent], flags=rpath("$ORIGIN/../base"))
    files = {f"demo/other/_C{SUFFIX}": importable()}
    bare.unpack(old, package(tmp_path, user, files, metadata="Requires-Dist: base"))
    assert whlfit("check", base("2.0", "base_sum")[1], *bare.option).says("will no longer load")


def test_libraries_of_dependencies_may_need_each_other(tmp_path, bare):
    util = library("", "libutil9.so")
    net = library("", "libnet9.so", [util])
    for name, content in (("util9", util), ("net9", net)):
        files = {
            f"{name}/__init__.py": LOADS.format(f"'lib{name}.so'"),
            f"{name}/lib{name}.so": content,
        }
        bare.unpack(wheel(tmp_path, files, name))
    files = {"demo/__init__.py": "import util9, net9\nfrom . import _C"}
    requires = "Requires-Dist: util9\nRequires-Dist: net9"
    path = package(tmp_path, importable(needs=[util, net]), files, metadata=requires)
    report, works = judged(path, bare)
    assert (report.outcome, works) == (FITS, True)


@pytest.mark.parametrize("lender", ["shared-boost", "boostlib"])
@pytest.mark.parametrize("member", [f"demo/_C{SUFFIX}", "demo/lib/libunused.so"])
def test_a_dependency_that_is_named_after_the_missing_library(tmp_path, bare, lender, member):
    files = {"demo/libfine.so": library(""), member: importable(needs=gone("libboost_py.so.1"))}
    path = wheel(tmp_path, files, metadata=f"Requires-Dist: {lender}>=1")
    assert whlfit("check", path, *bare.option).outcome == UNKNOWN
    bare.unpack(path)
    (command,) = whlfit("doctor", "--offline", *bare.option).commands
    assert f"install '{lender}>=1'" in command


def test_a_dependency_may_be_there_as_another_build(tmp_path, bare):
    lent = library("", "libbase.so")
    files = {"base/__init__.py": LOADS.format("'libbase.so'"), "base/libbase.so": lent}
    user = {"demo/__init__.py": "import base\nfrom . import _C"}
    bare.unpack(wheel(tmp_path, files, "base_gpu"))
    bare.unpack(package(tmp_path, importable(needs=[lent]), user, metadata="Requires-Dist: base"))
    assert (whlfit("doctor", *bare.option).outcome, bare.import_error()) == (FITS, "")


def test_a_binding_is_not_blamed_for_the_library_that_it_binds(tmp_path, bare):
    bare.unpack(wheel(tmp_path, name="protobuf", version="5"))
    binary = importable(needs=gone("libprotobuf.so.99"))
    bare.unpack(package(tmp_path, binary, metadata="Requires-Dist: protobuf<4"))
    assert "apt" in whlfit("doctor", "--offline", *bare.option).commands[0]


@pytest.mark.parametrize(
    ("torch", "needs", "advised"),
    [("2.8.0+cu128", "torch", False), ("2.8.0+xpu", "torch", True), ("2.8.0+cu128", "six", True)],
)
def test_intels_runtime_is_not_advised_where_torch_cannot_use_it(tmp_path, torch, needs, advised):
    files = {
        "demo/libdemo_xpu.so": library("", needs=[library("", "libsycl.so.8")]),
        "demo/xpu.py": "import ctypes\ndef start(): ctypes.CDLL('libdemo_xpu.so')",
    }
    path = package(tmp_path, importable(), files, metadata=f"Requires-Dist: {needs}")
    report = whlfit("check", path, *described(torch))
    assert (report.outcome, report.says("libsycl.so.8 is not found")) == (FITS, advised)


def test_a_stray_module_for_another_python_is_not_blamed_beside_a_wrong_torch(tmp_path, env):
    binary = extension("2.1.2+cu121")
    ops = patched(binary, "--set-soname", "libops.so")
    files = {"demo/libops.so": ops, "demo/extra/_C.cpython-38-x86_64-linux-gnu.so": binary}
    path = wheel(tmp_path, files, metadata="Requires-Dist: torch")
    assert whlfit("check", path, *env.option).codes == ["torch-mismatch"]


@pytest.mark.parametrize(("is_used", "status"), [(True, 1), (False, 0)])
def test_a_wrong_manylinux_tag_counts_only_for_a_library_in_use(tmp_path, is_used, status):
    absent = [] if is_used else [library("", "libabsent.so")]
    libc = library(exports("pthread_create"), "libc.so.6", versions="GLIBC_2.34 { global: *; };")
    files = {"demo/libnew.so": library(uses("pthread_create"), needs=[libc, *absent])}
    path = package(tmp_path, importable(), files, tag=TAG.replace("linux", "manylinux_2_24"))
    report = whlfit("check", "--strict", path)
    assert (report.exit, report.says("glibc 2.24, but libnew.so needs 2.34")) == (status, True)
