"""The cache: no secret in it or in the output, no fact that outlives its file, and a limit."""

import base64
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from support.binaries import importable, noise, package, uses, wheel
from support.program import FITS, INCOMPATIBLE, PROGRAM, described, text, whlfit

SECRET = "s3cr3tW0RD"


def leaks(*arguments, **options):
    """The output in each form, and the files of the cache, that hold the secret."""
    results = [text(*arguments, form, **options) for form in ("--json", "--verbose")]
    texts = [(result.stdout + result.stderr).encode() for result in results]
    texts += [path.read_bytes() for path in Path("home/.cache").rglob("*") if path.is_file()]
    return [line for one in texts for line in one.splitlines() if SECRET.encode() in line]


@pytest.mark.parametrize(
    "login",
    [f"me:{SECRET}", SECRET, f"me:{SECRET}/x+y=", f"me:12/{SECRET}", f"j.doe:12/{SECRET}", f"j.doe:/{SECRET}", f"{SECRET}/x:y", f"me:a {SECRET}",
     f"me:{SECRET}#x?y", f"me@corp.com:{SECRET}@x", f'me:"\\é{SECRET}'],
)  # fmt: skip
def test_a_login_is_never_shown_or_kept(tmp_path, server, login):
    index = server.index("demo", wheel(tmp_path)).replace("//", f"//{login}@")
    for command in ("resolve", "download"):
        assert leaks(command, "demo", "--index", index, *described()) == []
    assert leaks("resolve", "absent", *described(), env={"PIP_INDEX_URL": index}) == []
    assert leaks("check", f"{index}/demo-1-py3-none-any.whl", *described()) == []
    assert leaks("resolve", f"demo @ {index}/x.tar.gz", *described()) == []
    assert leaks("env", index) == []


@pytest.mark.parametrize(
    ("folder", "query", "variables"),
    [("/simple", f"?token={SECRET}", {}), ("/simple", f"?a=1&x={SECRET}", {}), (f"/{SECRET}/simple", "", {}),
     (f"/t/dx-{SECRET}-1/simple", "", {}), (f"/t/to-a{SECRET}bbb-1/simple", "", {}), (f"/glpat-{SECRET}aaaBBB/simple", "", {}),
     (f"/a-{SECRET}/simple", "", {"CI_JOB_TOKEN": f"a-{SECRET}"})],
)  # fmt: skip
def test_nor_is_a_token_elsewhere_in_a_url(tmp_path, server, folder, query, variables):
    url = server.add(wheel(tmp_path), folder) + query
    server.files[f"{folder}/demo/"] = f'<a href="{url}">'.encode()
    options = ["demo", "--index", server.url + folder + query, *described()]
    for command in (["resolve"], ["download"], ["index", "list"], ["index", "export"]):
        assert leaks(*command, *options, env=variables) == []
    assert whlfit("download", *options, env=variables).outcome == FITS
    printed = text("resolve", *options, env=variables)
    assert (printed.returncode, printed.stdout, "holds a token" in printed.stderr) == (3, "", True)


@pytest.mark.parametrize(
    ("token", "place"),
    [
        ("Ab3dEf9h-Jk2LmN0p_Qr5StUv8", "/simple?k={}"),
        ("correcthorsebattery", "/{}/simple"),
        ("tkqzhwxmbvlrpafd", "/t/{}/simple"),
    ],
)
def test_tokens_that_look_less_like_one(server, token, place):
    index = server.url + place.format(token)
    printed = text(
        "resolve",
        "demo",
        "--index",
        index,
        "--json",
        *described(),
        env={"DEPLOY_KEY": "correcthorsebattery"},
    )
    assert "demo" in printed.stdout
    assert token not in printed.stdout + printed.stderr


@pytest.mark.parametrize(("digits", "is_token"), [(32, True), (40, False), (48, True)])
def test_hex_digits_in_an_indexs_path(tmp_path, server, digits, is_token):
    word = ("0123456789abcdef" * 3)[:digits]
    index = server.repository(f"/priv/{word}/simple", wheel(tmp_path))
    url = whlfit("resolve", "demo", "--index", index, *described()).part["chosen"]["url"]
    assert (word not in url) == is_token


@pytest.mark.parametrize(
    "folder",
    [
        "/py3/t/transformers",
        "/mjun0812",
        "/pkg@1.x",
        "/packages/" + "5e" * 30,
        "/SageAttention2Plus",
        "/wheels-Py310Cu121",
    ],
)
def test_an_ordinary_url_is_printed_whole(tmp_path, server, folder):
    url = server.add(wheel(tmp_path, name="transformers"), folder) + "?ref=release-2024-10-01"
    variables = {"GIT_AUTHOR_NAME": "mjun0812", "CACHE_KEY": "transformers"}
    assert whlfit("resolve", url, *described(), env=variables).part["chosen"]["url"] == url


def test_a_login_without_a_scheme_is_not_shown():
    variables = {"PIP_INDEX_URL": f"me:{SECRET}@127.0.0.1:1/simple"}
    assert leaks("resolve", "demo", *described(), env=variables) == []


def test_cleaning_spares_a_folder_with_the_users_files():
    notes = Path("own/wheels", "a" * 32, "notes.txt")
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    assert text("cache", "clean", "--cache-dir", "own").returncode == 0
    assert notes.exists()
    for limit in ("nan", "99999999999"):
        assert text("cache", "show", "--cache-limit", limit).returncode == 2


def test_cleaning_takes_a_download_with_no_wheels_name(tmp_path, server):
    server.files["/latest"] = wheel(tmp_path).read_bytes()
    whlfit("check", f"{server.url}/latest", "--full", *described())
    assert list(Path("home/.cache/whlfit/wheels").iterdir())
    text("cache", "clean")
    assert not list(Path("home/.cache/whlfit/wheels").iterdir())


def test_a_token_that_cannot_be_told_from_a_name_stays_out_of_the_cache(tmp_path, server):
    options = [
        "demo",
        "--index",
        server.repository("/opensesame/simple", wheel(tmp_path)),
        *described(),
    ]
    url = whlfit("resolve", *options).part["chosen"]["url"]
    assert whlfit("resolve", *options, "--offline").part["chosen"]["url"] == url
    assert subprocess.run(["grep", "-rq", "opensesame", "home/.cache"]).returncode == 1


def test_an_installers_own_message_gives_no_token_away(scene):
    scene.server.hooks["/private/"] = lambda _: (500, {}, b"")
    index = f"{scene.server.url}/private/{SECRET}/simple"
    variables = {
        "PIP_INDEX_URL": index,
        "UV_DEFAULT_INDEX": index,
        "PIP_RETRIES": 0,
        "UV_HTTP_RETRIES": 0,
    }
    assert leaks("install", scene.wheel(needs=["other"]), *scene.env.option, env=variables) == []


def test_links_with_a_login_work_every_time(tmp_path, server):
    url = server.add(wheel(tmp_path)).replace("//", f"//me:{quote(SECRET)}@")
    expected = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    server.hooks["whl"] = lambda seen: (
        None if seen.headers["Authorization"] == expected else (401, {}, b"")
    )
    server.files["/simple/demo/"] = f'<a href="{url}">'.encode()
    options = ["download", "demo", "--index", f"{server.url}/simple", *described()]
    assert (leaks(*options), whlfit(*options).outcome) == ([], FITS)


def test_facts_do_not_outlive_a_file_of_the_same_date_and_size(tmp_path, server, bare):
    binary = importable(uses("sched_yield"))
    good = package(tmp_path / "good", binary, compression=0)
    bad = package(tmp_path / "bad", binary.replace(b"sched_yield", b"sched_gone1"), compression=0)
    assert good.stat().st_size == bad.stat().st_size
    for path, outcome in ((good, FITS), (bad, INCOMPATIBLE)):
        server.hooks["whl"] = lambda _, path=path: (
            200,
            {"Last-Modified": "Thu, 01 Jan 1970 00:00:01 GMT"},
            path.read_bytes(),
        )
        assert whlfit("check", f"{server.url}/{path.name}", *bare.option).outcome == outcome


def fetch(url, *options):
    assert whlfit("check", url, "--full", *described(), *options).outcome == FITS


def cached_wheels():
    return sorted(path.name.split("-")[0] for path in Path("home/.cache").rglob("*.whl"))


def test_one_copy_serves_all_urls_of_a_wheel(tmp_path, server):
    path = wheel(tmp_path)
    for number in range(3):
        fetch(server.add(path, f"/mirror{number}") + f"?Signature={number}")
    assert cached_wheels() == ["demo"]


def test_the_wheel_that_went_unused_longest_makes_room(tmp_path, server):
    urls = {name: server.add(wheel(tmp_path, {"data": noise(400_000)}, name)) for name in "abc"}
    for name in "abac":
        fetch(urls[name], "--cache-limit", "0.001")
    assert cached_wheels() == ["a", "c"]
    fetch(urls["b"], "--cache-limit", "0")
    assert cached_wheels() == ["b"], "the one in use stays"


def test_it_is_shown_and_cleaned(tmp_path, server):
    fetch(server.add(wheel(tmp_path, {"data": noise(400_000)})))
    own = wheel(tmp_path / "home/.cache/whlfit/wheels/mine", name="mine")
    shown = whlfit("cache", "show")
    assert (shown["wheel_files"], shown["bytes"] > 400_000, shown["limit"]) == (1, True, 10**10)
    cleaned = whlfit("cache", "clean")
    assert (cleaned["removed_bytes"], cleaned["bytes"], own.exists()) == (shown["bytes"], 0, True)


def test_cleaning_spares_an_install_that_is_under_way(scene):
    clean = f"import subprocess\nsubprocess.run([{str(PROGRAM)!r}, 'cache', 'clean'], check=True)"
    scene.publish(init=clean)
    assert (scene.install("demo").exit, scene.version().split()[-1]) == (0, "1.0")
