"""Libraries that the loader refuses for what they are, and look-alikes that it takes.

Each wheel is judged, then unpacked and imported, and the import's word is the truth."""

import functools
import os
import struct
import subprocess

import pytest
from support.binaries import (
    ARCH,
    CP,
    CXX,
    ballast,
    exports,
    importable,
    library,
    module,
    package,
    rpath,
    uses,
    wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, described, whlfit

x86_only = pytest.mark.skipif(ARCH != "x86_64", reason="ISA levels are x86-64's")
BESIDE = rpath("$ORIGIN")
MAIN = "int main(void) { return 0; }"
AS_PROGRAM = ["-rdynamic", "-Wl,--unresolved-symbols=ignore-all"]


def judge_then_import(env, path):
    """The reports of check and doctor, and whether the package really imports."""
    reports = [whlfit("check", path, *env.option)]
    env.unpack(path)
    reports.append(whlfit("doctor", "demo", "--offline", *env.option))
    return reports, env.run("-c", "import demo")


def assert_refused(env, path, loaders_words, code="library-refused"):
    reports, real = judge_then_import(env, path)
    assert (real.returncode, loaders_words in real.stderr) == (1, True), real.stderr
    for report in reports:
        assert (report.outcome, set(report.codes)) == (INCOMPATIBLE, {code})
        (entry,) = [lib for lib in report.part["libraries"] if "/_C." in lib["path"]]
        assert (entry["required"], entry["loads"]) == (True, False)


def assert_loads(env, path):
    reports, real = judge_then_import(env, path)
    assert real.returncode == 0, real.stderr
    for report in reports:
        assert (report.outcome, report.codes) == (FITS, [])


# Each of these takes `build`, which is `importable` or `library`, and gives what that builds.


def thread_storage(size, model):
    body = f"__thread char scratch[{size}]; char* where(void) {{ return scratch; }}"
    return lambda build: build(body, flags=[f"-ftls-model={model}"])


def misaligned(build):
    """The last segment's offset in the file and its address no longer agree within a page."""
    elf = bytearray(build(""))
    (table,), (count,) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<H", elf, 56)
    last = max(at for at in range(table, table + 56 * count, 56) if elf[at : at + 4] == b"\1\0\0\0")
    (offset,) = struct.unpack_from("<Q", elf, last + 8)
    struct.pack_into("<Q", elf, last + 8, offset + 8)
    elf[offset:offset] = bytes(8)
    return bytes(elf)


def isa_level(level):
    """No processor has level 5, so one level is refused wherever the tests run."""

    def needed(bit):
        return struct.pack("<III", 0xC0008002, 4, 1 << bit)

    def make(build):
        elf = build("", flags=["-Wl,-z,x86-64-v4"])
        start = elf.index(needed(3)[:8])
        return elf[:start] + needed(level - 1) + elf[start + 12 :]

    return make


@functools.lru_cache(None)
def runtime_of(sanitizer):
    path = subprocess.check_output([CXX, f"-print-file-name=lib{sanitizer}.so"], text=True).strip()
    if not os.path.isabs(path):
        pytest.skip(f"the compiler has no lib{sanitizer}")
    return os.path.realpath(path)


def sanitized(kind, sanitizer):
    def make(build):
        runtime = runtime_of(sanitizer)
        flags = [f"-fsanitize={kind}", runtime, *rpath(os.path.dirname(runtime))]
        return build("int twice(int* value) { return *value * 2; }", flags=flags)

    return make


REFUSED = {
    "static TLS": (thread_storage(1 << 17, "initial-exec"), "static TLS block"),
    "misaligned": (misaligned, "aligned"),
    "ISA level": (isa_level(5), "ISA level"),
    "AddressSanitizer": (sanitized("address", "asan"), "ASan runtime does not come first"),
    "ThreadSanitizer": (sanitized("thread", "tsan"), "static TLS block"),
    "PIE": (lambda build: build(MAIN, flags=["-pie", *AS_PROGRAM]), "executable"),
    "program": (lambda build: build(MAIN, flags=["-no-pie", *AS_PROGRAM]), "executable"),
    "nodlopen": (lambda build: build("", flags=["-Wl,-z,nodlopen"]), "cannot be dlopen()ed"),
}
TAKEN = {
    "a little static TLS": thread_storage(64, "initial-exec"),
    "much dynamic TLS": thread_storage(1 << 20, "global-dynamic"),
    "UndefinedBehaviorSanitizer": sanitized("undefined", "ubsan"),
    "nodelete": lambda build: build("", flags=["-Wl,-z,nodelete,-z,now"]),
    "2 MiB segments": lambda build: build("", flags=["-Wl,-z,max-page-size=0x200000"]),
    "an interpreter, as libc has": lambda build: build(
        'const char interpreter[] __attribute__((section(".interp"))) = "/lib/ld.so";'
    ),
}
REFUSED_KINDS = [
    pytest.param(kind, marks=[x86_only] if kind == "ISA level" else []) for kind in REFUSED
]


def as_module(folder, make):
    return package(folder, make(importable))


def as_large_module(folder, make):
    return package(folder, make(functools.partial(importable, needs=[ballast()])))


def as_needed_library(folder, make):
    user = importable(needs=[library("", "libpart.so")], flags=BESIDE)
    return package(folder, user, {"demo/libpart.so": make(library)})


@pytest.mark.parametrize("place", [as_module, as_large_module, as_needed_library])
@pytest.mark.parametrize("kind", REFUSED_KINDS)
def test_what_the_loader_refuses_is_refused(tmp_path, bare, kind, place):
    make, loaders_words = REFUSED[kind]
    assert_refused(bare, place(tmp_path, make), loaders_words)


@pytest.mark.parametrize("kind", TAKEN)
def test_what_the_loader_takes_fits(tmp_path, bare, kind):
    assert_loads(bare, as_module(tmp_path, TAKEN[kind]))


@x86_only
@pytest.mark.parametrize("level", [2, 3, 4])
def test_an_isa_level_is_held_against_this_processor(tmp_path, bare, level):
    reports, real = judge_then_import(bare, as_module(tmp_path, isa_level(level)))
    for report in reports:
        assert report.codes == (["library-refused"] if real.returncode else [])


def test_a_program_that_is_only_shipped_is_no_fault(tmp_path, bare):
    files = {"demo/bin/tool": library(MAIN, flags=["-pie"])}
    assert_loads(bare, package(tmp_path, importable(), files))


@pytest.mark.parametrize(
    ("page", "gpu", "outcome", "severities"),
    [
        (4096, [], FITS, {"note"}),
        (4096, ["--gpu", "A100"], FITS, {"note"}),
        (4096, ["--gpu", "GH200"], RISKY, {"warning"}),
        (65536, [], FITS, set()),
        (65536, ["--gpu", "GH200"], FITS, set()),
    ],
)
def test_small_pages_on_aarch64(tmp_path, page, gpu, outcome, severities):
    """An aarch64 kernel may have 64 KiB pages, and Grace systems usually do."""
    elf = bytearray(module(flags=["-nostdlib", f"-Wl,-z,max-page-size={page}"]))
    elf[18] = 183
    files = {"demo/_C.so": bytes(elf)}
    path = wheel(tmp_path, files, tag=f"{CP}-{CP}-linux_aarch64")
    report = whlfit("check", path, *described("2.6.0+cpu"), "--arch", "aarch64", *gpu)
    assert (report.outcome, report.severities("library-refused")) == (outcome, severities)


def with_front(folder, kind, own="", back=None):
    """The module needs `work` from libfront.so, which names libback.so as its filtee."""
    user = importable(uses("work"), needs=[library(exports("work"), "libfront.so")], flags=BESIDE)
    files = {
        "demo/libfront.so": library(own, "libfront.so", flags=[f"-Wl,--{kind}=libback.so", *BESIDE])
    }
    if back is not None:
        files["demo/libback.so"] = library(back, "libback.so")
    return package(folder, user, files)


@pytest.mark.parametrize("kind", ["filter", "auxiliary"])
def test_a_filtee_supplies_symbols(tmp_path, bare, kind):
    assert_loads(bare, with_front(tmp_path, kind, back=exports("work")))


@pytest.mark.parametrize("kind", ["filter", "auxiliary"])
def test_a_symbol_that_the_filtee_lacks_too_is_missing(tmp_path, bare, kind):
    assert_refused(bare, with_front(tmp_path, kind, back=""), "symbol: work", "symbol-missing")


def test_an_auxiliary_filtee_may_be_absent(tmp_path, bare):
    assert_loads(bare, with_front(tmp_path, "auxiliary", own=exports("work")))


def test_a_filters_filtee_may_not_be_absent(tmp_path, bare):
    path = with_front(tmp_path, "filter", own=exports("work"))
    assert_refused(bare, path, "libback.so: cannot open", "library-missing")


def with_copies(folder, copies):
    """The module needs `work` from libmath.so. `copies` maps a level, or None, to a library."""
    needs = [library(exports("work"), "libmath.so")]
    user = importable(uses("work"), needs=needs, flags=rpath("$ORIGIN/lib"))
    files = {
        f"demo/lib/{f'glibc-hwcaps/x86-64-v{level}/' if level else ''}libmath.so": content
        for level, content in copies.items()
    }
    return package(folder, user, files)


@pytest.fixture
def math():
    """libmath.so with the symbol, and without."""
    if tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split("."))) < (2, 33):
        pytest.skip("this glibc has no glibc-hwcaps folders")
    return library(exports("work"), "libmath.so"), library("", "libmath.so")


@x86_only
@pytest.mark.parametrize("layout", ["alone", "before a plain copy", "beside a higher level"])
def test_a_library_in_a_hwcaps_folder_is_found(tmp_path, bare, math, layout):
    good, lacking = math
    others = {
        "alone": {},
        "before a plain copy": {None: lacking},
        "beside a higher level": {5: isa_level(5)(library)},
    }
    assert_loads(bare, with_copies(tmp_path, {2: good, **others[layout]}))


@x86_only
def test_a_hwcaps_copy_hides_the_plain_one(tmp_path, bare, math):
    good, lacking = math
    reports, real = judge_then_import(bare, with_copies(tmp_path, {2: lacking, None: good}))
    assert "undefined symbol: work" in real.stderr
    assert [report.outcome for report in reports] == [INCOMPATIBLE, INCOMPATIBLE]


@x86_only
def test_a_hwcaps_folder_above_this_processor_is_not_searched(tmp_path, bare, math):
    path = with_copies(tmp_path, {5: math[0]})
    assert_refused(bare, path, "libmath.so: cannot open", "library-missing")
