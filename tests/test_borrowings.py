"""What a package's Python code takes from others. Each case is also really imported."""

import json

import pytest
from support.binaries import SUFFIX, importable, library, package, wheel
from support.program import FITS, INCOMPATIBLE, RISKY, whlfit


def demo(folder, source, **options):
    files = {
        "demo/__init__.py": f"from . import _C\n{source}\n",
        "demo/compat.py": "def patch():\n    import numpy\n    numpy.float_ = float",
        "demo/helper.py": "from numpy import float_",
    }
    return package(folder, importable(), files, **options)


def numpy(folder, version, source=""):
    return wheel(folder, {"numpy/__init__.py": f"array = list\n{source}"}, "numpy", version)


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("from numpy import float_", INCOMPATIBLE),
        ("from .helper import *", INCOMPATIBLE),
        ("import numpy as np\nKIND = np.float_", INCOMPATIBLE),
        ("import numpy as np\nclass A:\n    kinds = {'a': np.float_}", INCOMPATIBLE),
        ("import numpy\ndef f(a, kind=numpy.float_): pass", INCOMPATIBLE),
        ("import numpy as np\ndef f(): return np.float_\nf()", INCOMPATIBLE),
        ("import numpy as np\nT = {}\nT.update({'f': np.float_})", INCOMPATIBLE),
        ("import numpy as np\ndef f(a: int = (np.float_,)): pass", INCOMPATIBLE),
        ("import numpy as np, sys\nlist(sys.path), sys.modules[__name__], np.float_", INCOMPATIBLE),
        ("import numpy as np\nfrom .compat import patch\npatch()\nnp.float_", FITS),
        ("import numpy as np\nnp.int0, np.float_ = int, float", FITS),
        ("import numpy as np\nfor n in ['float_']: setattr(np, n, 1)\nnp.float_", RISKY),
        ("import numpy as np\nif np.array: pass\nelif np.float_: pass", FITS),
        ("import numpy as np\ntry: pass\nexcept np.AxisError: pass", FITS),
        ("import numpy as np\n[np.float_ for _ in ()]\nassert 1, np.float_", FITS),
        ("import numpy as np\ndef f(): return np.float_", FITS),
        ("import numpy as np\nnp.float_ = float\nfrom . import helper", FITS),
        ("import numpy as np\nsetattr(np, 'float_', float)\nfrom . import helper", FITS),
        ("import numpy as np\ntry: np.float_\nexcept AttributeError: pass", FITS),
        ("import numpy as np\nif hasattr(np, 'float_'): KIND = np.float_", FITS),
        ("import numpy as np\nKIND = np.float_ if np.array is dict else float", FITS),
        ("import numpy as np\ndef f(get=lambda a=1: np.float_): pass", FITS),
        ("try: from numpy import float_\nexcept ImportError: pass", FITS),
        ("import numpy as np\nclass np: float_ = 1\nnp.float_", FITS),
        ("import numpy as np\nnp.array.__name__\n'np.float_'  # np.float_", FITS),
    ],
)
def test_a_name_that_numpy_has_dropped(tmp_path, bare, source, outcome):
    bare.unpack(numpy(tmp_path, "2.1.0"))
    path = demo(tmp_path, source)
    assert whlfit("check", path, *bare.option).outcome == outcome
    bare.unpack(path)
    assert whlfit("doctor", "--offline", *bare.option).outcome == outcome
    assert bool(bare.import_error()) == (outcome == INCOMPATIBLE)


def test_annotations_that_are_never_worked_out(tmp_path, bare):
    source = "from __future__ import annotations\nimport numpy as np\n"
    source += "a: np.float_ = 1\ndef f(b: np.float_ = 1) -> np.float_: pass"
    bare.unpack(
        numpy(tmp_path, "2.1.0"), package(tmp_path, importable(), {"demo/__init__.py": source})
    )
    assert (whlfit("doctor", *bare.option).outcome, bare.import_error()) == (FITS, "")


@pytest.mark.parametrize(
    ("version", "name", "advice"),
    [
        ("1.26.4", "float_", None),
        ("2.0.0rc1", "float_", "numpy<2"),
        ("1.26.4", "bool", "numpy<1.24"),
        ("2.0.0", "bool", None),
    ],
)
def test_a_name_counts_only_in_the_releases_that_lack_it(tmp_path, bare, version, name, advice):
    bare.unpack(numpy(tmp_path, version), demo(tmp_path, f"from numpy import {name}"))
    report = whlfit("doctor", "--offline", *bare.option)
    assert report.codes == (["version-conflict"] if advice else [])
    assert not advice or f"'{advice}'" in report.commands[-1]


def test_the_real_import_overrules_the_rules(tmp_path, bare):
    bare.unpack(numpy(tmp_path, "2.1.0", "float_ = float"), demo(tmp_path, "import demo.helper"))
    assert whlfit("doctor", "--offline", *bare.option).outcome == INCOMPATIBLE
    assert whlfit("doctor", "--import", *bare.option).outcome == FITS


@pytest.mark.parametrize(
    ("source", "outcome", "advice"),
    [
        ("from pkg_resources import parse_version", INCOMPATIBLE, "'setuptools<82'"),
        ("import packaging.version", INCOMPATIBLE, "install packaging"),
        ("import os, unheard_of", RISKY, None),
        ("import os.path, sys, itertools, _struct, xml.dom, __main__", FITS, None),
        ("def import_module(name): pass\nimport_module('torch')", FITS, None),
        ("import importlib\nimportlib.import_module(f'{__name__}._C')", FITS, None),
        ("from contextlib import suppress as s\nwith s(ImportError): import torch", FITS, None),
        ("try: import packaging\nexcept ImportError: pass", FITS, None),
        ("import sys\nif sys.version_info < (3, 8): import packaging", FITS, None),
        ("import sys\nsys.path.insert(0, __path__[0])\nimport _C as c", FITS, None),
        ("import sys\nsys.modules['unheard_of'] = sys\nimport unheard_of", FITS, None),
    ],
)
def test_a_module_that_it_imports_and_does_not_require(tmp_path, bare, source, outcome, advice):
    bare.unpack(demo(tmp_path, source))
    report = whlfit("doctor", "--offline", *bare.option)
    assert (report.outcome, bool(bare.import_error())) == (outcome, outcome != FITS)
    assert [advice in command for command in report.commands] == [True] * bool(advice)


def test_setuptools_without_pkg_resources(tmp_path, bare):
    setuptools = wheel(tmp_path, {"setuptools/__init__.py": ""}, "setuptools", "82.0.0")
    bare.unpack(setuptools, demo(tmp_path, "import pkg_resources"))
    report = whlfit("doctor", "--offline", *bare.option)
    assert (report.codes, "'setuptools<82'" in report.commands[-1]) == (["version-conflict"], True)


def test_a_dropped_module_that_another_package_brings(tmp_path, bare):
    bare.unpack(wheel(tmp_path, name="setuptools", version="82.0.0"))
    bare.unpack(wheel(tmp_path, name="pkg_resources"), demo(tmp_path, "import pkg_resources"))
    assert (whlfit("doctor", *bare.option).outcome, bare.import_error()) == (FITS, "")


def test_a_compiled_main_module_is_not_judged_by_its_siblings(tmp_path, bare):
    files = {
        f"solo{SUFFIX}": importable("#define PyInit__C PyInit_solo"),
        "solo_envs/__init__.py": "import unheard_of",
    }
    bare.unpack(wheel(tmp_path, files, "solo"))
    (bare.site / "solo/__init__.py").unlink()
    assert (whlfit("doctor", *bare.option).outcome, bare.import_error("solo")) == (FITS, "")


def test_a_missing_numpy_is_not_taken_for_numpy_2():
    paste = "No module named 'numpy'\nImportError: numpy.core.multiarray failed to import"
    assert "numpy-abi" not in whlfit("explain", input=paste).codes
    assert "numpy-abi" in whlfit("explain", input=paste.split("\n")[1]).codes


def test_a_library_that_is_searched_for_by_a_pattern(tmp_path, bare):
    rule = {"name": "demo", "opens_libraries": ["libgone*.so*"], "opens_unless_set": "DEMO_HOME"}
    rules = tmp_path / "rules.json"
    rules.write_text(json.dumps({"packages": [rule]}))
    options = [wheel(tmp_path, tag="py3-none-any"), "--rules", rules, *bare.option]
    assert whlfit("check", *options).codes == ["library-missing"]
    assert whlfit("check", *options, env={"DEMO_HOME": "/opt"}).codes == []
    (tmp_path / "libgone-7.Q16.so.10").write_bytes(library(""))
    assert whlfit("check", *options, env={"LD_LIBRARY_PATH": tmp_path}).codes == []
    rules.write_text(json.dumps({"packages": [rule | {"opens_libraries": ["libresol*.so*"]}]}))
    assert whlfit("check", *options).codes == []
