"""A large library is read at its two ends, and the answer is that of a whole read."""

import functools
import resource
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import pytest
from support.binaries import (
    CXX,
    NUMPY1,
    NUMPY2,
    ballast,
    container,
    exports,
    importable,
    library,
    noise,
    package,
    patched,
    rpath,
    section,
    table,
    uses,
    wheel,
)
from support.program import FITS, INCOMPATIBLE, RISKY, UNKNOWN, described, text, whlfit
from support.streams import DEFLATERS, deflated_again
from support.torches import extension, extension_wheel

DT_HASH = 4
STUB = b"\x7fELF" + bytes(800)
LONG_PATH = "$ORIGIN/" + "long" * 50


def link_facts(report):
    return [{**one, "gpu_code": None} for one in report.part["libraries"]]


def three_ways(server, path, *options, command="check"):
    """By URL, as a file and in full. Afterwards `server.sent` is what the first took."""
    server.sent = 0
    ways = ([server.add(path)], [path], [path, "--full"])
    return [whlfit(command, *way, *options) for way in ways]


def agreed(server, path, *options):
    """The report by URL, once the other two ways have given the same."""
    reports = three_ways(server, path, *options)
    by_url, as_file, full = [(r.outcome, r.codes, r.part["libraries"]) for r in reports]
    assert by_url == as_file == full
    return reports[0]


# Link facts


@pytest.mark.parametrize("moved", [False, True], ids=["as linked", "after patchelf"])
@pytest.mark.parametrize("layout", ["gnu", "sysv", "both", "gold", "lld"])
def test_the_two_ends_give_what_the_whole_does(tmp_path, server, env, layout, moved):
    options = [f"-Wl,--hash-style={layout}"]
    if layout in ("gold", "lld"):
        linker = shutil.which(f"ld.{layout}") or pytest.skip(f"ld.{layout} is not installed")
        options = [f"-B{Path(linker).parent}", f"-fuse-ld={layout}", "-fno-use-linker-plugin"]
        options += ["-nodefaultlibs", "-l:libc.so.6", "-lstdc++"]
    binary = extension(needs=[ballast(12 << 20)], options=options)
    if moved:
        binary = patched(binary, "--set-rpath", LONG_PATH)
    path = extension_wheel(tmp_path, binary=binary)
    by_url, as_file, full = map(link_facts, three_ways(server, path, command="inspect"))
    assert by_url == as_file == full
    assert "libc10.so" in full[0]["needed"]
    assert agreed(server, path, *env.option).outcome == FITS
    assert server.sent < path.stat().st_size / 5


def test_a_name_that_is_left_in_the_strings_is_not_needed(tmp_path, server, bare):
    needing = importable(needs=[library("", "libgone.so"), ballast()])
    for binary in (needing, patched(needing, "--remove-needed", "libgone.so")):
        path = package(tmp_path, binary)
        report = agreed(server, path, *bare.option)
        assert server.sent < path.stat().st_size / 3
        bare.unpack(path)
        assert report.outcome == (INCOMPATIBLE if bare.import_error() else FITS)
        assert (report.outcome == FITS) == (binary != needing)


def test_a_search_path_is_handed_down_through_a_large_library(tmp_path, server, bare):
    """As in opencv: only the module has a path to the bundled libraries."""
    deepest = library(exports("deep"), "libdeep.so")
    middle = library(uses("deep") + exports("middle"), "libmiddle.so", [deepest, ballast()])
    binary = importable(uses("middle"), needs=[middle, ballast()])
    files = {"demo.libs/libdeep.so": deepest, "demo.libs/libmiddle.so": middle}
    path = package(
        tmp_path, patched(binary, "--force-rpath", "--set-rpath", "$ORIGIN/../demo.libs"), files
    )
    assert agreed(server, path, *bare.option).outcome == FITS
    bare.unpack(path)
    assert not bare.import_error()


def test_a_needed_library_is_found_under_an_odd_name(tmp_path, server, bare):
    odd = library(exports("odd"), "libssl.so.1.0.2k")
    binary = importable(uses("odd"), needs=[odd, ballast()], flags=rpath("$ORIGIN"))
    path = package(tmp_path, binary, {"demo/libssl.so.1.0.2k": odd})
    assert agreed(server, path, *bare.option).outcome == FITS


def test_a_flag_at_the_end_of_a_library_with_gpu_code_is_seen(tmp_path, server, bare):
    code = section(container("sm_90") + container("sm_90", payload=noise(4 << 20)))
    path = package(tmp_path, importable(needs=[code], flags=["-Wl,-z,nodlopen"]))
    assert agreed(server, path, *bare.option).codes == ["library-refused"]


@pytest.mark.parametrize(("marks", "outcome"), [(NUMPY1, INCOMPATIBLE), (NUMPY2, FITS)])
def test_numpy_is_told_from_the_middle_of_a_library(tmp_path, server, bare, marks, outcome):
    bare.unpack(wheel(tmp_path, name="numpy", version="2.1.0"))
    bulk = [ballast(9 << 20, ".text"), ballast(7 << 20)]
    path = package(tmp_path, importable(marks, needs=bulk))
    assert agreed(server, path, *bare.option).outcome == outcome


@pytest.mark.parametrize("deflater", ["zlib 0", "zlib, fixed blocks", "ISA-L 0", "libdeflate 6"])
def test_any_deflater_gives_the_same_answer(tmp_path, server, bare, deflater):
    bulk = section(noise(2 << 20).hex().encode(), ".ballast")
    binary = patched(importable(uses("gone"), needs=[bulk]), "--set-rpath", LONG_PATH)
    path = deflated_again(package(tmp_path, binary), DEFLATERS[deflater])
    assert agreed(server, path, *bare.option).part["libraries"][0]["missing_symbols"] == ["gone"]


def test_where_the_end_is_out_of_reach_it_is_unknown_and_nothing_is_missing(tmp_path, server, bare):
    """The dynamic segment lies in the middle, before a great deal of debugging information."""
    sides = [ballast(140 << 20), ballast(141 << 20, ".debug_info")]
    large = library(exports("shared"), "liblarge.so", sides)
    binary = importable(uses("shared"), needs=[large], flags=rpath("$ORIGIN"))
    path = package(tmp_path, binary, {"demo/liblarge.so": large}, compresslevel=0)
    report = whlfit("check", server.add(path), *bare.option)
    assert (report.outcome, set(report.codes)) == (UNKNOWN, {"unverified"})
    assert [one["loads"] for one in report.part["libraries"]] == [None, None]
    assert whlfit("check", path, *bare.option).outcome == FITS


def crowded_library(count, name_length, flags=()):
    """Its one undefined symbol, `gone`, and its versions' names lie among those of its exports."""
    names = [f"name{number}".ljust(name_length, "x") for number in range(count)]
    lines = "".join(f".globl {name}\\n{name}: .byte 0\\n" for name in names)
    source = f'__asm__(".data\\n{lines}.text");\n' + uses("gone")
    return names, library(
        source, "libcrowd.so", flags=["-s", *flags], versions="V1 { global: *; };"
    )


@pytest.mark.parametrize(
    ("count", "name_length", "hash_style"), [(7000, 2000, "gnu"), (230_000, 12, "sysv")]
)
def test_each_export_of_a_crowded_library_is_found(
    tmp_path, server, bare, count, name_length, hash_style
):
    names, crowd = crowded_library(count, name_length, [f"-Wl,--hash-style={hash_style}"])
    wanted = uses(*names[:: count // 500], names[-1], "absent")
    binary = importable(wanted, needs=[crowd], flags=rpath("$ORIGIN"))
    path = package(tmp_path, binary, {"demo/libcrowd.so": crowd})
    libraries = agreed(server, path, *bare.option).part["libraries"]
    assert [one["missing_symbols"] for one in libraries] == [["absent", "gone"], ["gone"]]
    assert [one["missing_versions"] for one in libraries] == [[], []]


# ELF files that are never loaded


def test_a_hash_table_with_no_buckets_is_no_damage(tmp_path, bare):
    """A linker leaves one in a static program, and the loader takes it for no exports."""
    elf = library("", "libempty.so", flags=["-Wl,--hash-style=sysv"])
    at = table(elf, DT_HASH)
    files = {"demo/libempty.so": elf[:at] + bytes(4) + elf[at + 4 :]}
    path = package(tmp_path, importable(needs=[elf], flags=rpath("$ORIGIN")), files)
    assert whlfit("check", path, *bare.option).outcome == FITS
    bare.unpack(path)
    assert not bare.import_error()


@pytest.mark.parametrize("size", [0, 1 << 20])
@pytest.mark.parametrize("name", ["demo-1.0.data/scripts/tool", "demo/tests/libcut.so"])
@pytest.mark.parametrize("beside_module", [False, True])
def test_a_damaged_file_that_is_never_loaded_spoils_nothing(
    tmp_path, server, bare, name, size, beside_module
):
    files = {name: library("", needs=[ballast(size + 9000)])[: size + 3000]}
    path = package(tmp_path, importable(), files) if beside_module else wheel(tmp_path, files)
    assert agreed(server, path, *bare.option).outcome == FITS
    assert whlfit("inspect", path).exit == 0
    bare.unpack(path)
    assert not bare.import_error()


def test_a_damaged_sample_beside_a_module_spoils_nothing(tmp_path, server, bare):
    path = package(tmp_path, importable(), {"demo/resources/sample.so": importable()[:3000]})
    assert agreed(server, path, *bare.option).outcome == FITS


def test_a_damaged_library_that_is_loaded_is_an_error(tmp_path, server, bare):
    needed = library(exports("shared"), "libcut.so")
    binary = importable(uses("shared"), needs=[needed], flags=rpath("$ORIGIN"))
    path = package(tmp_path, binary, {"demo/libcut.so": needed[:3000]})
    report = agreed(server, path, *bare.option)
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["library-missing"])
    assert report.says("cut short")


@pytest.mark.parametrize("is_needed", [False, True])
def test_damaged_gpu_code_counts_where_its_library_is_needed(tmp_path, server, bare, is_needed):
    code = section(container("sm_90", payload=noise(5000))[:-800])
    kernels = library(exports("shared"), "libkernels.so", [code])
    binary = importable(needs=[kernels] * is_needed, flags=rpath("$ORIGIN"))
    path = package(tmp_path, binary, {"demo/libkernels.so": kernels})
    report = agreed(server, path, *bare.option)
    assert (report.exit, report.codes) == ((2, ["wheel-corrupt"]) if is_needed else (0, []))
    assert report.says("GPU code is damaged") == is_needed
    assert [one["loads"] for one in report.part["libraries"]] == [True, True]


@pytest.mark.parametrize(("name", "exit_code"), [("fast.so", 2), ("demo/lib/libcore.so", 1)])
def test_a_damaged_file_that_is_all_of_a_package_does_not_fit(
    tmp_path, server, bare, name, exit_code
):
    path = wheel(tmp_path, {name: importable()[:3000]})
    assert [report.exit for report in three_ways(server, path, *bare.option)] == [exit_code] * 3


def test_a_program_has_undefined_symbols_among_its_hashed_ones(tmp_path):
    """One whose address is taken, where the program is not position-independent."""
    source = "int puts(const char*); void* taken; int main() { taken = puts; return 0; }"
    command = [CXX, "-no-pie", "-fno-pie", "-Wl,--hash-style=gnu", "-x", "c", "-", "-o", "tool"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    path = wheel(tmp_path, {"demo/bin/tool": (tmp_path / "tool").read_bytes()})
    tool = whlfit("inspect", path).part["libraries"][0]
    assert (tool["program"], "puts" in tool["undefined_symbols"]) == (True, True)
    assert ", a program)" in text("inspect", path).stdout


def test_check_says_that_programs_are_left_out(tmp_path, server, bare):
    for name, is_program in [("demo-1.0.data/scripts/tool", True), ("demo/table", False)]:
        path = wheel(tmp_path / name, {name: library("", needs=[ballast(1 << 20)])})
        reports = three_ways(server, path, *bare.option)
        assert ["programs" in report["not_checked"] for report in reports] == [is_program] * 3


def test_a_program_is_inspected_by_url_too(tmp_path, server):
    path = wheel(tmp_path, {"demo/bin/tool": extension(needs=[ballast()])})
    by_url, as_file, full = map(link_facts, three_ways(server, path, command="inspect"))
    assert (by_url, as_file, len(full)) == (full, full, 1)


# GPU code


def with_gpu_code(*containers):
    return importable(needs=[section(b"".join(containers))])


def bulk_for(target, megabytes):
    """Containers of 200 KB each, as of many source files."""
    return b"".join(container(target, payload=noise(200_000 + n)) for n in range(5 * megabytes))


@pytest.mark.parametrize(("megabytes", "is_read"), [(4, True), (12, False)])
def test_a_part_of_one_container_rules_out_no_gpu(tmp_path, megabytes, is_read):
    targets = ("sm_90", "sm_75", "sm_80")
    path = package(tmp_path, with_gpu_code(container(*targets, payload=noise(megabytes << 20))))
    serves = whlfit("check", path, *described())["serves"]
    assert "sm_75" in serves["gpus"]
    assert bool(serves["narrowed_by"]) == is_read


def test_the_first_container_settles_it_and_the_report_says_how_much_was_seen(tmp_path, server):
    binary = with_gpu_code(container("sm_80", "sm_90"), bulk_for("sm_100", 12))
    path = package(tmp_path, binary)
    short, _, full = three_ways(server, path, command="inspect")
    sample = {"sass": ["sm_80", "sm_90"], "ptx": [], "complete": False, "percent_seen": 1}
    assert short.part["libraries"][0]["gpu_code"].items() >= sample.items()
    assert full.part["libraries"][0]["gpu_code"]["sass"] == ["sm_80", "sm_90", "sm_100"]
    report = agreed(server, path, *described(), "--gpu", "H100")
    assert (report.outcome, report.part["gpu_percent_seen"]) == (FITS, 1)
    assert server.sent < 1 << 20
    said = text("check", path, *described(), "--gpu", "H100").stdout
    assert ("1% of its GPU code" in said, "GPUs: at least" in said) == (True, True)
    assert "at least" not in text("check", path, "--full", *described(), "--gpu", "H100").stdout


def test_code_further_in_is_found_by_a_sample(tmp_path, server):
    path = package(tmp_path, with_gpu_code(bulk_for("sm_80", 20), bulk_for("sm_90", 20)))
    report = agreed(server, path, *described(), "--gpu", "H100")
    assert (report.outcome, report.part["gpu_percent_seen"] < 10) == (FITS, True)
    assert server.sent < path.stat().st_size / 10


def test_code_behind_a_large_text_is_sampled_from_the_end(tmp_path, server):
    code = section(bulk_for("sm_90", 10))
    path = package(tmp_path, importable(needs=[ballast(20 << 20, ".text"), code]))
    assert agreed(server, path, *described(), "--gpu", "H100").part["serves"] == "sm_90"
    assert server.sent < path.stat().st_size / 10


@pytest.mark.parametrize(("gpu", "outcome"), [("H100", FITS), ("T4", INCOMPATIBLE)])
def test_all_is_read_where_no_sample_settles_it(tmp_path, server, gpu, outcome):
    bulk = container("sm_80", payload=noise(10 << 20))
    path = package(tmp_path, with_gpu_code(container("sm_80"), container("sm_90"), bulk))
    report = agreed(server, path, *described(), "--gpu", gpu)
    assert (report.outcome, report.part["gpu_percent_seen"]) == (outcome, 100)


def test_a_first_container_with_no_code_does_not_end_or_stall_the_search(tmp_path, server):
    code = section(container() + bulk_for("sm_80", 10))
    path = package(tmp_path, importable(needs=[ballast(5 << 20, ".text"), code]))
    assert agreed(server, path, *described(), "--gpu", "H100").outcome == INCOMPATIBLE


def test_code_beside_a_small_section_is_not_taken_for_its_own(tmp_path, server):
    beside = section(bulk_for("sm_90", 2), ".rodata")
    code = section(container("sm_80", payload=noise(100_000)))
    bulk = [ballast(12 << 20, ".text"), beside, code, ballast(11 << 20)]
    path = package(tmp_path, importable(needs=bulk))
    assert agreed(server, path, *described(), "--gpu", "H100").outcome == INCOMPATIBLE


@pytest.mark.parametrize("is_stub", [False, True])
def test_the_driver_is_judged_where_no_kernel_was_seen(tmp_path, server, is_stub):
    runtime = library("", "libcudart.so.12")
    code = section(container("sm_80", payload=STUB if is_stub else noise(20 << 20)))
    binary = importable(needs=[runtime, code], flags=rpath("$ORIGIN"))
    path = package(tmp_path, binary, {"demo/libcudart.so.12": runtime})
    options = [*described("2.4.0+cpu"), "--driver", "470.57.02"]
    assert agreed(server, path, *options).codes == ["driver-too-old"]


def test_the_driver_is_judged_where_the_runtime_is_linked_in(tmp_path, bare):
    options = [*bare.option, "--gpu", "A100", "--driver", "470.82"]
    with_ptx = package(tmp_path, with_gpu_code(container("sm_80", "compute_80", ptx_isa=(8, 7))))
    assert whlfit("check", with_ptx, *options).codes == ["driver-too-old"]
    without = package(tmp_path, with_gpu_code(container("sm_80")))
    assert whlfit("check", without, *options)["not_checked"] == ["driver"]


def test_a_sample_that_is_not_read_on_leaves_the_gpu_unchecked(tmp_path, bare):
    code = [container("sm_80", payload=noise((1 << 20) + n)) for n in range(12)]
    path = package(tmp_path, importable(uses("gone"), needs=[section(b"".join(code))]))
    report = whlfit("check", path, *bare.option, "--gpu", "H100")
    assert (report.codes, "gpu" in report["not_checked"]) == (["symbol-missing"], True)


def test_one_librarys_code_does_not_serve_another(tmp_path, server):
    other = library("void* PyInit__other;", needs=[section(bulk_for("sm_80", 4))])
    path = package(tmp_path, with_gpu_code(container("sm_90")), {"demo/_other.so": other})
    report = agreed(server, path, *described(), "--gpu", "H100")
    assert (report.outcome, report.says("_other.so has no code")) == (RISKY, True)


@pytest.mark.parametrize(
    ("code", "outcome"),
    [(STUB, FITS), (STUB + b".text.kernel", INCOMPATIBLE)],
    ids=["stub", "kernel"],
)
def test_a_container_with_no_kernel_is_listed_and_not_judged(tmp_path, server, code, outcome):
    path = package(tmp_path, with_gpu_code(container("sm_52", payload=code)))
    report = agreed(server, path, *described(), "--gpu", "H100")
    assert (report.outcome, "gpu" in report["not_checked"]) == (outcome, outcome == FITS)
    assert whlfit("inspect", path).part["libraries"][0]["gpu_code"]["sass"] == ["sm_52"]


def test_a_stub_serves_no_gpu(tmp_path, server):
    stub = container("sm_90", "compute_90", payload=STUB)
    path = package(tmp_path, with_gpu_code(stub, bulk_for("sm_80", 10)))
    assert agreed(server, path, *described(), "--gpu", "H100").outcome == INCOMPATIBLE


def test_a_container_that_only_a_sample_saw_can_be_probed(tmp_path, bare, fake_driver):
    code = section(bulk_for("sm_90", 10))
    path = package(tmp_path, importable(needs=[ballast(20 << 20, ".text"), code]))
    report = whlfit("check", path, *bare.option, "--probe")
    assert (report.outcome, report.says("loaded")) == (FITS, True)


# Requests


def test_reading_on_fetches_nothing_twice(tmp_path, server):
    path = package(tmp_path, with_gpu_code(bulk_for("sm_80", 30)))
    assert agreed(server, path, *described(), "--gpu", "H100").outcome == INCOMPATIBLE
    fetched = [seen.span for seen in server.requests if len(seen.span) < path.stat().st_size]
    assert sum(map(len, fetched)) < 1.01 * path.stat().st_size


@pytest.mark.parametrize("after_inspect", [False, True])
def test_download_does_not_fetch_by_parts_what_it_will_fetch_whole(tmp_path, server, after_inspect):
    path = package(tmp_path, with_gpu_code(container("sm_80", "sm_90", payload=noise(20 << 20))))
    if after_inspect:
        whlfit("inspect", server.add(path))
    listing = tmp_path / "urls.txt"
    listing.write_text(server.add(path))
    options = ["demo", "--index", listing, *described(), "--gpu", "H100"]
    assert whlfit("download", *options, "-d", tmp_path / "out").outcome == FITS
    assert server.sent < 1.4 * path.stat().st_size
    # What that run left unread is not held against a later one.
    assert whlfit("resolve", *options).outcome == FITS


def test_many_remote_wheels_need_few_open_files(tmp_path, server, bare):
    files = {"data.bin": noise(2_200_000)}
    urls = [server.add(package(tmp_path, importable(), files, f"p{n}")) for n in range(50)]
    limited = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (40, 40))
    assert whlfit("check", *urls, *bare.option, preexec_fn=limited).outcome == FITS


def test_small_libraries_come_in_few_requests(tmp_path, server, bare):
    files = {f"demo/part{n}/_C.so": importable(needs=[ballast(9000)]) for n in range(400)}
    files |= {"demo/data.bin": noise(2 << 20)}
    report = whlfit("check", server.add(wheel(tmp_path, files)), *bare.option)
    assert (report.outcome, len(report.part["libraries"])) == (FITS, 400)
    assert len(server.requests) < 15


def test_large_libraries_are_asked_for_side_by_side(tmp_path, server, bare):
    files = {f"demo/part{n}/_C.so": importable(needs=[ballast(1 << 20)]) for n in range(4)}
    path = wheel(tmp_path, files)
    with zipfile.ZipFile(path) as archive:
        starts = {archive.getinfo(name).header_offset for name in list(files)[1:]}
    together = threading.Barrier(len(starts), timeout=20)

    def wait_for_the_others(seen):
        if seen.span.start in starts:
            together.wait()

    server.hooks["whl"] = wait_for_the_others
    assert whlfit("check", server.add(path), *bare.option).outcome == FITS
    assert (together.broken, starts <= {seen.span.start for seen in server.requests}) == (
        False,
        True,
    )
