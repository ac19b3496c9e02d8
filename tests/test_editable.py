"""Which files of an editable package's sources are the package, held to Python's own import."""

import json

import pytest
from support.binaries import SUFFIX, importable, library, module
from support.installs import write
from support.program import whlfit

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
    write(folder, {"__init__.py": "from . import _C" * is_broken})
    (folder / f"_C{SUFFIX}").write_bytes(importable(needs=[library("", "libgone.so")]))
    (folder / f"other{SUFFIX}").write_bytes(module(name="other"))


def install(env, sources, pointers, name="demo"):
    write(env.site, pointers)
    write(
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
    write(home, {"demo.py": ""})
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
