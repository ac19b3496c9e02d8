"""The user's settings mean what they mean to their installer. The real pip and uv are asked too."""

import base64
import json
import re
import subprocess
from pathlib import Path

import pytest
import tomllib
from support.binaries import wheel
from support.program import described, text, whlfit
from support.server import Server, sha256, tls_context
from support.state import write_files
from support.torches import Environment

USER = "home/.config/pip/pip.conf"


def pure(version, name="demo", **options):
    return wheel(
        Path("wheels").absolute(), name=name, version=version, tag="py3-none-any", **options
    )


class World:
    """Three indexes that have demo in versions 1, 2, and 8 and 9, and an installer to ask."""

    def __init__(self, folder, server, installer, monkeypatch):
        self.folder, self.server, self.installer, self.patch = (
            folder,
            server,
            installer,
            monkeypatch,
        )
        self.env = Environment(folder / "env", None, pip=installer == "pip")
        if installer == "uv":
            with (self.env.prefix / "pyvenv.cfg").open("a") as file:
                file.write("uv = 0.9\n")
        self.places = {
            "one": server.repository("/one", pure("1")),
            "two": server.repository("/two", pure("2")),
            "nine": server.repository("/nine", pure("8"), pure("9"), pure("10a1")),
            "empty": server.repository("/empty"),
            "server": server.url,
            "here": str(folder),
            "hash8": sha256(pure("8").read_bytes()),
        }
        server.hooks["^/flat$"] = lambda _: (
            200,
            {"Content-Type": "text/html"},
            server.files["/two/demo/"],
        )
        server.files["/sources/demo/"] = b'<a href="demo-3.tar.gz">demo-3.tar.gz</a>'
        server.hooks["/bucket/demo/"] = lambda _: (
            403,
            {},
            b"<Error><Code>AccessDenied</Code></Error>",
        )
        server.hooks["/closed/"] = lambda _: (403, {}, b"<h1>Forbidden</h1>")
        server.files["/bucket"] = b'<a href="other/">other</a>'
        server.files["/remote.txt"] = b"demo<9\n"
        monkeypatch.delenv("PIP_CONFIG_FILE")

    def set(self, settings):
        """Names in capitals are variables, and the others files."""
        for name, value in settings.items():
            text = re.sub(r"<(\w+)>", lambda match: self.places[match[1]], value)
            if name.startswith(("PIP_", "UV_", "XDG_", "SSL_", "HTTP_")):
                self.patch.setenv(name, text)
            else:
                write_files(self.folder, {name: text})

    def installers_version(self, *wanted):
        pip = [self.env.python, "-m", "pip", "install", "--retries=0", "--no-input"]
        uv = ["uv", "pip", "install", *self.env.option]
        command = [*(pip if self.installer == "pip" else uv), "--dry-run", *wanted]
        result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        taken = re.search(
            r"(?:Would install demo-|\+ demo(?:==| @ .*/demo-))([\w.]+)",
            result.stdout + result.stderr,
        )
        return taken and taken[1]

    def own_version(self, *wanted):
        report = whlfit("resolve", *wanted, *self.env.option)
        return report.part["chosen"]["version"] if report.exit == 0 else None

    def agrees(self, version, *wanted):
        wanted = wanted or ["demo"]
        assert (self.installers_version(*wanted), self.own_version(*wanted)) == (version, version)


@pytest.fixture
def pip(tmp_path, server, monkeypatch):
    return World(tmp_path, server, "pip", monkeypatch)


@pytest.fixture
def uv(tmp_path, server, monkeypatch):
    return World(tmp_path, server, "uv", monkeypatch)


def conf(text):
    return f"[global]\n{text}\n"


@pytest.mark.parametrize(
    ("settings", "version"),
    [
        ({USER: conf("  timeout = 9\n  index-url = <one>")}, "1"),
        ({USER: conf("Index_URL: <one>")}, "1"),
        ({USER: conf("--index-url=<one>")}, "1"),
        ({USER: conf("pypi-url = <one>")}, "1"),
        ({USER: "[global] # ours\r\nindex-url =\r\n  <one>\r\n"}, "1"),
        ({USER: "[DEFAULT]\nindex-url = <one>\n[global]\ntimeout = 9"}, "1"),
        ({USER: conf("index-url = <one>\nextra-index-url =\n  <empty>\n  # why\n\n  <two>")}, "2"),
        ({USER: "[install]\nindex-url = <one>", "env/pip.conf": conf("index-url = <two>")}, "1"),
        ({USER: conf("index-url = <one>\n[download]\nindex-url = <two>")}, "1"),
        ({USER: conf("index-url = <one>\n[install]\nindex-url =")}, "1"),
        ({USER: conf("index-url = <two>"), "env/pip.conf": conf("index-url = <one>")}, "1"),
        ({USER: conf("index-url = <one>"), "home/.pip/pip.conf": conf("index-url = <two>")}, "1"),
        ({"XDG_CONFIG_DIRS": "/none:<here>/all", "all/pip/pip.conf": conf("index-url = <one>")}, "1"),
        ({"XDG_CONFIG_HOME": "<here>/own", "own/pip/pip.conf": conf("index-url = <one>")}, "1"),
        ({"PIP_CONFIG_FILE": "<here>/p", "p": conf("index-url = <one>"), USER: conf("extra-index-url = <two>")}, "1"),
        ({"PIP_INDEX_URL": "<one>", USER: "[install]\nindex-url = <two>"}, "1"),
        ({"PIP_index_url": "<one>"}, "1"),
        ({"PIP_EXTRA_INDEX_URL": "<empty>", USER: conf("index-url = <one>\nextra-index-url = <two>")}, "1"),
        ({"PIP_INDEX_URL": "<one>", "PIP_EXTRA_INDEX_URL": "<server>/bucket <nine>"}, "9"),
        ({"PIP_INDEX_URL": "<nine>", "PIP_NO_INDEX": "yes", "PIP_FIND_LINKS": "<server>/flat"}, "2"),
        ({"PIP_INDEX_URL": "<one>", "PIP_EXTRA_INDEX_URL": "<server>/sources"}, None),
        ({"PIP_INDEX_URL": "<one>", "PIP_EXTRA_INDEX_URL": "<server>/sources", "PIP_PREFER_BINARY": "1"}, "1"),
        ({"PIP_INDEX_URL": "<one>", "PIP_EXTRA_INDEX_URL": "<server>/sources", "PIP_ONLY_BINARY": "demo"}, "1"),
        ({"PIP_INDEX_URL": "<nine>", "PIP_EXTRA_INDEX_URL": "<server>/sources"}, "9"),
        ({"PIP_INDEX_URL": "<nine>", "PIP_PRE": "1"}, "10a1"),
        ({"PIP_INDEX_URL": "<nine>", "PIP_CONSTRAINT": "c.txt", "c.txt": "demo==8"}, "8"),
        ({"PIP_INDEX_URL": "<nine>", "PIP_CONSTRAINT": "<server>/remote.txt"}, "8"),
        ({"PIP_INDEX_URL": "<nine>", "PIP_CONSTRAINT": "gone.txt"}, None),
        ({USER: conf("index-url = <nine>\nconstraint = c.txt"), "c.txt": "demo @ <one>/demo-1-py3-none-any.whl"}, "1"),
        ({"PIP_INDEX_URL": "<nine>", "UV_CONSTRAINT": "c.txt", "c.txt": "demo==8", "UV_INDEX": "<one>"}, "9"),
    ],
)  # fmt: skip
def test_pips_settings(pip, settings, version):
    pip.set(settings)
    pip.agrees(version)


def index(url, more=""):
    return f'[[index]]\nurl = "{url}"\n{more}\n'


def project(text):
    head = '[project]\nname = "app"\nversion = "1"\ndependencies = ["demo"]\nrequires-python = ">=3.12"\n'
    return head + text.replace("[[index]]", "[[tool.uv.index]]")


@pytest.mark.parametrize(
    ("settings", "version"),
    [
        ({"uv.toml": index("<one>")}, "1"),
        ({"uv.toml": index("<empty>") + index("<two>") + index("<one>")}, "2"),
        ({"uv.toml": index("<one>", 'name = "a"\nexplicit = true')}, "9"),
        ({"uv.toml": index("<server>/flat", 'format = "flat"')}, "2"),
        ({"uv.toml": index("<server>/sources")}, None),
        ({"uv.toml": index("<server>/sources/demo/", 'format = "flat"')}, None),
        ({"uv.toml": index("<here>/own", 'format = "flat"'), "own/demo-3.tar.gz": ""}, None),
        ({"uv.toml": index("<here>/own", 'format = "flat"'), "own/demo-docs.zip": ""}, "9"),
        ({"uv.toml": index("<here>/unmounted", 'format = "flat"')}, None),
        ({"UV_PROJECT": "<here>/app", "app/pyproject.toml": project(index("<one>"))}, "1"),
        ({"pyproject.toml": project('[tool.uv]\noverride-dependencies = ["demo==8"]')}, "8"),
        ({USER: conf("proxy = http://127.0.0.1:1")}, "9"),
        ({"uv.toml": index("<server>/bucket")}, None),
        ({"uv.toml": index("<server>/bucket", "ignore-error-codes = [403]")}, "9"),
        ({"uv.toml": index("<server>/closed")}, None),
        ({"uv.toml": index("<server>/closed", "ignore-error-codes = [403]")}, "9"),
        ({"uv.toml": index("<empty>", 'authenticate = "always"')}, None),
        ({"uv.toml": index("<empty>", 'authenticate = "always"'), "home/.netrc": "machine 127.0.0.1 login a password b"}, "9"),
        ({"uv.toml": 'index-strategy = "unsafe-best-match"\n' + index("<one>")}, "9"),
        ({"uv.toml": index("<one>"), "UV_INDEX_STRATEGY": "unsafe-first-match"}, "1"),
        ({"uv.toml": 'find-links = ["<server>/flat"]\n' + index("<one>")}, "2"),
        ({"uv.toml": 'extra-index-url = ["<two>"]\n[pip]\nextra-index-url = ["<one>"]'}, "1"),
        ({"uv.toml": index("<two>"), "UV_INDEX": "corp=<one>"}, "1"),
        ({"uv.toml": index("<two>", 'name = "a"'), "UV_INDEX": "a=<empty>"}, "9"),
        ({"uv.toml": index("<two>"), "UV_EXTRA_INDEX_URL": "<one>"}, "1"),
        ({"uv.toml": index("<two>"), "UV_NO_CONFIG": "1"}, "9"),
        ({"uv.toml": index("<two>"), "UV_CONFIG_FILE": "<here>/u.toml", "u.toml": index("<one>")}, "1"),
        ({"uv.toml": "", "pyproject.toml": project(index("<one>"))}, "9"),
        ({"pyproject.toml": project(index("<one>")), "home/.config/uv/uv.toml": index("<two>")}, "1"),
        ({"pyproject.toml": project(""), "home/.config/uv/uv.toml": index("<two>")}, "2"),
        ({"pyproject.toml": project('[tool.uv]\nindex = [{\n  url = "<one>",\n}]')}, "1"),
        ({"pyproject.toml": project('[tool.uv]\nconstraint-dependencies = ["demo<9"]')}, "8"),
        ({"UV_CONSTRAINT": "c.txt", "c.txt": "demo==8"}, "8"),
        ({"UV_PRERELEASE": "allow"}, "10a1"),
        ({"PIP_CONSTRAINT": "c.txt", "c.txt": "demo==8", "PIP_EXTRA_INDEX_URL": "<one>"}, "9"),
    ],
)  # fmt: skip
def test_uvs_settings(uv, settings, version):
    uv.set({"UV_DEFAULT_INDEX": "<nine>", **settings})
    uv.agrees(version)


def test_uv_asks_no_later_index_for_a_private_name(uv):
    uv.set({"uv.toml": index("<nine>", "default = true") + index("<one>")})
    assert uv.own_version("demo>1") is None
    assert not any("/nine" in seen.path for seen in uv.server.requests)
    uv.agrees(None, "demo>1")
    uv.set({"UV_INDEX_STRATEGY": "unsafe-first-match"})
    uv.agrees("9", "demo>1")


def test_private_sources_come_before_a_later_indexs_wheel(uv):
    uv.set({"uv.toml": index("<nine>", "default = true") + index("<server>/sources")})
    assert whlfit("resolve", "demo", *uv.env.option).says("only from the first index")
    uv.set({"UV_INDEX_STRATEGY": "unsafe-first-match"})
    uv.agrees(None)
    assert any(seen.path.endswith(".tar.gz") for seen in uv.server.requests)
    uv.agrees("9", "demo>3")


def test_nothing_answers_for_an_index_that_refuses(uv):
    uv.server.hooks["/one/"] = lambda _: (401, {}, b"")
    publisher = {"name": "Lab", "indexes": [{"url": uv.places["two"], "packages": ["demo"]}]}
    Path("rules.json").write_text(json.dumps({"publishers": [publisher]}))
    uv.set({"uv.toml": index("<nine>", "default = true") + index("<one>")})
    assert uv.installers_version("demo") is None
    assert whlfit("resolve", "demo", "--rules", "rules.json", *uv.env.option).exit == 3


@pytest.mark.parametrize("in_netrc", [False, True])
def test_a_listing_in_the_cache_does_not_stand_in_for_a_login(pip, in_netrc):
    expected = "Basic " + base64.b64encode(b"me:right").decode()
    pip.server.hooks["/one/"] = lambda seen: (
        None if seen.headers["Authorization"] == expected else (401, {}, b"")
    )
    for password, version, words in (("right", "1", "left out"), ("wrong", None, "not accepted")):
        if in_netrc:
            line = f"machine 127.0.0.1 login me password {password}"
            pip.set({"PIP_INDEX_URL": "<one>", "home/.netrc": line})
        else:
            pip.set({"PIP_INDEX_URL": pip.places["one"].replace("//", f"//me:{password}@")})
        pip.agrees(version)
        assert words in text("resolve", "demo", *pip.env.option).stderr


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_user_in_the_url_has_a_password_in_netrc(request, installer):
    world = request.getfixturevalue(installer)
    expected = "Basic " + base64.b64encode(b"me:right").decode()
    world.server.hooks["/one/"] = lambda seen: (
        None if seen.headers["Authorization"] == expected else (401, {}, b"")
    )
    url = world.places["one"].replace("//", "//me@")
    netrc = "machine 127.0.0.1 login me password right"
    world.set({"PIP_INDEX_URL": url, "UV_DEFAULT_INDEX": url, "home/.netrc": netrc})
    assert world.own_version("demo") == "1"


def test_a_failed_login_is_no_reason_to_take_the_public_package(pip):
    pip.server.hooks["/two/"] = lambda _: (401, {}, b"")
    pip.set({"PIP_INDEX_URL": "<one>", "PIP_EXTRA_INDEX_URL": "<two>"})
    assert whlfit("resolve", "demo", *pip.env.option).exit == 3


def test_a_listing_in_the_cache_does_not_stand_in_for_a_token(pip):
    url = pip.server.repository("/t/aB3dE5gH7jK9mN1p", pure("1"))
    pip.set({"r.txt": f"-i {url}\ndemo"})
    assert whlfit("check", "-r", "r.txt", *pip.env.option).exit == 0
    pip.server.hooks["/t/"] = lambda _: (401, {}, b"")
    assert whlfit("check", "-r", "r.txt", *pip.env.option).exit == 3


def test_a_dependency_that_is_tied_to_an_index_comes_from_no_other(uv):
    uv.server.repository("/nine", pure("1", "user", metadata="Requires-Dist: demo"))
    explicit = index("<one>", 'name = "corp"\nexplicit = true')
    sources = '[tool.uv.sources]\ndemo = { index = "corp" }\n'
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "pyproject.toml": project(sources + explicit)})
    report = whlfit("install", "user", *uv.env.option)
    assert (report.exit, report.says("Name demo in the command too")) == (1, True)
    assert not list(uv.env.prefix.rglob("demo-*"))
    assert whlfit("install", "user", "demo", *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-1.dist-info"))


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(
    ("link", "lines", "builds"),
    [
        ('href="demo-3.tar.gz"', "demo", True),
        ('href="demo-3.tar.gz"', "demo<3", False),
        ('href="demo-3.tar.gz"', "--only-binary :all:\ndemo", False),
        ('href="demo-3.tar.gz" data-yanked=""', "demo", False),
        ('href="demo-3.tar.gz" data-requires-python="&gt;=3.99"', "demo", False),
        ('href="demo-3a1.tar.gz"', "demo", False),
        ('href="demo-1.tar.gz"', "demo", False),
    ],
)
def test_check_knows_when_newer_sources_beat_a_wheel(request, installer, link, lines, builds):
    world = request.getfixturevalue(installer)
    name = link.split('"')[1]
    world.server.files["/one/demo/"] += f"<a {link}>{name}</a>".encode()
    world.set({"r.txt": f"-i <one>\n{lines}"})
    assert world.installers_version("-r", "r.txt") == (None if builds else "1")
    assert whlfit("check", "-r", "r.txt", *world.env.option).says("source build of 3") == builds


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_advice_builds_the_private_sources(request, installer):
    world = request.getfixturevalue(installer)
    world.server.files["/nine/demo/"] += b'<a href="demo-9.tar.gz">demo-9.tar.gz</a>'
    explicit = index("<server>/sources", 'name = "corp"\nexplicit = true')
    sources = '[tool.uv.sources]\ndemo = { index = "corp" }\n'
    world.set({"UV_DEFAULT_INDEX": "<nine>", "pyproject.toml": project(sources + explicit)})
    (command,) = whlfit("resolve", "demo", *world.env.option).commands
    subprocess.run(command, shell=True, capture_output=True)
    taken = {seen.path for seen in world.server.requests if seen.path.endswith(".tar.gz")}
    assert taken == {"/sources/demo/demo-3.tar.gz"}


def test_download_takes_a_wheel_from_the_cache(pip):
    pip.set({"PIP_INDEX_URL": "<one>"})
    assert whlfit("install", "demo", "--dry-run", *pip.env.option).exit == 0
    assert whlfit("download", "demo", "--offline", "--dest", "out", *pip.env.option).exit == 0
    (fetched,) = Path("out").iterdir()
    assert fetched.read_bytes() == Path("wheels", fetched.name).read_bytes()
    assert fetched.name.startswith("demo-1-")


def test_a_login_with_a_variable_that_is_not_set(pip):
    pip.server.hooks["/one/"] = lambda _: (401, {}, b"")
    pip.set({"r.txt": f"-i {pip.places['one'].replace('//', '//me:${PW}@')}\ndemo"})
    assert "is not set here" in text("resolve", "-r", "r.txt", *pip.env.option).stderr


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(("login", "words"), [("", "wants a password"), ("me:no@", "not accept")])
def test_a_proxy_that_wants_a_login(pip, scheme, login, words):
    pip.server.hooks[""] = lambda _: (407, {"Proxy-Authenticate": "Basic"}, b"")
    proxy = pip.server.url.replace("//", f"//{login}")
    pip.set({"PIP_INDEX_URL": f"{scheme}://127.0.0.1:1/simple", "PIP_PROXY": proxy})
    assert words in text("resolve", "demo", *pip.env.option).stderr


def test_a_member_takes_its_workspaces_indexes(uv, monkeypatch):
    root = '[tool.uv.workspace]\nmembers = ["libs/*"]\n[[tool.uv.index]]\nurl = "<one>"\n'
    uv.set({"pyproject.toml": root, "libs/app/pyproject.toml": project(index("<two>"))})
    monkeypatch.chdir("libs/app")
    uv.agrees("1")


@pytest.mark.parametrize(
    ("source", "version"),
    [
        ('{ index = "corp" }', "1"),
        ('[{ index = "corp", marker = "sys_platform == \'linux\'" }]', "1"),
        ('[{ index = "corp", marker = "sys_platform == \'win32\'" }]', "9"),
    ],
)
def test_a_project_may_tie_a_package_to_an_index(uv, source, version):
    explicit = index("<one>", 'name = "corp"\nexplicit = true')
    uv.set(
        {
            "UV_DEFAULT_INDEX": "<nine>",
            "pyproject.toml": project(f"[tool.uv.sources]\nDemo = {source}\n{explicit}"),
        }
    )
    subprocess.run(["uv", "lock", "-q", *uv.env.option], check=True)
    locked = tomllib.loads(Path("uv.lock").read_text())["package"]
    assert version in [package["version"] for package in locked if package["name"] == "demo"]
    assert uv.own_version("demo") == version


def test_each_index_on_a_host_gets_its_own_login(uv):
    for name, login in (("empty", "a:first"), ("one", "b@corp:p/a#s s")):
        expected = "Basic " + base64.b64encode(login.encode()).decode()
        uv.server.hooks[f"/{name}/"] = lambda seen, expected=expected: (
            None if seen.headers["Authorization"] == expected else (401, {}, b"")
        )
        user, password = login.split(":")
        uv.set(
            {
                f"UV_INDEX_MY_{name.upper()}_USERNAME": user,
                f"UV_INDEX_MY_{name.upper()}_PASSWORD": password,
            }
        )
    uv.set(
        {
            "uv.toml": index("<empty>", 'name = "my-empty"')
            + index("<one>", 'name = "my.one"\ndefault = true')
        }
    )
    uv.agrees("1")


def test_the_other_installers_private_index_serves_where_there_is_none(uv):
    uv.set({USER: conf("index-url = <one>")})
    assert uv.own_version("demo") == "1"
    uv.server.repository("/one", pure("1", "app", metadata="Requires-Dist: demo"))
    assert whlfit("install", "app", *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-1.dist-info"))


def test_a_files_index_comes_before_the_other_installers(uv):
    settings = {USER: conf("index-url = <nine>"), "r.txt": "--extra-index-url <one>\ndemo"}
    uv.set(settings)
    uv.agrees("1", "-r", "r.txt")


def test_the_other_installers_broken_file_matters_only_for_its_indexes(pip):
    pip.set({"uv.toml": "oops", "r.txt": "-i <one>\ndemo"})
    pip.agrees("1", "-r", "r.txt")
    assert pip.own_version("demo", "--index", pip.places["two"]) == "2"
    assert whlfit("resolve", "demo", *pip.env.option).says("uv.toml")


def test_a_private_package_counts_as_soon_as_it_is_there(uv):
    uv.set({"uv.toml": index("<nine>", "default = true") + index("<empty>")})
    uv.agrees("9")
    uv.server.repository("/empty", pure("1"))
    uv.agrees("1")


def test_a_private_pre_release_or_pure_wheel_comes_before_a_later_indexs(uv):
    uv.server.repository("/empty", pure("1.dev1"))
    uv.server.repository("/two", wheel(Path("wheels").absolute(), version="2"))
    uv.set({"uv.toml": index("<empty>") + index("<two>", "default = true")})
    uv.agrees("1.dev1")
    uv.set({"UV_INDEX_STRATEGY": "unsafe-first-match"})
    assert uv.own_version("demo") == "1.dev1"


def test_an_override_does_not_stop_an_install(uv):
    overrides = project('[tool.uv]\noverride-dependencies = ["demo==8"]')
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "pyproject.toml": overrides})
    assert whlfit("install", "demo", *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-8.dist-info"))


@pytest.mark.parametrize(
    ("override", "wanted", "version"),
    [("demo==8", ["demo==9"], "8"), ("demo==8", ["app"], "8"), ("other==1", ["top", "demo==8"], None)],
)  # fmt: skip
def test_an_override_replaces_only_what_it_names(uv, override, wanted, version):
    app, top = (
        pure("1", name, metadata=f"Requires-Dist: {need}")
        for name, need in (("app", "demo==9"), ("top", "app"))
    )
    uv.server.repository("/nine", app, top)
    overrides = project(f'[tool.uv]\noverride-dependencies = ["{override}"]')
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "pyproject.toml": overrides})
    assert uv.installers_version(*wanted) == version
    whlfit("install", *wanted, *uv.env.option)
    installed = [path.name for path in uv.env.prefix.rglob("demo-*.dist-info")]
    assert installed == ([f"demo-{version}.dist-info"] if version else [])


def test_pip_gets_uvs_private_dependency_first(pip):
    pip.server.repository("/one", pure("1", "app", metadata="Requires-Dist: demo"))
    pip.set({"uv.toml": index("<one>") + index("<nine>", "default = true")})
    assert whlfit("install", "app", *pip.env.option).exit == 0
    assert list(pip.env.prefix.rglob("demo-1.dist-info"))


def add_app_with_a_public_dependency(world):
    needs = "Requires-Dist: demo\nRequires-Dist: common"
    world.server.repository("/one", pure("1", "app", metadata=needs))
    world.server.repository("/nine", pure("1", "common"))


@pytest.mark.parametrize("option", ["--index", "--extra-index"])
def test_a_typed_index_comes_before_pips_in_uv(uv, option):
    add_app_with_a_public_dependency(uv)
    uv.set({USER: conf("index-url = <nine>")})
    assert whlfit("install", "app", option, uv.places["one"], *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-1.dist-info"))


@pytest.mark.parametrize("how", ["", "--extra-index", "--index", "folder", "UV_INDEX_STRATEGY"])
def test_pips_indexes_stay_equals_in_uv(uv, how):
    app = pure("1", "app", metadata="Requires-Dist: demo")
    uv.server.repository("/two", app)
    uv.set({USER: conf("index-url = <two>\nextra-index-url = <one>")})
    options = [how, uv.server.repository("/typed", app)] if how.startswith("--") else []
    if how == "folder":
        Path("links").mkdir()
        options = ["--index", app.rename(Path("links", app.name)).parent]
    elif how == "UV_INDEX_STRATEGY":
        uv.set({how: "first-index"})
    assert whlfit("install", "app", *options, *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-2.dist-info"))


def test_a_typed_index_does_not_lose_to_the_best_of_pips_in_uv(uv):
    add_app_with_a_public_dependency(uv)
    uv.set({USER: conf("index-url = <nine>\nextra-index-url = <empty>")})
    options = ["--index", uv.places["one"], *uv.env.option]
    assert whlfit("install", "app", *options).says("Name demo in the command too")
    assert whlfit("install", "app", "demo", *options).exit == 0
    assert list(uv.env.prefix.rglob("demo-1.dist-info"))


def test_pip_takes_a_dependency_that_only_one_of_uvs_indexes_has(pip):
    app = pure("1", "app", metadata="Requires-Dist: own\nRequires-Dist: common")
    pip.server.repository("/one", app, pure("1", "own"))
    pip.server.repository("/nine", pure("1", "common"))
    pip.set({"uv.toml": index("<one>") + index("<empty>") + index("<nine>", "default = true")})
    assert whlfit("install", "app", *pip.env.option).exit == 0
    assert list(pip.env.prefix.rglob("own-1.dist-info"))


def test_pip_does_not_lose_the_order_of_two_of_uvs_indexes(pip):
    add_app_with_a_public_dependency(pip)
    pip.set({"uv.toml": index("<one>") + index("<nine>") + index("<empty>", "default = true")})
    assert whlfit("install", "app", *pip.env.option).exit == 1
    assert whlfit("install", "app", "demo", "common", *pip.env.option).exit == 0
    assert list(pip.env.prefix.rglob("demo-1.dist-info"))


def test_an_override_by_url_is_not_installed_for_another_wheel(uv):
    table = '[tool.uv]\noverride-dependencies = ["demo @ <one>/demo-1-py3-none-any.whl"]'
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "pyproject.toml": project(table)})
    report = whlfit("install", pure("5"), *uv.env.option)
    installed = [path.name for path in uv.env.prefix.rglob("demo-*.dist-info")]
    assert installed == (["demo-5.dist-info"] if report.exit == 0 else [])


@pytest.mark.parametrize("wanted", ["demo", "<one>/demo-1%2Bcpu-py3-none-any.whl"])
def test_an_override_by_url_for_each_system(uv, wanted):
    uv.server.add(pure("1+cpu"), "/one")
    lines = [
        "demo @ <one>/demo-1+cpu-py3-none-any.whl ; sys_platform == 'linux'",
        "demo @ <two>/demo-2-py3-none-any.whl ; sys_platform == 'win32'",
    ]
    table = f"[tool.uv]\noverride-dependencies = {json.dumps(lines)}"
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "pyproject.toml": project(table)})
    assert whlfit("install", wanted.replace("<one>", uv.places["one"]), *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-1+cpu.dist-info"))


@pytest.mark.parametrize(
    ("name", "key", "is_shown"),
    [
        ("REPO_KEY", "team-local", True),
        ("REPO_KEY", "k7f3q9x2m4w8z1", False),
        ("SECRET_REPO_KEY", "team-local", False),
    ],
)
def test_a_repositorys_key_is_no_secret_where_it_is_a_name(pip, name, key, is_shown):
    url = pip.server.repository(f"/{key}", pure("1"))
    result = text("resolve", "demo", "--index", url, *pip.env.option, env={name: key})
    assert (key in result.stdout + result.stderr, result.returncode == 0) == (is_shown, is_shown)


@pytest.mark.parametrize("kind", ["", 'format = "flat"'])
def test_pip_takes_no_public_namesake_of_uvs_private_dependency(pip, kind):
    add_app_with_a_public_dependency(pip)
    pip.server.files["/one"] = pip.server.files["/one/app/"] + pip.server.files["/one/demo/"]
    pip.set({"uv.toml": index("<one>", kind) + index("<nine>", "default = true")})
    assert whlfit("install", "app", *pip.env.option).says("Name demo in the command too")
    assert whlfit("install", "app", "demo", *pip.env.option).exit == 0
    assert list(pip.env.prefix.rglob("demo-1.dist-info"))


@pytest.mark.parametrize(
    ("lines", "typed"),
    [
        ("index-url = <two>\nextra-index-url = <one>", False),
        ("extra-index-url = <nine>", True),
        ("no-index = true\nfind-links = <here>/house", False),
    ],
)
def test_uv_takes_a_dependency_from_where_pips_settings_say(uv, lines, typed):
    app = pure("1", "app", metadata="Requires-Dist: demo")
    uv.server.repository("/two", app)
    Path("house").mkdir()
    for path in (app, pure("2")):
        Path("house", path.name).write_bytes(path.read_bytes())
    uv.set({USER: conf(lines)})
    options = ["--index", uv.places["two"]] if typed else []
    assert whlfit("install", "app", *options, *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-2.dist-info"))


def test_a_files_index_leaves_out_the_other_installers_proxy(uv):
    uv.set({USER: conf("index-url = <two>\nproxy = http://127.0.0.1:1"), "r.txt": "-i <one>\ndemo"})
    uv.agrees("1", "-r", "r.txt")


@pytest.mark.parametrize(
    ("override", "version"),
    [("demo @ <one>/demo-1-py3-none-any.whl", "1"), ("demo; sys_platform == 'never'", "9")],
)
def test_install_under_an_override_by_url_or_marker(uv, override, version):
    table = f'[tool.uv]\noverride-dependencies = ["{override}"]'
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "pyproject.toml": project(table)})
    assert whlfit("install", "demo", *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob(f"demo-{version}.dist-info"))


def test_a_wheel_that_is_named_beside_a_file_meets_its_line(pip):
    pip.set({"r.txt": "-i <empty>\ndemo>=2"})
    for version, code in (("5", 0), ("1", 1)):
        assert whlfit("check", pure(version), "-r", "r.txt", *pip.env.option).exit == code


def test_advice_keeps_to_a_files_links(pip):
    wheel(Path("house").absolute(), version="3", tag="py2-none-any")
    pip.set({"PIP_INDEX_URL": "<nine>", "r.txt": "--no-index\n-f house\ndemo"})
    (command,) = whlfit("check", "-r", "r.txt", *pip.env.option).commands
    assert whlfit(*command.split()[1:]).says("no listed wheel of demo fits")


def test_advice_for_a_public_line_works_beside_a_private_index(uv):
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "r.txt": "--extra-index-url <empty>\ndemo==7"})
    (command,) = whlfit("resolve", "-r", "r.txt", *uv.env.option).commands
    assert whlfit(*command.split()[1:]).exit == 0


def test_a_line_that_another_supplies_is_no_error(pip):
    pip.set({"r.txt": f"-i <empty>\n{pure('5')}\ndemo>=2"})
    assert pip.installers_version("-r", "r.txt") == "5"
    assert whlfit("check", "-r", "r.txt", *pip.env.option).exit == 0


def add_wheel_for_python_2(world):
    world.server.repository(
        "/sources", wheel(Path("wheels").absolute(), version="3", tag="py2-none-any")
    )


def test_advice_for_uv_keeps_to_a_private_extra_index(uv):
    add_wheel_for_python_2(uv)
    uv.set({"UV_DEFAULT_INDEX": "<nine>", "r.txt": "--extra-index-url <server>/sources\ndemo"})
    (command,) = whlfit("check", "-r", "r.txt", *uv.env.option).commands
    assert whlfit(*command.split()[1:]).says("no listed wheel of demo fits")


def test_constraints_from_a_server_serve_offline(pip):
    pip.set({"PIP_INDEX_URL": "<nine>", "PIP_CONSTRAINT": "<server>/remote.txt"})
    assert pip.own_version("demo") == pip.own_version("demo", "--offline") == "8"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("-i <nine>\nabsent", 1),
        ("-i <nine>\ndemo==7", 1),
        ("-i <nine>\ndemo==8\ndemo==9", 1),
        ("-i <server>/sources\ndemo==4", 1),
        ("-i <server>/sources\ndemo==3", 0),
    ],
)
def test_check_tells_a_source_build_from_a_line_that_nothing_meets(pip, text, code):
    pip.set({"r.txt": text})
    assert pip.installers_version("-r", "r.txt") is None
    assert any(seen.path.endswith(".tar.gz") for seen in pip.server.requests) == (code == 0)
    assert whlfit("check", "-r", "r.txt", *pip.env.option).exit == code


def test_advice_keeps_to_a_files_private_index(pip):
    pip.set({"PIP_INDEX_URL": "<nine>", "r.txt": "-i <server>/sources\ndemo"})
    assert whlfit("check", "-r", "r.txt", *pip.env.option).commands == []
    add_wheel_for_python_2(pip)
    for command, option in (("check", "--index"), ("resolve", "--index-url")):
        printed = text(command, "-r", "r.txt", *pip.env.option)
        assert f"{option} {pip.server.url}/sources" in printed.stdout + printed.stderr


def test_advice_keeps_to_an_index_that_was_typed(pip):
    nine = pip.places["nine"]
    assert whlfit("resolve", "demo==7", "--index", nine, *pip.env.option).commands == [
        f"whlfit install demo==9 --index {nine} --python {pip.env.python}"
    ]
    printed = text("resolve", "demo==7", "--index", nine.replace("//", "//a:b@"), *pip.env.option)
    assert "is left out" in printed.stderr


def test_a_plain_package_is_built_as_its_installer_would(pip):
    sources = f"{pip.server.url}/sources"
    (command,) = whlfit("resolve", "demo", "--index", sources, *pip.env.option).commands
    assert command.endswith(f"--index-url {sources} 'demo @ {sources}/demo/demo-3.tar.gz'")
    subprocess.run(command, shell=True, capture_output=True)
    assert any(seen.path.endswith("demo-3.tar.gz") for seen in pip.server.requests)
    assert whlfit("resolve", "absent", "--index", sources, *pip.env.option).commands == []


def test_the_projects_own_line_of_an_export(pip):
    pip.set({"r.txt": "-e .\ndemo==9"})
    assert "--no-emit-project" in text("install", "-r", "r.txt", *pip.env.option).stderr


def test_no_advice_gets_round_a_hash(pip):
    pip.set({"r.txt": "-i <nine>\ndemo==9 --hash=sha256:<hash8>"})
    printed = text("resolve", "-r", "r.txt", *pip.env.option)
    assert (printed.returncode, "--no-binary" in printed.stdout + printed.stderr) == (2, False)


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("demo", "9"),
        ("--pre\ndemo", "10a1"),
        ("--prefer-binary --pre -i <nine>\ndemo", "10a1"),
        ("-i<one>\ndemo", "1"),
        ("--index '<one>'\ndemo", "1"),
        ('--index-url="<one>" --extra-index <two>\ndemo', "2"),
        ("--extra-index-url <two>\n--index-url <one>\ndemo", "1"),
        ("--no-index -f <server>/flat\ndemo", "2"),
        ("--no-index --find-links 'my wheels'\ndemo", "5"),
        ("de\\\nmo<9  # why \n", "8"),
        ("demo --pre", "9"),
        ("demo @ <one>/demo-1-py3-none-any.whl#sha256=<hash8> ; os_name == 'nt'\ndemo", "9"),
        ("-c <server>/remote.txt\ndemo", "8"),
        ("-r <server>/remote.txt", "8"),
        ("demo==8 \\\n  --hash=sha256:<hash8> --hash sha256:" + "0" * 64, "8"),
        ("demo==9 --hash=sha256:<hash8>", None),
        ("--no-binary demo\ndemo", None),
        ("--no-binary :all: --only-binary demo\ndemo", "9"),
        ("--no-binary demo,other\n--no-binary :none:\ndemo", "9"),
        ("--no-such-option\ndemo", None),
    ],
)
def test_a_requirements_file(pip, text, version):
    wheel(Path("my wheels"), version="5", tag="py3-none-any")
    pip.set({"PIP_INDEX_URL": "<nine>", "r.txt": text})
    pip.agrees(version, "-r", "r.txt")
    checked = whlfit("check", "-r", "r.txt", "--strict", *pip.env.option)
    assert (checked.part["version"] if checked.exit == 0 else None) == version


def test_check_says_what_pip_would_stop_at(pip):
    pip.set({"PIP_INDEX_URL": "<nine>", "r.txt": "--require-hashes\ndemo==9"})
    assert pip.installers_version("-r", "r.txt") is None
    assert whlfit("check", "-r", "r.txt", *pip.env.option).exit == 1


@pytest.mark.parametrize(
    ("installer", "settings", "version"),
    [
        ("pip", {}, None),
        ("pip", {"PIP_TRUSTED_HOST": "other 127.0.0.1"}, "1"),
        ("pip", {"PIP_TRUSTED_HOST": "127.0.0.1:1"}, None),
        ("pip", {USER: "[install]\ncert = <here>/cert"}, "1"),
        ("pip", {"PIP_TRUSTED_HOST": "* https://127.0.0.1"}, None),
        ("uv", {}, None),
        ("uv", {"UV_INSECURE_HOST": "http://127.0.0.1"}, None),
        ("uv", {"uv.toml": 'allow-insecure-host = ["127.0.0.1"]'}, "1"),
        ("uv", {"UV_INSECURE_HOST": "127.0.0.1"}, "1"),
    ],
)
def test_a_certificate_of_ones_own(request, installer, settings, version):
    world, secure = request.getfixturevalue(installer), Server(tls_context())
    url = secure.repository("/one", pure("1"))
    world.set({"PIP_INDEX_URL": url, "UV_DEFAULT_INDEX": url, **settings})
    world.agrees(version)
    secure.close()


def test_uv_is_given_the_certificate_of_pips_index(uv):
    secure = Server(tls_context())
    url = secure.repository("/one", pure("1", "app", metadata="Requires-Dist: demo"), pure("2"))
    uv.set({USER: conf(f"index-url = {url}\ncert = <here>/cert")})
    assert whlfit("install", "app", *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-2.dist-info"))
    secure.close()


def test_uv_keeps_its_own_certificates_for_its_own_index(uv):
    tls_context()
    Path("cert").rename("pips")
    secure = Server(tls_context())
    url = secure.repository("/one", pure("2"))
    uv.set({USER: conf("cert = <here>/pips"), "PIP_CERT": "<here>/pips"})
    uv.set({"UV_DEFAULT_INDEX": url, "SSL_CERT_FILE": "<here>/cert"})
    app = pure("1", "app", metadata="Requires-Dist: demo")
    assert whlfit("install", app, *uv.env.option).exit == 0
    assert list(uv.env.prefix.rglob("demo-2.dist-info"))
    secure.close()


def test_pips_certificate_that_is_gone_does_not_count_with_uv(uv):
    secure = Server(tls_context())
    url = secure.repository("/one", pure("1"))
    uv.set({"UV_DEFAULT_INDEX": url})
    without = whlfit("resolve", "demo", *uv.env.option).part["findings"]
    uv.set({USER: conf("cert = <here>/gone")})
    assert whlfit("resolve", "demo", *uv.env.option).part["findings"] == without != []
    secure.close()


@pytest.mark.parametrize("version", ["1", None])
def test_a_client_certificate(pip, version):
    secure = Server(tls_context("client.pem"))
    given = "\nclient-cert = <here>/client.pem" if version else ""
    pip.set(
        {
            "PIP_INDEX_URL": secure.repository("/one", pure("1")),
            USER: conf("cert = <here>/cert" + given),
        }
    )
    pip.agrees(version)
    secure.close()


@pytest.mark.parametrize(
    ("installer", "settings", "version"),
    [
        ("pip", {"HTTP_PROXY": "<server>"}, "1"),
        ("pip", {USER: conf("proxy = <server>")}, "1"),
        ("pip", {"PIP_PROXY": "<server>", "PIP_TRUSTED_HOST": ""}, None),
        ("uv", {"HTTP_PROXY": "<server>"}, "1"),
        ("uv", {"uv.toml": 'http-proxy = "<server>"'}, "1"),
    ],
)
def test_a_proxy(request, monkeypatch, installer, settings, version):
    world, url = request.getfixturevalue(installer), "http://index.invalid/one"
    monkeypatch.delenv("all_proxy")
    world.set(
        {
            "PIP_INDEX_URL": url,
            "UV_DEFAULT_INDEX": url,
            "PIP_TRUSTED_HOST": "index.invalid",
            **settings,
        }
    )
    world.agrees(version)


@pytest.mark.parametrize(
    ("settings", "torch"),
    [
        ({"PIP_EXTRA_INDEX_URL": "<server>/whl/cu128"}, "2.7.1+cu128"),
        ({"PIP_EXTRA_INDEX_URL": "<server>/whl/cu121"}, "2.7.1"),
        ({"PIP_INDEX_URL": "<server>/whl/cpu"}, "2.7.1+cpu"),
    ],
)
def test_a_pinned_torch_comes_from_the_installers_channel(pip, settings, torch):
    pip.set({"PIP_INDEX_URL": "<one>", "r.txt": "torch==2.7.1\ndemo", **settings})
    report = whlfit("resolve", "-r", "r.txt", "--index", pip.places["one"], *pip.env.option)
    assert report["target"]["torch"]["version"] == torch


def test_a_constraint_does_not_replace_the_torch_that_is_there(pip):
    pip.set({"PIP_INDEX_URL": "<one>", "PIP_CONSTRAINT": "c.txt", "c.txt": "torch==2.8.0"})
    for options, torch in ((pip.env.option, "2.8.0"), (described(), "2.4.0+cu121")):
        assert whlfit("resolve", "demo", *options)["target"]["torch"]["version"] == torch


def test_a_host_that_only_starts_like_loopback_is_not_trusted(bare):
    settings = {"PIP_INDEX_URL": "http://127.0.0.1.example.invalid/simple"}
    assert whlfit("resolve", "demo", "--offline", *bare.option, env=settings).says("pip ignores it")
