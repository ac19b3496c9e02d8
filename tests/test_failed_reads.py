"""What was not read, or could not be, is never taken for good news, and harms nothing else."""

import signal
import zipfile

import pytest
from support.binaries import ballast, importable, library, noise, package, uses, wheel
from support.program import FITS, INCOMPATIBLE, UNKNOWN, described, whlfit
from support.server import sha256
from support.torches import Environment, extension_wheel

WRONG = "0" * 64
ALWAYS_READ_WHOLE = 512 << 10


def of_size(folder, size):
    """A wheel of exactly this many bytes."""

    def build(filling):
        return wheel(folder, {"demo/data.bin": noise(filling)}, compression=zipfile.ZIP_STORED)

    guess = size - 2000
    path = build(guess + size - build(guess).stat().st_size)
    assert path.stat().st_size == size
    return path


# Hashes


@pytest.mark.parametrize("scheme", ["http", "file"])
@pytest.mark.parametrize(
    ("size", "options"), [(20_000, []), (ALWAYS_READ_WHOLE, []), (1 << 20, ["--full"])]
)
def test_a_hash_is_checked_where_the_whole_file_is_read(tmp_path, server, scheme, size, options):
    path = of_size(tmp_path, size)
    url = server.add(path) if scheme == "http" else path.as_uri()
    good = whlfit("check", f"{url}#sha256={sha256(path.read_bytes())}", *described(), *options)
    assert (good.outcome, "sha256" in good["not_checked"]) == (FITS, False)
    bad = whlfit("check", f"{url}#sha256={WRONG}", *described(), *options)
    assert (bad.exit, bad.codes) == (2, ["wheel-corrupt"])


def test_a_hash_that_was_not_checked_is_said_to_be_so(tmp_path, server):
    path = of_size(tmp_path, ALWAYS_READ_WHOLE + 1)
    url = server.add(path)
    assert "sha256" not in whlfit("check", url, *described())["not_checked"]
    for cache in ("empty", "warm"):
        report = whlfit("check", f"{url}#sha256={WRONG}", *described())
        assert (report.outcome, "sha256" in report["not_checked"]) == (FITS, True), cache
    assert whlfit("check", f"{url}#sha256={WRONG}", *described(), "--full").exit == 2


def test_a_hash_in_a_requirements_file_is_checked(tmp_path, server):
    (tmp_path / "r.txt").write_text(f"demo @ {server.add(wheel(tmp_path))}#sha256={WRONG}\n")
    report = whlfit("check", "-r", "r.txt", *described())
    assert (report.exit, report.codes) == (2, ["wheel-corrupt"])


@pytest.mark.parametrize("size", [20_000, 1 << 20])
def test_resolve_checks_the_listed_hash_or_says_that_it_did_not(tmp_path, server, size):
    (tmp_path / "urls.txt").write_text(f"{server.add(of_size(tmp_path, size))}#sha256={WRONG}\n")
    report = whlfit("resolve", "demo", "--index", "urls.txt", *described())
    if size > ALWAYS_READ_WHOLE:
        assert (report.outcome, "sha256" in report["not_checked"]) == (FITS, True)
    else:
        assert (report.part["chosen"], "wheel-corrupt" in report.codes) == (None, True)


# One input that cannot be read


def damaged_deep_inside(folder):
    """Its large library does not link, which makes whlfit read on as far as the damage."""
    binary = importable(uses("gone"), needs=[library("", "libgone.so.1"), ballast()])
    path = package(folder, binary, name="bad")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)
    return path


def cut_short(folder):
    path = wheel(folder, name="bad")
    path.write_bytes(path.read_bytes()[:-30])
    return path


def failing_with(status):
    def make(folder, server):
        server.hooks["/bad-"] = lambda _: (status, {}, b"")
        return server.add(wheel(folder, name="bad"))

    return make


UNREADABLE = {
    "absent": lambda folder, _: folder / "bad-1.0-py3-none-any.whl",
    "cut short": lambda folder, _: cut_short(folder),
    "damaged deep inside": lambda folder, _: damaged_deep_inside(folder),
    "damaged deep inside, by URL": lambda folder, server: server.add(damaged_deep_inside(folder)),
    "a wrong hash": lambda folder, server: (
        f"{server.add(wheel(folder, name='bad'))}#sha256={WRONG}"
    ),
    "404": failing_with(404),
    "502": failing_with(502),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_wheel_costs_the_others_nothing(tmp_path, server, env, kind):
    good = extension_wheel(tmp_path, name="good")
    old = extension_wheel(tmp_path, "2.1.2+cu121", name="old")
    expected = whlfit("check", good, old, *env.option)["wheels"]
    report = whlfit("check", good, UNREADABLE[kind](tmp_path, server), old, *env.option)
    assert len(report.get("wheels", [])) == 3
    first, bad, last = report["wheels"]
    assert [first, last] == expected
    assert (bad["verdict"] != "fits", bad["findings"] != []) == (True, True)
    assert report.exit == (2 if bad["verdict"] is None else 1)


def test_an_unreadable_wheel_costs_other_requirements_nothing(tmp_path, env):
    index = ["--index", damaged_deep_inside(tmp_path / "index").parent, *env.option]
    wheel(tmp_path / "index", name="good")
    resolved = whlfit("resolve", "bad", "good", *index)
    assert [bool(result["chosen"]) for result in resolved["results"]] == [False, True]
    (tmp_path / "r.txt").write_text("bad\ngood\n")
    checked = whlfit("check", "-r", "r.txt", *index)
    assert [part["verdict"] == "fits" for part in checked.get("wheels", [])] == [False, True]
    assert 0 not in (resolved.exit, checked.exit)


# A server that fails part of the way


@pytest.mark.parametrize("command", ["check", "resolve"])
@pytest.mark.parametrize("member", ["demo/plugins.py", "demo/libextra.so"])
def test_a_502_is_not_a_fit_and_is_not_remembered(tmp_path, server, command, member):
    """Only plugins.py shows that the library which cannot load is needed."""
    files = {
        "demo/__init__.py": "from . import _C, plugins\n",
        "demo/before.bin": noise(400_000),
        "demo/plugins.py": "import ctypes\nctypes.CDLL(__file__[:-10] + 'libextra.so')\n",
        "demo/between.bin": noise(400_001),
        "demo/libextra.so": library("", needs=[library("", "libgone.so.1")]),
        "demo/after.bin": noise(400_002),
    }
    path, env = package(tmp_path, importable(), files), Environment(tmp_path / "env", None)
    subject = {
        "check": [server.add(path)],
        "resolve": ["demo", "--index", server.index("demo", path)],
    }
    arguments = [command, *subject[command], *env.option]
    assert whlfit(*arguments, "--cache-dir", "other").outcome == INCOMPATIBLE

    with zipfile.ZipFile(path) as archive:
        offset = archive.getinfo(member).header_offset
    server.hooks["whl"] = lambda seen: (502, {}, b"") if offset in seen.span else None
    assert whlfit(*arguments).outcome in (UNKNOWN, INCOMPATIBLE)
    server.hooks.clear()
    healthy = whlfit(*arguments)
    assert (healthy.outcome, "library-missing" in healthy.codes) == (INCOMPATIBLE, True)
    env.unpack(path)
    assert "libgone.so.1" in env.import_error()


# A caller that ignores SIGCHLD, as some job runners do, and so hides every child's exit status


def ignore_sigchld():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


@pytest.mark.parametrize("command", ["env", "check", "doctor"])
def test_ignoring_sigchld_changes_no_report(tmp_path, env, fake_driver, command):
    arguments = [command, *[extension_wheel(tmp_path)] * (command == "check"), *env.option]
    usual, ignoring = whlfit(*arguments), whlfit(*arguments, preexec_fn=ignore_sigchld)
    assert (usual.exit, ignoring.exit, ignoring) == (0, 0, usual)


@pytest.mark.parametrize(("failure", "exit"), [("", 0), ("cuLaunchKernel:crash", 1)])
def test_ignoring_sigchld_changes_no_probe(fake_driver, failure, exit):
    report = whlfit("probe", "--no-python", env={"FAKE_FAIL": failure}, preexec_fn=ignore_sigchld)
    assert (report.exit, report.codes) == (exit, ["probe-failed"] * exit)


@pytest.mark.parametrize(("source", "exit"), [("", 0), ("raise SystemError", 1)])
def test_ignoring_sigchld_changes_no_install(tmp_path, source, exit):
    env, path = Environment(tmp_path / "env"), wheel(tmp_path, {"demo/__init__.py": source})
    report = whlfit("install", path, "--offline", *env.option, preexec_fn=ignore_sigchld)
    assert (report.exit, (env.site / "demo/__init__.py").exists()) == (exit, exit == 0)


@pytest.mark.parametrize("digits", [63, 8])
def test_a_hash_that_is_cut_short_is_refused(tmp_path, server, digits):
    path = wheel(tmp_path)
    url = f"{server.add(path)}#sha256={sha256(path.read_bytes())[:digits]}"
    report = whlfit("check", url, *described())
    assert (report.exit, report.codes) == (2, ["wheel-corrupt"])


def test_an_older_wheel_is_not_quietly_taken_for_one_that_fails_to_come(tmp_path, server):
    index = server.index("demo", wheel(tmp_path), wheel(tmp_path, version="1.1"))
    server.hooks[r"demo-1\.1"] = lambda _: (502, {}, b"")
    report = whlfit("resolve", "demo", "--index", index, *described())
    assert (report["verdict"], report.codes) == ("risky", ["source-unavailable"])


def test_a_wrong_hash_in_a_listing_costs_other_answers_nothing(tmp_path, server, env):
    newer = extension_wheel(tmp_path, version="2.0")
    server.index("plain", wheel(tmp_path, name="plain"))
    options = ["--index", server.index("demo", newer), *env.option]
    server.files[f"/files/{newer.name}"] += b"changed"
    report = whlfit("resolve", "demo", "plain", *options)
    assert (report.exit, [bool(part["chosen"]) for part in report["results"]]) == (2, [False, True])
    env.unpack(extension_wheel(tmp_path, "2.1.2+cu121"))
    assert whlfit("doctor", *options).codes == ["torch-mismatch"]


def test_a_server_that_stops_serving_ranges_is_not_remembered(tmp_path, server):
    files = {
        "a.bin": noise(17 << 20),
        "demo/_C.so": importable(uses("gone")),
        "z.bin": noise(18 << 20),
    }
    path = wheel(tmp_path, files)
    with zipfile.ZipFile(path) as archive:
        (offset,) = [m.header_offset for m in archive.infolist() if m.filename.endswith(".so")]
    arguments = ["check", server.add(path), *Environment(tmp_path / "env", None).option]
    whole = (200, {}, path.read_bytes())
    server.hooks["whl"] = lambda seen: whole if offset in seen.span and seen.span.start else None
    assert whlfit(*arguments).outcome == UNKNOWN
    server.hooks.clear()
    assert whlfit(*arguments).outcome == INCOMPATIBLE


@pytest.mark.parametrize("password", ["secret#ab", "ab#secret", "ab/secret", "secret?ab"])
def test_a_password_that_spoils_its_url_is_not_printed(server, password):
    place = server.url.replace("//", f"//user:{password}@")
    for arguments in (
        ["check", f"{place}/a-1-py3-none-any.whl"],
        ["resolve", "a", "--index", place],
    ):
        report = whlfit(*arguments, *described())
        assert (report.exit != 0, report.says("secret")) == (True, False)
