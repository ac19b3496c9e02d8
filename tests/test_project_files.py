"""`check PROJECT` reads each kind of file as its installer would."""

import json
from pathlib import Path

import pytest
from support.binaries import PYTHON, wheel
from support.program import FITS, INCOMPATIBLE, RISKY, text, whlfit
from support.projects import NEW, OLD, UV, pyproject, run, versions
from support.state import write_files
from support.torches import Environment

CHOICES = """
[project.optional-dependencies]
fast = ["quick"]
all = ["app[fast]", "rare; sys_platform == 'win32'"]
[dependency-groups]
dev = ["tester"]
docs = ["writer", { include-group = "dev" }]
[tool.uv]
constraint-dependencies = ["base<2"]
override-dependencies = ["pinned==2.0"]
"""
FORKS = """
[project.optional-dependencies]
cpu = ["torch"]
gpu = ["torch"]
[tool.uv]
conflicts = [[{{extra = "cpu"}}, {{extra = "gpu"}}]]
[tool.uv.sources]
torch = [{{index = "cpu", extra = "cpu"}}]
[[tool.uv.index]]
name = "cpu"
url = "{}"
explicit = true
"""
CONDA = """name: app
channels: [pytorch, nvidia]
dependencies:
  - python={}
  - pytorch::pytorch={}
  - pytorch-cuda=12.1
  - pip:
      - kernels  # A comment.
"""


def synced(shop, *options):
    run(UV, "sync", "--python", shop.env.python, *options)
    rows = json.loads(run(UV, "pip", "list", "--format=json", "--python", ".venv"))
    return {row["name"]: row["version"] for row in rows}


@pytest.mark.parametrize("options", [[], ["--extra", "all"], ["--group", "docs"]])
def test_a_uv_project_gets_the_set_that_uv_sync_takes(shop, options):
    for name in ("quick", "rare", "tester", "writer", "pinned"):
        shop.pure(name)
    shop.pure("base", needs=["pinned==1.0"])
    shop.pure("base", "2.0")
    shop.pure("pinned", "2.0")
    pyproject("base", more=CHOICES)
    before = versions(shop.check(options=options))
    locked = versions(shop.lock(options=options))
    really = synced(shop, *options)
    shop.pure("tester", "2.0")
    assert before == locked == versions(shop.check(options=options)) == really


def test_each_fork_of_a_uv_lock_is_judged_by_itself(shop):
    shop.extension("kernels", "1.0", NEW, needs=())
    cpu = wheel(Path("cpu"), name="torch", version="2.4.0+cpu")
    pyproject("kernels", more=FORKS.format(shop.server.repository("/whl/cpu", cpu)))
    run(UV, "lock", "--python", shop.env.python)
    for extra, outcome in {"gpu": FITS, "cpu": INCOMPATIBLE}.items():
        assert shop.check(options=["--extra", extra]).outcome == outcome
    assert shop.check().says("--extra")
    assert shop.check(options=["--extra", "cpu", "--extra", "gpu"]).exit == 2


def test_a_uv_lock_that_is_behind_its_project(shop):
    shop.pure("helper")
    pyproject("helper")
    run(UV, "lock", "--python", shop.env.python)
    shop.pure("helper", "2.0")
    pyproject("helper>=2")
    report = shop.check(options=["--cache-dir", "anew"])
    assert (report.outcome, report.commands) == (RISKY, ["uv lock"])


def test_a_pylock_that_uv_exports(shop):
    shop.extension("kernels", "1.0", OLD)
    shop.pure("rare")
    pyproject("kernels", "rare; sys_platform == 'win32'")
    run(UV, "export", "--python", shop.env.python, "-o", "pylock.toml", "--no-emit-project")
    report = shop.check(path="pylock.toml")
    assert (report.codes, "rare" in versions(report)) == (["torch-mismatch"], False)


def test_what_fails_is_what_pip_would_take(shop, resolver):
    shop.extension("kernels", "1.0", OLD)
    report = shop.check("kernels")
    assert (report.outcome, versions(report)["torch"]) == (INCOMPATIBLE, "2.4.0")
    assert "undefined symbol" in shop.installed_from("requirements.txt", "pip").import_error(
        "kernels"
    )
    assert shop.check("kernels", "torch<2.3").outcome == FITS


def test_what_will_replace_torch(shop, resolver):
    shop.env = Environment(shop.folder / "env", OLD, pip=True)
    shop.pure("content", needs=["torch"])
    shop.pure("greedy", needs=["torch>=2.4"])
    assert shop.check("content")["project"]["torch_change"] is None
    report = shop.check("content", "greedy")
    assert (report.outcome, report.codes) == (RISKY, ["torch-replaced"])
    assert report["project"]["torch_change"] == {"from": OLD, "to": "2.4.0"}


def test_builds_are_told_apart_and_not_run(shop, resolver):
    shop.sources("plain")
    shop.sources("native", files=["src/a.c"])
    shop.sources("kernels", files=["src/a.cu"], setup="import torch")
    report = shop.check("plain", "native", "kernels", "torch")
    kinds = {build["package"]: build["kind"] for build in report["project"]["builds"]}
    assert kinds == {"plain": "python", "native": "native", "kernels": "cuda"}
    assert report.severities("build-isolation") == {"error"}
    assert shop.check("plain").outcome == FITS
    assert not shop.built.exists()


@pytest.mark.parametrize(("torch", "outcome"), [("2.2.2", FITS), ("2.4", INCOMPATIBLE)])
def test_a_conda_file_gives_python_torch_and_pip_lines(shop, torch, outcome):
    shop.extension("kernels", "1.0", OLD)
    Path("environment.yml").write_text(CONDA.format(PYTHON, torch))
    report = whlfit("check", ".")
    assert report.outcome == outcome
    assert report["target"]["torch"]["version"].startswith(torch)


@pytest.mark.parametrize(("pip_line", "numpy"), [("user", "1.26.4"), ("numpy>2", "2.1.0")])
def test_a_conda_file_gives_numpy_and_names_what_is_left_out(shop, pip_line, numpy):
    shop.pure("user", needs=["numpy"])
    shop.pure("numpy", "1.26.4")
    shop.pure("numpy", "2.1.0")
    Path("environment.yml").write_text(f"dependencies: [numpy=1.26, scipy, pip: ['{pip_line}']]")
    for report in (shop.check(), shop.lock()):
        assert (versions(report)["numpy"], report.says("locked: scipy")) == (numpy, True)


def test_a_pylock_that_is_behind_its_folder(shop):
    shop.pure("helper")
    shop.lock("helper", options=["-o", "pylock.toml"])
    assert shop.check().outcome == FITS
    Path("requirements.in").write_text("helper\nmore\n")
    assert (shop.check().outcome, shop.check(path="pylock.toml").outcome) == (RISKY, FITS)


@pytest.mark.parametrize("content", ["3.10\n", "# ours\ncpython-3.10.14\r\n", "\ufeff3.10"])
def test_the_python_version_file_counts(shop, content):
    shop.pure("helper")
    write_files(Path(), {".python-version": content, "requirements.txt": "helper\n"})
    for command in (["check", "."], ["lock"], ["resolve", "helper"]):
        assert whlfit(*command)["target"]["python"]["abi"] == "cp310"
    assert shop.check()["target"]["python"]["version"].startswith(PYTHON)


def test_the_projects_own_venv_is_named_as_that(shop):
    pyproject()
    Environment(Path(".venv").absolute(), None)
    assert "project's .venv" in text("check", ".").stdout


def test_a_python_that_the_project_rules_out(shop):
    pyproject()
    report = whlfit("check", ".", "--python-version", "3.9")
    assert (report.outcome, report.codes) == (INCOMPATIBLE, ["wheel-tag"])


def test_dependencies_that_setuptools_reads_from_a_file(shop):
    shop.pure("helper")
    project = "[project]\nname = 'app'\ndynamic = ['dependencies']\n"
    project += "[tool.setuptools.dynamic]\ndependencies = { file = ['needs.txt'] }\n"
    write_files(Path(), {"pyproject.toml": project, "needs.txt": "helper\n"})
    assert versions(shop.check()) == {"helper": "1.0"}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("pyproject.toml", "[project\n", "pyproject.toml"),
        ("pyproject.toml", "[project]\nname = é\n", "pyproject.toml:2"),
        ("pyproject.toml", "[=project]\n", "pyproject.toml:1"),
        ("pyproject.toml", "[project]\ndependencies = ['a b']\n", "project.dependencies"),
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']\n", "does not run"),
        ("pyproject.toml", "[tool.poetry]\n", "poetry export"),
        ("pyproject.toml", "[tool.poetry]\n[dependency-groups]\n", "poetry export"),
        ("pyproject.toml", "[project]\nname = '../a'\n", "project.name"),
        ("environment.yml", "dependencies: [a\n", "environment.yml:2"),
        ("environment.yml", "name: a\n", "no list of dependencies"),
        ("pylock.toml", "lock-version = '2.0'\n", "lock-version"),
        ("pylock.toml", "", "lock-version"),
        ("pylock.toml", "lock-version = '1.0'\n[[packages]]\n", "packages[0] has no valid name"),
        ("uv.lock", "version = 1\n", "does not hold the project"),
        ("poetry.lock", "", "does not read poetry.lock"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(shop, name, content, words):
    Path(name).write_text(content)
    report = shop.check(path=name)
    assert (report.exit, report.says(words)) == (2, True)


def test_an_unknown_extra_lists_the_known_ones(shop):
    pyproject(more=CHOICES)
    report = shop.check(options=["--extra", "fats"])
    assert (report.exit, report.says("fast")) == (2, True)


@pytest.mark.parametrize("command", ["resolve", "install", "download", "doctor", "inspect"])
def test_a_file_given_to_the_wrong_command(command):
    pyproject()
    result = text(command, "pyproject.toml")
    assert result.returncode == 2
    assert "`whlfit check pyproject.toml`" in " ".join(result.stderr.split())
