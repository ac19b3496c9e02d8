"""`resolve` and `download` read the wheel of a dependency whose library a choice links to."""

import pytest
from support.binaries import exports, importable, library, package, rpath, uses, wheel
from support.program import FITS, INCOMPATIBLE, UNKNOWN, whlfit

BASE = library(exports("base_add"), "libbase.so")


def user(folder, symbol="base_add", needs="base", version="1.0"):
    binary = importable(uses(symbol), needs=[BASE], flags=rpath("$ORIGIN/../base"))
    return package(folder, binary, version=version, metadata=f"Requires-Dist: {needs}")


def base(folder, binary=BASE, version="1.0", **options):
    return wheel(folder, {"base/libbase.so": binary} if binary else {}, "base", version, **options)


@pytest.mark.parametrize("command", ["resolve", "download"])
@pytest.mark.parametrize(
    ("symbol", "has_library", "outcome"),
    [
        ("base_add", True, FITS),
        ("base_gone", True, INCOMPATIBLE),
        ("base_add", False, INCOMPATIBLE),
    ],
)
def test_the_verdict_is_that_of_the_real_import(
    tmp_path, bare, command, symbol, has_library, outcome
):
    index = tmp_path / "index"
    wheels = user(index, symbol), base(index, has_library and BASE)
    report = whlfit(command, "demo", "--index", index, *bare.option)
    assert (report.outcome, report.says("could not be compared")) == (outcome, False)
    bare.unpack(*wheels)
    assert bool(bare.import_error()) == (outcome != FITS)


@pytest.mark.parametrize("content", [None, b"cut short"])
def test_a_dependency_that_cannot_be_read_leaves_it_unknown(tmp_path, bare, content):
    index = user(tmp_path / "index").parent
    if content:
        base(index).write_bytes(content)
    report = whlfit("resolve", "demo", "--index", index, *bare.option)
    assert (report.outcome, report.says("libraries from base")) == (UNKNOWN, True)


@pytest.mark.parametrize(
    ("needs", "also", "outcome"),
    [("base", [], INCOMPATIBLE), ("base<2", [], FITS), ("base", ["base<2"], FITS)],
)
def test_the_version_that_would_come_counts(tmp_path, bare, needs, also, outcome):
    index = user(tmp_path / "index", needs=needs).parent
    base(index)
    base(index, library("", "libbase.so"), "2.0")
    assert whlfit("resolve", "demo", *also, "--index", index, *bare.option).outcome == outcome


def test_a_dependency_may_be_named_by_its_file(tmp_path, bare):
    index = user(tmp_path / "index").parent
    line = f"base @ {base(tmp_path).as_uri()}"
    assert whlfit("resolve", "demo", line, "--index", index, *bare.option).outcome == FITS


def test_an_older_version_that_links_is_chosen(tmp_path, bare):
    index = user(tmp_path / "index").parent
    user(index, "base_gone", version="1.1")
    base(index)
    report = whlfit("resolve", "demo", "--index", index, *bare.option)
    assert report.part["chosen"]["version"] == "1.0"


def test_a_lender_may_borrow_in_turn(tmp_path, bare):
    index = user(tmp_path / "index").parent
    lowest = library(exports("low_add"), "liblow.so")
    source = exports("base_add") + uses("low_add")
    middle = library(source, "libbase.so", [lowest], rpath("$ORIGIN/../low"))
    base(index, middle, metadata="Requires-Dist: low")
    assert whlfit("resolve", "demo", "--index", index, *bare.option).outcome == UNKNOWN
    wheel(index, {"low/liblow.so": lowest}, "low")
    assert whlfit("resolve", "demo", "--index", index, *bare.option).outcome == FITS


def test_a_named_dependency_counts_in_the_version_that_is_chosen(tmp_path, bare):
    index = user(tmp_path / "index").parent
    base(index)
    broken = importable(needs=[library("", "libgone.so")])
    package(index, broken, name="base", version="1.1")
    assert whlfit("resolve", "demo", "base", "--index", index, *bare.option).outcome == FITS


@pytest.mark.parametrize(("good", "outcome"), [("1.0", FITS), ("2.0", INCOMPATIBLE)])
@pytest.mark.parametrize(
    ("needs", "names"),
    [
        ("base\nRequires-Dist: cap", "demo"),
        ("base\nRequires-Dist: cap", "demo base"),
        ("base", "demo cap"),
        ("base", "cap demo"),
    ],
)
def test_another_package_may_hold_the_dependency_back(tmp_path, bare, needs, names, good, outcome):
    index = user(tmp_path / "index", needs=needs).parent
    wheel(index, name="cap", metadata="Requires-Dist: base<2")
    for version in ("1.0", "2.0"):
        base(index, BASE if version == good else library("", "libbase.so"), version)
    assert whlfit("resolve", *names.split(), "--index", index, *bare.option).outcome == outcome


@pytest.mark.parametrize(("name", "outcome"), [("demo[gpu]", FITS), ("demo", INCOMPATIBLE)])
def test_a_dependency_under_an_extra_counts_where_that_is_asked_for(tmp_path, bare, name, outcome):
    index = user(tmp_path / "index", needs="base; extra == 'gpu'").parent
    base(index)
    assert whlfit("resolve", name, "--index", index, *bare.option).outcome == outcome


def test_a_lender_in_a_shared_folder_with_a_symbol_like_pythons(tmp_path, bare):
    index = tmp_path / "index"
    lent = library(exports("PyEnum_Check"), "libmath9.so")
    binary = importable(uses("PyEnum_Check"), needs=[lent], flags=rpath("$ORIGIN/../kit.prefix"))
    files = {"demo/__init__.py": "from . import _C", "demo/_C.abi3.so": binary}
    path = wheel(index, files, metadata="Requires-Dist: kit-first\nRequires-Dist: kit-tree")
    assert whlfit("check", path, *bare.option).outcome == UNKNOWN
    others = (
        wheel(index, name="kit_first"),
        wheel(index, {"kit.prefix/libmath9.so": lent}, "kit_tree"),
    )
    assert whlfit("resolve", "demo", "--index", index, *bare.option).outcome == FITS
    bare.unpack(path, *others)
    assert not bare.import_error()


def test_a_sibling_whose_newest_version_rules_out_the_lender(tmp_path, bare):
    index = user(tmp_path / "index", needs="base<2\nRequires-Dist: cap").parent
    wheel(index, name="cap")
    wheel(index, name="cap", version="2.0", metadata="Requires-Dist: base>=2")
    base(index)
    assert whlfit("resolve", "demo", "--index", index, *bare.option).outcome == FITS


@pytest.mark.parametrize("searches_it", [True, False])
def test_a_coming_nccl_goes_before_the_systems_older_one(tmp_path, bare, searches_it):
    new = library(exports("ncclCommGrow"), "libnccl.so.2")
    (tmp_path / "libnccl.so.2").write_bytes(library("", "libnccl.so.2"))
    search = rpath(f"{'$ORIGIN/../nvidia/nccl/lib:' * searches_it}{tmp_path}")
    binary = importable(uses("ncclCommGrow"), needs=[new], flags=search)
    path = package(tmp_path, binary, metadata="Requires-Dist: nvidia-nccl-cu12")
    report = whlfit("check", path, *bare.option)
    bare.unpack(path, wheel(tmp_path, {"nvidia/nccl/lib/libnccl.so.2": new}, "nvidia_nccl_cu12"))
    assert (report.exit == 0, bare.import_error() == "") == (searches_it, searches_it)
