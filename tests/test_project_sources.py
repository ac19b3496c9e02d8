"""A project's package comes from where the project says, and never from a public namesake."""

import os
from pathlib import Path

import pytest
import tomllib
from support.binaries import wheel
from support.program import FITS, INCOMPATIBLE, RISKY, UNKNOWN, text, whlfit
from support.projects import NEW, OLD, UV, pyproject, run, versions
from support.server import sha256
from support.state import write_files
from support.torches import Environment, extension_wheel

OURS = """
[tool.uv.sources]
{name} = {{ index = "ours" }}
[[tool.uv.index]]
name = "ours"
url = "{url}"
explicit = true
"""
WORKSPACE = "[tool.uv.workspace]\nmembers = ['parts/*']\n"


def private(name="secret", version="1.0", **options):
    files = {f"{name}/ours.py": ""}
    return wheel(Path("private").resolve(), files, name, version, tag="py3-none-any", **options)


def from_our_index(shop, *files, name="secret"):
    return OURS.format(name=name, url=shop.server.repository("/ours", *files))


def locked(shop, path, *options):
    return whlfit("lock", path, *shop.env.option, *options)


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_lock_as_input_keeps_its_very_files(shop, name):
    shop.pure("secret")
    pyproject("secret", more=from_our_index(shop, private()))
    run(UV, "export", "--python", shop.env.python, "-o", "pylock.toml", "--no-emit-project")
    assert locked(shop, name, "-o", "lock.txt").exit == 0
    assert shop.installed_from("lock.txt", "pip").import_error("secret.ours") == ""


def test_a_member_has_the_sources_of_its_workspace(shop):
    shop.pure("secret", "9.0")
    shop.pure("sibling", "9.0")
    sources = from_our_index(shop, private()).replace("\n[[", "\nsibling.workspace = true\n[[")
    pyproject(more=WORKSPACE + sources)
    pyproject("secret", "sibling", folder="parts/one", name="one")
    pyproject(folder="parts/two", name="sibling")
    report = locked(shop, "parts/one")
    assert (versions(report), "parts/two" in report["lock"]) == ({"secret": "1.0"}, True)


def test_a_workspace_whose_root_is_no_project(shop):
    for name in ("helper", "tester", "later"):
        shop.pure(name)
    write_files(Path(), {"pyproject.toml": WORKSPACE + "[dependency-groups]\ndev = ['tester']\n"})
    pyproject("helper", folder="parts/one", name="one")
    assert versions(shop.lock()) == {"helper": "1.0", "tester": "1.0"}
    run(UV, "lock", "--python", shop.env.python)
    assert (shop.check().outcome, {"helper", "tester"} <= set(versions(shop.check()))) == (
        FITS,
        True,
    )
    pyproject("helper", "later", folder="parts/one", name="one")
    assert (shop.check().outcome, "later" in versions(shop.check())) == (RISKY, True)


def test_an_own_index_has_older_versions_too(shop):
    shop.pure("user", needs=["secret<2"])
    sources = from_our_index(shop, private(), private(version="2.0"))
    pyproject("user", "secret", more=sources)
    assert versions(shop.check())["secret"] == "1.0"
    run(UV, "lock", "--python", shop.env.python)
    pyproject("secret", more=sources)
    assert versions(shop.check()) == {"secret": "1.0"}


def test_a_constraint_that_an_own_index_cannot_meet_matters_only_if_needed(shop):
    shop.pure("helper")
    shop.pure("user", needs=["secret"])
    shop.pure("secret", "9.0")
    more = "[tool.uv]\nconstraint-dependencies = ['secret>=5']\n" + from_our_index(shop, private())
    for line, outcome in {"helper": FITS, "user": INCOMPATIBLE}.items():
        pyproject(line, more=more)
        assert shop.lock().outcome == outcome


def test_an_own_index_with_no_fitting_wheel_is_no_answer(shop):
    shop.extension("xformers", "9.0", NEW)
    other = wheel(Path("private"), name="xformers", tag="cp37-cp37m-win_amd64")
    pyproject("xformers", more=from_our_index(shop, other, name="xformers"))
    for report in (shop.lock(), shop.check()):
        assert (report.outcome, report.says("9.0")) == (INCOMPATIBLE, False)


def test_an_own_index_with_only_sources(shop):
    archive = shop.sources("secret")
    del shop.server.files["/simple/secret/"]
    shop.pure("secret", "9.0")
    pyproject("secret", more=from_our_index(shop, archive))
    assert f"/ours/{archive.name}" in shop.lock()["lock"]
    assert [build["package"] for build in shop.check()["project"]["builds"]] == ["secret"]


def test_an_override_has_its_source(shop):
    shop.pure("user", needs=["secret"])
    shop.pure("secret", "9.0")
    override = "[tool.uv]\noverride-dependencies = ['secret']\n"
    pyproject("user", more=override + from_our_index(shop, private()))
    assert versions(shop.lock())["secret"] == "1.0"


@pytest.mark.parametrize("lines", [["user"], ["user", "helper"]])
@pytest.mark.parametrize(
    "setting",
    [
        "exclude-dependencies = ['Helper']",
        "exclude-dependencies = ['helper']\noverride-dependencies = ['helper==1.0']",
        "exclude-dependencies = ['helper']" + OURS.format(name="helper", url="http://127.0.0.1:9"),
        "override-dependencies = [\"helper; sys_platform == 'never'\"]",
    ],
)
def test_what_uv_leaves_out_is_left_out(shop, setting, lines):
    shop.pure("user", needs=["helper"])
    shop.pure("helper")
    pyproject(*lines, more=f"[tool.uv]\n{setting}\n")
    report = shop.check()
    assert (versions(report), report.says("leave out helper")) == ({"user": "1.0"}, True)
    report = shop.lock()
    assert (versions(report), "--no-deps" in report["lock"]) == ({"user": "1.0"}, True)
    run(UV, "sync", *shop.env.option)
    assert [path.name for path in Path(".venv").rglob("*.dist-info")] == ["user-1.0.dist-info"]
    report = shop.check()
    assert (report.outcome, versions(report)) == (RISKY, {"user": "1.0"})
    assert len(report.problems) == 1


@pytest.mark.parametrize(
    ("before", "after", "version"),
    [
        (
            "constraint-dependencies = ['helper<2']",
            "constraint-dependencies = ['helper>=2']",
            "2.0",
        ),
        ("", "override-dependencies = ['helper==1.0']", "1.0"),
        ("override-dependencies = ['helper==3.0']", "", "2.0"),
        ("", "exclude-dependencies = ['helper']", None),
        ("exclude-dependencies = ['helper']", "", "2.0"),
    ],
)
def test_a_change_of_uvs_limits_makes_its_lock_stale(shop, before, after, version):
    shop.pure("user", needs=["helper<3"])
    for each in ("1.0", "2.0", "3.0"):
        shop.pure("helper", each)
    pyproject("user", more=f"[tool.uv]\n{before}\n")
    run(UV, "lock", *shop.env.option)
    assert not shop.check().says("is behind")
    pyproject("user", more=f"[tool.uv]\n{after}\n")
    report = shop.check()
    assert (report.says("is behind"), versions(report).get("helper")) == (True, version)
    run(UV, "lock", *shop.env.option)
    report = shop.check()
    assert (report.says("is behind"), versions(report).get("helper")) == (False, version)


@pytest.mark.parametrize(
    "overrides",
    [
        "\"other>=1; sys_platform == 'win32'\"",
        "'helper==1.0', {package = {name = 'user'}, dependencies = ['helper==2.0']}",
    ],
)
def test_a_fresh_lock_with_such_overrides_just_fits(shop, overrides):
    shop.pure("user", needs=["helper"])
    shop.pure("helper")
    shop.pure("helper", "2.0")
    pyproject("user", more=f"[tool.uv]\noverride-dependencies = [{overrides}]\n")
    run(UV, "lock", *shop.env.option)
    report = shop.check()
    assert (report.outcome, versions(report)["helper"]) == (FITS, "2.0")


def test_overrides_of_torch_for_each_system_do_not_leave_it_out(shop):
    lines = ["torch==2.4.0; sys_platform == 'linux'", "torch==2.2.2; sys_platform != 'linux'"]
    Path("uv.toml").write_text(f"override-dependencies = {lines}\n")
    pyproject("torch", more="[tool.uv]\n")
    assert "torch" in versions(shop.lock(options=["--torch", NEW]))


def test_an_explicit_default_index_serves_only_what_names_it(shop, monkeypatch):
    shop.pure("user", needs=["helper"])
    shop.pure("helper")
    more = OURS.format(name="user", url=os.environ["UV_DEFAULT_INDEX"]) + "default = true\n"
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    pyproject("user", more=more)
    assert shop.check().outcome == INCOMPATIBLE


def test_pip_installs_from_uvs_flat_default_index(shop, monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    private(metadata="Requires-Dist: helper")
    private("helper")
    Path("uv.toml").write_text("[[index]]\nurl = 'private'\nformat = 'flat'\ndefault = true\n")
    assert whlfit("install", "secret", *shop.env.option).exit == 0
    run(shop.env.python, "-c", "import helper.ours")


def test_uv_sync_does_not_keep_what_is_installed(shop, monkeypatch):
    shop.pure("helper")
    run(UV, "pip", "install", *shop.env.option, "helper")
    shop.pure("helper", "2.0")
    pyproject("helper")
    assert versions(shop.check()) == {"helper": "1.0"}
    pyproject("helper", more="[tool.uv]\n")
    assert versions(shop.check()) == {"helper": "2.0"}
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(shop.env.prefix))
    run(UV, "sync")
    assert list(shop.env.prefix.rglob("helper-2.0.dist-info"))


def test_an_override_for_an_extra_leaves_nothing_out(shop):
    shop.pure("helper")
    more = "optional-dependencies = {gpu = ['helper']}\n[tool.uv]\n"
    pyproject(more=more + "override-dependencies = [\"helper==1.0; extra == 'gpu'\"]\n")
    assert versions(shop.check(options=["--extra", "gpu"])) == {"helper": "1.0"}


def test_a_lock_without_its_excluded_torch_is_not_stale(shop):
    shop.pure("user", needs=["torch"])
    pyproject("user", "torch", more="[tool.uv]\nexclude-dependencies = ['torch']\n")
    run(UV, "lock", *shop.env.option)
    assert shop.check(options=["--torch", NEW]).outcome == FITS


@pytest.mark.parametrize("is_default", [False, True])
def test_a_flat_index_keeps_its_place_in_uvs_order(shop, monkeypatch, is_default):
    public = os.environ["UV_DEFAULT_INDEX"]
    more = f"[[tool.uv.index]]\nurl = 'private'\nformat = 'flat'\ndefault = {str(is_default).lower()}\n"
    if is_default:
        monkeypatch.delenv("UV_DEFAULT_INDEX")
        monkeypatch.setenv("UV_INDEX", public)
    private(version="9.0" if is_default else "1.0")
    shop.pure("secret", "1.0" if is_default else "9.0")
    pyproject("secret", more=more)
    report = shop.lock()
    assert (versions(report), "--index-url" in report["lock"]) == ({"secret": "1.0"}, False)
    run(UV, "lock", *shop.env.option)
    assert versions(shop.check()) == {"secret": "1.0"}


@pytest.mark.parametrize("has_other", [False, True])
def test_a_default_index_that_is_a_folder_of_wheels(shop, monkeypatch, has_other):
    public = os.environ["UV_DEFAULT_INDEX"]
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    private(metadata="Requires-Dist: helper")
    more = "[[tool.uv.index]]\nurl = 'private'\nformat = 'flat'\ndefault = true\n"
    if has_other:
        shop.pure("helper")
        more += f"[[tool.uv.index]]\nurl = '{public}'\n"
    else:
        private("helper")
    pyproject("secret", more=more)
    assert versions(shop.check()) == {"helper": "1.0", "secret": "1.0"}
    assert shop.lock(options=["-o", "lock.txt"]).outcome == FITS
    shop.installed_from("lock.txt", "pip")


def test_a_lock_with_overrides_says_how_to_install_it(shop):
    shop.pure("user", needs=["helper<2"])
    shop.pure("helper", "2.0")
    pyproject("user", more="[tool.uv]\noverride-dependencies = ['helper==2.0']\n")
    report = shop.lock(options=["-o", "lock.txt"])
    assert (report.outcome, "--no-deps" in report["lock"]) == (RISKY, True)
    run(shop.env.python, "-m", "pip", "install", "--no-deps", "-r", "lock.txt")


def test_a_plugin_gets_the_project_itself(shop, resolver):
    shop.pure("plugin", needs=["app[fast]"])
    shop.pure("app", "9.0")
    shop.pure("quick")
    pyproject("plugin", more="[project.optional-dependencies]\nfast = ['quick']\nrare = ['none']\n")
    report = shop.lock()
    assert (set(versions(report)), "\n-e ." in report["lock"]) == ({"plugin", "quick"}, True)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("./lib", {"setup.py": "setup(name='mine')"}),
        ("./lib", {"setup.py": "setup()", "setup.cfg": "[metadata]\nname = mine\n"}),
        ("./mine", {"setup.py": "setup(name=NAME, ext_modules=[Extension(name='mine._C')])"}),
        ("./lib", {"setup.py": "setup(ext_modules=[Extension(name='_C')], name='mine')"}),
        ("./lib", {"pyproject.toml": "[tool.poetry]\nname = 'mine'\n"}),
    ],
)
def test_a_folder_with_no_project_table_is_that_package(shop, resolver, line, files):
    shop.pure("plugin", needs=["mine"])
    shop.pure("mine", "9.0")
    write_files(Path(line), files)
    assert versions(shop.lock(line, "plugin")) == {"plugin": "1.0"}


def test_a_folder_has_its_version_and_its_pythons(shop, resolver):
    shop.pure("plugin", needs=["mine>=2"])
    pyproject(folder="lib", name="mine")
    assert shop.lock("./lib", "plugin").outcome == INCOMPATIBLE
    report = shop.lock("./lib", options=["--python-version", "3.9"])
    assert (report.outcome, report.says("mine needs Python >=3.10")) == (INCOMPATIBLE, True)


@pytest.mark.parametrize(
    "unfit", [{"metadata": "Requires-Python: <3"}, {"tag": "cp37-cp37m-linux_x86_64"}]
)
def test_a_wheel_by_url_for_another_python(shop, resolver, unfit):
    line = "secret @ " + shop.server.add(wheel(Path("private"), name="secret", **unfit))
    for report in (shop.lock(line), shop.check(line)):
        assert (report.outcome, report.codes[0]) == (INCOMPATIBLE, "wheel-tag")


def test_the_hashes_of_a_file_count(shop, resolver):
    right = sha256(shop.pure("helper").read_bytes())
    for digest, outcome in {right: FITS, "0" * 64: INCOMPATIBLE}.items():
        line = f"helper==1.0 --hash=sha256:{digest}"
        assert (shop.lock(line).outcome, shop.check(line).outcome) == (outcome, outcome)


def test_a_wheel_that_cannot_be_read_is_locked_only_if_its_name_tells_all(shop):
    shop.flash_attn("2.7.0", OLD)
    shop.extension("kernels", "1.0", OLD)
    shop.server.hooks["flash_attn-2|kernels-1.*whl$"] = lambda _: (503, {}, b"")
    report = shop.lock("flash-attn", "torch==2.2.2")
    assert (report.outcome, report.says("judged by its name alone")) == (RISKY, True)
    report = shop.lock("kernels", "torch==2.2.2")
    assert (report.outcome, report["lock"]) == (UNKNOWN, None)


@pytest.mark.parametrize("name", ["lock.txt", "pylock.toml"])
def test_a_wheel_beside_the_lock_travels_with_it(shop, name):
    path = private().relative_to(Path.cwd())
    assert str(Path.cwd()) not in shop.lock(f"./{path}", options=["-o", name])["lock"]
    for installer in ("pip", "uv"):
        assert shop.installed_from(name, installer).import_error("secret.ours") == ""


def test_paths_start_from_the_named_folder(shop, resolver):
    shop.pure("helper")
    pyproject("helper", folder="app/lib", name="mine")
    write_files(Path("app"), {"requirements.txt": "./lib\n"})
    assert versions(locked(shop, "app")) == {"helper": "1.0"}


def test_an_archives_subdirectory_is_kept(shop):
    url = shop.server.add(shop.sources("whole"))
    line = f"part @ {url}#subdirectory=python"
    assert "subdirectory=python" in shop.lock(line)["lock"]
    (row,) = tomllib.loads(shop.lock(options=["-o", "pylock.toml"])["lock"])["packages"]
    assert row["archive"]["subdirectory"] == "python"
    assert "subdirectory=python" in locked(shop, "pylock.toml")["lock"]


def test_an_index_cannot_put_a_variable_into_the_lock(shop):
    path = private()
    link = shop.server.add(path, "/${HOME}") + "#sha256=" + sha256(path.read_bytes())
    shop.server.files["/ours/secret/"] = f'<a href="{link}">{path.name}</a>'.encode()
    pyproject("secret", more=from_our_index(shop))
    report = shop.lock()
    assert (report.exit, "${" in report["lock"]) == (0, False)


def test_a_uv_lock_that_has_what_the_project_has_dropped(shop):
    shop.extension("kernels", "1.0", OLD)
    pyproject("kernels")
    run(UV, "lock", "--python", shop.env.python)
    assert shop.check().outcome == INCOMPATIBLE
    pyproject()
    assert (shop.check().outcome, shop.check().commands) == (RISKY, ["uv lock"])


def test_a_uv_lock_with_an_overriding_url_is_not_behind(shop):
    url = shop.server.add(private())
    pyproject("secret", more=f"[tool.uv]\noverride-dependencies = ['secret @ {url}']\n")
    run(UV, "lock", "--python", shop.env.python)
    assert shop.check().outcome == FITS


@pytest.mark.parametrize("before", ["", OURS])
def test_a_uv_lock_whose_source_has_changed(shop, before):
    shop.pure("secret", "9.0")
    pyproject("secret", more=before.format(name="secret", url=shop.server.url + "/simple"))
    run(UV, "lock", "--python", shop.env.python)
    pyproject("secret", more=from_our_index(shop, private()))
    assert (shop.check().outcome, versions(shop.check())) == (RISKY, {"secret": "1.0"})


def test_uvs_other_settings_count(shop):
    shop.pure("user", needs=["absent"])
    shop.pure("helper")
    shop.pure("helper", "2.0")
    more = "[tool.uv]\nresolution = 'lowest'\n[[tool.uv.dependency-metadata]]\n"
    pyproject("user>=1", more=more + "name = 'user'\nrequires-dist = ['helper>=1']\n")
    assert versions(shop.check()) == {"user": "1.0", "helper": "1.0"}


def test_no_installed_code_runs(shop, resolver):
    shop.pure("helper")
    (shop.env.site / "hook.pth").write_text(f"import os; os.mkdir({str(shop.built)!r})\n")
    assert (shop.lock("helper").exit, shop.check("helper").exit) == (0, 0)
    assert not shop.built.exists()


def test_a_torch_outside_the_range_is_not_passed_over(shop):
    shop.env = Environment(shop.folder / "env", OLD, pip=True)
    shop.list(extension_wheel(shop.wheels, NEW, "kernels"))
    assert "torch-replaced" in whlfit("resolve", "kernels", "torch>2.3", *shop.env.option).codes
    assert whlfit("install", "kernels", "torch>2.3", *shop.env.option).exit == 1


def test_the_uv_format_leaves_a_source_that_is_there(shop):
    shop.flash_attn("2.7.0", OLD)
    pyproject("flash-attn", more="[tool.uv.sources]\nflash-attn = { path = 'old.whl' }\n")
    options = ["--torch", "2.2.2", *shop.env.option, "--format", "uv"]
    printed = text("resolve", "flash-attn", *options).stdout
    assert "In place of its present source" in printed
    assert tomllib.loads(Path("pyproject.toml").read_text() + printed)["project"]["name"] == "app"


def test_a_uv_lock_keeps_the_folder_in_a_repository(shop):
    pyproject(folder="repo/parts/mine", name="mine")
    git = ["git", "-C", "repo", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init", "add .", "commit -m first"):
        run(*git, *words.split())
    pyproject(f"mine @ git+{Path('repo').resolve().as_uri()}#subdirectory=parts/mine")
    run("uv", "lock", "-q")
    assert "#subdirectory=parts/mine" in whlfit("lock", "uv.lock", *shop.env.option)["lock"]
