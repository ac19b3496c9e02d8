"""Which files of an editable package's sources are the package, held to Python's own import."""

import json

import pytest
from support.binaries import SUFFIX, importable, library, module, uses, wheel
from support.program import FITS, RISKY, whlfit
from support.state import write_files

HOOK = """import importlib.util, sys
MAPPING = {{"demo": "{}"}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
sys.meta_path.append(Finder)
"""


def package_in(folder, is_broken):
    """Its `_C` never loads, and only a broken one imports it."""
    write_files(folder, {"__init__.py": "from . import _C" * is_broken})
    (folder / f"_C{SUFFIX}").write_bytes(importable(needs=[library("", "libgone.so")]))
    (folder / f"other{SUFFIX}").write_bytes(module(name="other"))


def install(env, sources, pointers, name="demo"):
    write_files(env.site, pointers)
    write_files(
        env.site / f"{name}-1.dist-info",
        {
            "METADATA": f"Name: {name}\nVersion: 1\n",
            "RECORD": "".join(f"{name},,\n" for name in pointers),
            "direct_url.json": json.dumps(
                {"url": sources.as_uri(), "dir_info": {"editable": True}}
            ),
        },
    )


def agree(env, is_broken, name="demo"):
    really_fails = env.run("-Bc", f"import {name}").returncode != 0
    return (really_fails, whlfit("doctor", *env.option).exit) == (is_broken, int(is_broken))


@pytest.mark.parametrize("is_broken", [False, True])
@pytest.mark.parametrize(
    ("way", "real", "copy"),
    [
        ("path", "python/demo", "old/demo"),
        ("path", "old/demo", "python/demo"),
        ("path", "demo", "docs/demo"),
        ("linked sources", "python/demo", "demo"),
        ("tree of links", "python/demo", "demo"),
        ("hook", "python/demo", "old/demo"),
        ("hook", "old/demo", "python/demo"),
        ("hook", "source/lib", "docs/demo"),
    ],
)
def test_of_two_folders_the_install_says_which_counts(tmp_path, bare, way, real, copy, is_broken):
    home = tmp_path / "source"
    package_in(home / real, is_broken)
    package_in(home / copy, not is_broken)
    pointers = {"demo.pth": f"{(home / real).parent}\n"}
    if way == "hook":
        pointers = {"demo.pth": "import demo_finder\n", "demo_finder.py": HOOK.format(home / real)}
    elif way == "tree of links":
        (home / "build/links/demo").mkdir(parents=True)
        for path in (home / real).iterdir():
            (home / "build/links/demo" / path.name).symlink_to(path)
        pointers = {"demo.pth": f"{home}/build/links\n"}
    elif way == "linked sources":
        (tmp_path / "link").symlink_to(home)
        home = tmp_path / "link"
    install(bare, home, pointers)
    assert agree(bare, is_broken)


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_script_under_a_later_root_does_not_take_the_name(tmp_path, bare, is_broken):
    home = tmp_path / "source"
    package_in(home / "src/demo", is_broken)
    write_files(home, {"demo.py": ""})
    install(bare, home, {"demo.pth": f"{home}/src\n{home}\n"})
    assert agree(bare, is_broken)


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_package_in_a_namespace_has_its_whole_name(tmp_path, bare, is_broken):
    home = tmp_path / "source"
    package_in(home / "src/acme/demo", is_broken)
    package_in(home / "old/acme/demo", not is_broken)
    install(bare, home, {"demo.pth": f"{home}/src\n"})
    assert agree(bare, is_broken, "acme.demo")


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_copy_under_the_root_is_no_main_module_of_a_project_with_another_name(
    tmp_path, bare, is_broken
):
    home = tmp_path / "source"
    package_in(home / "demo", is_broken)
    package_in(home / "old/demo", not is_broken)
    install(bare, home, {"thing.pth": f"{home}\n"}, "thing")
    assert agree(bare, is_broken)


@pytest.mark.parametrize("is_broken", [False, True])
@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_tree_of_links_may_hold_a_namespace(tmp_path, bare, link, is_broken):
    home = tmp_path / "source"
    package_in(home / "src/acme/demo", is_broken)
    package_in(home / "old/acme/demo", not is_broken)
    links = home / "build/__editable__.demo-1"
    (links / "acme/demo").mkdir(parents=True)
    for path in (home / "src/acme/demo").iterdir():
        getattr(links / "acme/demo" / path.name, link)(path)
    install(bare, home, {"demo.pth": f"{links}\n"})
    assert agree(bare, is_broken, "acme.demo")


@pytest.mark.parametrize(
    ("stray", "source", "is_broken"),
    [
        (f"old/demo/_C{SUFFIX}", "try: from . import _C\nexcept ImportError: pass", False),
        (f"old/demo/_C{SUFFIX}", "try: import torch._C\nexcept ImportError: pass", False),
        (f"examples/_C{SUFFIX}", "def never(): import _C", False),
        ("tools/libtool.so", "", False),
        (f"out/_C{SUFFIX}", "sys.path.append(home + '/out')\nimport _C", True),
        (f"out/_C{SUFFIX}", "__path__.append(home + '/out')\nfrom . import _C", True),
        (
            f"out/_C{SUFFIX}",
            "from importlib.util import *\n"
            f"module_from_spec(spec_from_file_location('_C', home + '/out/_C{SUFFIX}'))",
            True,
        ),
        ("lib/libcore.so", "import ctypes\nctypes.CDLL(home + '/lib/libcore.so')", True),
    ],
)
def test_a_library_outside_the_package_counts_only_where_it_is_used(
    tmp_path, bare, stray, source, is_broken
):
    home = tmp_path / "source"
    start = f"import sys\nhome = {str(home)!r}\n"
    write_files(home, {"src/demo/__init__.py": start + source, "old/demo/__init__.py": ""})
    (home / stray).parent.mkdir(exist_ok=True)
    build = importable if stray.endswith(SUFFIX) else lambda needs: library("", needs=needs)
    (home / stray).write_bytes(build(needs=[library("", "libgone.so")]))
    install(bare, home, {"demo.pth": f"{home}/src\n"})
    assert agree(bare, is_broken)


def test_a_library_that_may_be_opened_by_a_computed_name_is_a_warning(tmp_path, bare):
    home = tmp_path / "source"
    source = (
        f"import ctypes, pathlib\nfor p in pathlib.Path('{home}/out').iterdir(): ctypes.CDLL(p)"
    )
    write_files(home, {"src/demo/__init__.py": source, "out/libcore.so": ""})
    (home / "out/libcore.so").write_bytes(library("", needs=[library("", "libgone.so")]))
    install(bare, home, {"demo.pth": f"{home}/src\n"})
    assert (whlfit("doctor", *bare.option).outcome, bool(bare.import_error())) == (RISKY, True)


MESON_HOOK = """import importlib.util, json, sys
BUILD = '{}'
plan = json.load(open(BUILD + "/meson-info/intro-install_plan.json"))
FILES = {{"demo": next(iter(plan["python"])), "demo._C": next(iter(plan["targets"]))}}
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, FILES[name]) if name in FILES else None
sys.meta_path.insert(0, Finder)
"""


@pytest.mark.parametrize("is_broken", [False, True])
@pytest.mark.parametrize("build", ["source/build/cp3", "elsewhere"])
def test_mesons_plan_says_which_files_count(tmp_path, bare, build, is_broken):
    home, build = tmp_path / "source", tmp_path / build
    write_files(home, {"demo/__init__.py": "from . import _C"})
    plan = {
        "targets": {f"{build}/_C{SUFFIX}": {"destination": f"{{py_platlib}}/demo/_C{SUFFIX}"}},
        "python": {f"{home}/demo/__init__.py": {"destination": "{py_platlib}/demo/__init__.py"}},
    }
    write_files(build, {"meson-info/intro-install_plan.json": json.dumps(plan)})
    for folder, fails in ((build, is_broken), (home / "demo", not is_broken)):
        (folder / f"_C{SUFFIX}").write_bytes(importable(needs=[library("", "libgone.so")] * fails))
    hook = "_demo_editable_loader"
    install(bare, home, {"demo.pth": f"import {hook}\n", f"{hook}.py": MESON_HOOK.format(build)})
    assert agree(bare, is_broken)


def test_sources_that_are_gone(tmp_path, bare):
    install(bare, tmp_path / "source", {"demo.pth": f"{tmp_path}/source\n"})
    report = whlfit("doctor", *bare.option)
    assert (report.outcome, report.codes, bool(bare.import_error())) == (
        RISKY,
        ["module-missing"],
        True,
    )


def test_no_wheel_is_advised_in_place_of_the_sources(tmp_path, env):
    home = tmp_path / "source"
    write_files(home, {"demo/__init__.py": "from . import _C"})
    (home / f"demo/_C{SUFFIX}").write_bytes(importable(uses("PyGone_Function")))
    install(env, home, {"demo.pth": f"{home}\n"})
    options = ["--index", wheel(tmp_path / "index").parent, *env.option]
    (command,) = whlfit("doctor", *options).commands
    assert command.endswith(f"-e {home}")
    assert whlfit("install", "demo", "--dry-run", *options).says("your editable install")


def test_a_package_that_is_one_compiled_module_is_imported_by_that_name(tmp_path, bare):
    home = tmp_path / "source"
    write_files(home, {"tests/test_zone.py": ""})
    (home / f"_C{SUFFIX}").write_bytes(importable())
    finder = HOOK.replace('"demo"', '"_C"').replace('"/__init__.py"', repr(SUFFIX))
    pointers = {"demo.pth": "import demo_finder\n", "demo_finder.py": finder.format(home / "_C")}
    install(bare, home, pointers)
    assert (whlfit("doctor", "--import", *bare.option).outcome, bare.import_error("_C")) == (
        FITS,
        "",
    )
