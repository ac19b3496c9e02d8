import json
import re
import subprocess
from urllib.parse import unquote

import pytest
from support.binaries import ARCH, CP, PYTHON, TAG, wheel
from support.cases import shared_cases
from support.program import SHARED, described, text, whlfit
from support.server import COMMUNITY, OFFICIAL, sha256
from support.torches import Environment, extension_wheel

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def listing(tmp_path, *names, repository=OFFICIAL):
    """Options that offer these builds of flash-attn by their names alone."""
    with (tmp_path / "urls.txt").open("a") as file:
        for name in names:
            name = name if name.endswith(".whl") else f"{name}-{TAG}.whl"
            print(
                f"https://github.com/{repository}/releases/download/v0.9/flash_attn-{name}",
                file=file,
            )
    return ["--offline", "--index", tmp_path / "urls.txt"]


def chosen_name(report):
    return unquote(report.part["chosen"]["url"]).split("/")[-1].split("-")[1]


@pytest.mark.parametrize("case", shared_cases("resolve"))
def test_real_questions_over_real_listings(case):
    report = whlfit(
        "resolve",
        "--arch=x86_64",
        *case["args"],
        "--offline",
        "--index",
        SHARED / "index" / case["index"],
    )
    if case["url_matches"]:
        assert re.search(case["url_matches"], unquote(report.part["chosen"]["url"]))
    else:
        assert (report.part["chosen"], report.codes[0]) == (None, "no-wheel")
        assert case["code"] in report.codes[:2]


@needs_shared
@pytest.mark.parametrize("name", ["flash-attn", "mamba", "pytorch", "other-publishers"])
def test_every_real_name_parses(name):
    path = SHARED / f"index/{name}.txt"
    wheels = whlfit("index", "list", "--index", path)["wheels"]
    assert len(wheels) == len(path.read_text().split())
    for found in wheels:
        label = unquote(found["url"]).split("/")[-1].split("-")[1].partition("+")[2]
        if re.search(r"torch|pt\d", label):
            assert found["ngc"] or re.fullmatch(r"1\.1\d.*|2\.1?\d(\.\d)?", found["torch"]), label
        if re.search(r"cu\.?\d", label):
            assert re.fullmatch(r"1[0-3](\.\d)?", found["cuda"]), label


def test_known_to_fit_then_newest_then_official(tmp_path):
    listing(tmp_path, "2.7.0+cu124torch2.4", "2.6.3+cu124torch2.4", repository=COMMUNITY)
    index = listing(
        tmp_path,
        "2.6.3+cu123torch2.4cxx11abiFALSE",
        "2.6.3+cu123torch2.4cxx11abiTRUE",
        "2.9+cu12torch2.5cxx11abiFALSE",
    )
    newest = whlfit("resolve", "flash-attn", *index, *described())
    assert (chosen_name(newest), newest.part["chosen"]["evidence"]) == (
        "2.7.0+cu124torch2.4",
        "name",
    )
    for more in (
        ["flash-attn==2.6.3"],
        ["flash-attn", "--glibc", "2.33"],
        ["flash-attn", "--official-only"],
    ):
        assert (
            chosen_name(whlfit("resolve", *index, *described(), *more))
            == "2.6.3+cu123torch2.4cxx11abiFALSE"
        )
    result = text("resolve", "flash-attn", "--quiet", *index, *described())
    assert (result.stdout, "mjun0812" in result.stderr) == (
        newest.part["chosen"]["url"] + "\n",
        True,
    )


def test_among_equals_the_wheel_for_more_gpus_wins(tmp_path):
    index = listing(tmp_path, "2.8.3+cu126torch2.8", "2.8.3+cu129torch2.8", repository=COMMUNITY)
    assert "cu129" in chosen_name(
        whlfit("resolve", "flash-attn", *index, *described("2.8.0+cu126"))
    )
    assert "cu126" in chosen_name(
        whlfit("resolve", "flash-attn", *index, *described("2.8.0+cu126"), "--gpu", "A100")
    )


def test_an_older_major_is_offered_but_not_taken(tmp_path):
    index = listing(tmp_path, "1.0.9+cu121torch2.4", "2.6.3+cu121torch2.4", repository=COMMUNITY)
    report = whlfit("resolve", "flash-attn", *index, *described(), "--gpu", "T4")
    assert (report.exit, report.codes) == (1, ["no-wheel", "gpu-arch"])
    assert report.says("no listed wheel of flash-attn 2, its newest major version, fits")
    assert report.commands[0].startswith("whlfit resolve flash-attn==1.0.9")
    assert whlfit("resolve", "flash-attn<2", *index, *described(), "--gpu", "T4").exit == 0
    assert text("resolve", "flash-attn", *index, *described(), "--gpu", "T4").stdout == ""


def test_of_other_pythons_the_nearest_is_named(tmp_path):
    build = "2.6.3+cu123torch2.4cxx11abiFALSE-cp3{0}-cp3{0}-linux_" + ARCH + ".whl"
    index = listing(tmp_path, *(build.format(minor) for minor in (7, 12, 8)))
    report = whlfit("resolve", "flash-attn", *index, *described(), "--python-version", "3.13")
    assert "cp312" in report.part["rejected"][0]["url"]


def test_ways_out_come_cheapest_first(tmp_path, env):
    other_python = f"2.6.3+cu123torch2.4cxx11abiFALSE-cp311-cp311-linux_{ARCH}.whl"
    index = listing(
        tmp_path,
        "2.6.3+cu123torch2.3cxx11abiFALSE",
        "2.5.9+cu122torch2.4cxx11abiFALSE",
        other_python,
    )
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text(
        "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'"
    )
    (tmp_path / "bin/nvcc").chmod(0o755)
    report = whlfit(
        "resolve",
        "flash-attn==2.6.3",
        *index,
        *env.option,
        "--gpu",
        "RTX-4090",
        env={"CUDA_HOME": tmp_path},
    )
    assert (report.codes, report.part["rejected"][0]["code"]) == (
        ["no-wheel", "torch-mismatch"],
        "torch-mismatch",
    )
    ways = report.part["findings"][0]["fixes"]
    assert [way["description"].split()[0] for way in ways] == [
        "Take",
        "Change",
        "Use",
        "Build",
        "Run",
    ]
    assert "torch==2.3.1" in ways[1]["command"]
    for part in (
        "MAX_JOBS=",
        "FORCE_BUILD=TRUE",
        "ARCH_LIST=8.9",
        "ARCHS=80",
        "--no-build-isolation",
        "--no-cache-dir",
    ):
        assert part in ways[3]["command"]
    assert report.says("the nvcc of torch's CUDA 12.1, and yours is 11.8")


def test_a_wheel_whose_binary_fails_is_passed_over(tmp_path, server, env):
    liar = extension_wheel(
        tmp_path, "2.6.0+cu126", "flash_attn", version="2.7.4", label="cu12torch2.4cxx11abiFALSE"
    )
    honest = extension_wheel(
        tmp_path, name="flash_attn", version="2.7.3", label="cu12torch2.4cxx11abiFALSE"
    )
    server.release(OFFICIAL, "v2.7.4", liar)
    server.release(OFFICIAL, "v2.7.3", honest)
    report = whlfit("resolve", "flash-attn", *server.as_github, *env.option)
    chosen = report.part["chosen"]
    assert (chosen["version"], chosen["evidence"], chosen["publisher"]) == (
        "2.7.3",
        "binary",
        "Dao-AILab",
    )
    assert (chosen["sha256"], report.part["rejected"][0]["code"]) == (
        sha256(honest.read_bytes()),
        "torch-abi",
    )

    path = text(
        "download", "flash-attn", "-d", "out", *server.as_github, *env.option
    ).stdout.strip()
    assert [str(file.relative_to(tmp_path)) for file in (tmp_path / "out").iterdir()] == [path]
    assert env.run("-m", "pip", "install", "--no-index", path).returncode == 0
    assert env.import_error("flash_attn") == ""


@pytest.mark.parametrize("served_metadata", [False, True])
def test_without_a_torch_in_the_name_the_metadata_decides(tmp_path, server, env, served_metadata):
    for version, torch in (("3.0", "2.5.1"), ("2.9", "2.4.0"), ("3.1rc1", "2.4.0")):
        path = extension_wheel(
            tmp_path, version=version, metadata=f"Requires-Dist: torch (=={torch})"
        )
        index = server.index("demo", path, attributes='data-core-metadata="true"' * served_metadata)
        server.files[f"/files/{path.name}.metadata"] = (
            f"Name: demo\nVersion: {version}\nRequires-Dist: torch=={torch}".encode()
        )
    report = whlfit("resolve", "demo>=2", *env.option, env={"PIP_INDEX_URL": index})
    assert (report.part["chosen"]["version"], report.part["chosen"]["official"]) == ("2.9", True)
    assert report.part["rejected"][0]["code"] == "torch-replaced"
    assert (
        any(seen.path.endswith("3.0-" + TAG + ".whl") for seen in server.requests)
        != served_metadata
    )
    assert (
        whlfit("resolve", "demo>=3.1rc1", "--index", index, *env.option).part["chosen"]["version"]
        == "3.1rc1"
    )


def test_yanked_files_requires_python_and_installed_limits(tmp_path, server, env):
    server.index("demo", wheel(tmp_path, version="1.4"), attributes="data-yanked='bad'")
    server.index(
        "demo", wheel(tmp_path, version="1.3"), attributes='data-requires-python="&gt;=3.99"'
    )
    options = [
        "--index",
        server.index("demo", wheel(tmp_path, version="1.2"), wheel(tmp_path, version="1.1")),
        *env.option,
    ]
    assert whlfit("resolve", "Demo", *options).part["chosen"]["version"] == "1.2"
    assert whlfit("resolve", "demo==1.4", *options).codes == ["yanked"]
    env.unpack(wheel(tmp_path, name="user", metadata="Requires-Dist: demo<1.2"))
    assert whlfit("resolve", "demo", *options).part["chosen"]["version"] == "1.1"


@pytest.mark.parametrize("where", ["pip.conf", "uv.toml", "UV_DEFAULT_INDEX"])
def test_the_installers_own_index_is_used(tmp_path, server, env, where):
    index = server.index("demo", wheel(tmp_path))
    contents = {
        "pip.conf": f"[global]\nindex-url = {index}",
        "uv.toml": f'[[index]]\nurl = "{index}"\ndefault = true',
    }
    (tmp_path / where).write_text(contents.get(where, ""))
    assert (
        whlfit(
            "resolve", "demo", *env.option, env={"PIP_CONFIG_FILE": "pip.conf", where: index}
        ).exit
        == 0
    )


def test_naming_the_installers_own_index_keeps_its_wheels_official(tmp_path, server, env):
    index = server.index("demo", wheel(tmp_path))
    options = ["resolve", "demo", "--index", index, "--official-only", *env.option]
    assert whlfit(*options).codes == ["no-wheel", "third-party"]
    assert whlfit(*options, env={"PIP_INDEX_URL": index + "/"}).exit == 0


def test_with_no_torch_one_is_suggested(tmp_path):
    bare = Environment(tmp_path / "env", None).option
    index = listing(tmp_path, "2.8.3+cu12torch2.8cxx11abiTRUE", "2.8.3+cu13torch2.9cxx11abiTRUE")
    options = ["flash-attn", *index, *bare, "--glibc", "2.35", "--gpu", "H100"]
    result = text("resolve", *options)
    assert (result.returncode, result.stdout, "torch==2.9.1+cu130" in result.stderr) == (
        3,
        "",
        True,
    )
    lines = text(
        "resolve", *options, "--driver", "535", "--format", "requirement"
    ).stdout.splitlines()
    assert (lines[0], "cu12torch2.8" in lines[1]) == ("torch==2.8.0", True)
    steps = text("resolve", *options, "--format", "dockerfile").stdout.splitlines()
    assert steps[0].endswith(
        "torch==2.9.1+cu130 --index-url https://download.pytorch.org/whl/cu130"
    )
    assert whlfit("resolve", "demo", "--index", wheel(tmp_path).parent, *bare).exit == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_torch_that_a_file_pins_is_taken(tmp_path, env, encoding):
    index = listing(tmp_path, "2.7.3+cu11torch2.5cxx11abiFALSE", "2.7.3+cu12torch2.5cxx11abiFALSE")
    files = {
        "base.txt": "--extra-index-url https://download.pytorch.org/whl/cu118\nTorch == 2.5.1 \\\n  --hash=sha256:00\n",
        "requirements.txt": "# pins\n\n-r base.txt\nFlash_Attn>=2  # fast\nabsent ; sys_platform == 'win32'\n",
        "urls.txt": "\n" + (tmp_path / "urls.txt").read_text() + "  \n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding, newline="\r\n")
    report = whlfit("resolve", "-r", "requirements.txt", *index, *env.option)
    assert (len(report["results"]), chosen_name(report)) == (1, "2.7.3+cu11torch2.5cxx11abiFALSE")


def test_a_projects_lock_file_gives_the_torch(tmp_path):
    (tmp_path / "uv.lock").write_text('[[package]]\nname = "torch"\nversion = "2.5.1"\n')
    index = listing(tmp_path, "2.7.3+cu12torch2.5cxx11abiFALSE", "2.7.4+cu12torch2.6cxx11abiFALSE")
    assert "torch2.5" in chosen_name(
        whlfit("resolve", "flash-attn", *index, *Environment(tmp_path / "env", None).option)
    )


@pytest.mark.parametrize("form", ["url", "requirement", "uv-pip", "uv", "dockerfile"])
def test_real_installers_accept_each_format(tmp_path, server, form, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
    env = Environment(tmp_path / ".venv", pip=True)
    index = server.index("demo", extension_wheel(tmp_path, label="cu12torch2.4cxx11abiFALSE"))
    answer = text(
        "resolve", "demo", "--index", index, "--format", form.replace("uv-pip", "requirement")
    ).stdout
    (tmp_path / "answer").write_text(answer)
    project = f'[project]\nname = "app"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\ndependencies = ["demo"]\n'
    (tmp_path / "pyproject.toml").write_text(project + answer * (form == "uv"))
    commands = {
        "url": 'pip install "$(cat answer)"',
        "requirement": "pip install -r answer",
        "uv-pip": "uv pip install -r answer",
        "uv": "uv sync --inexact",
        "dockerfile": answer.replace("RUN ", ""),
    }
    subprocess.run(
        ["bash", "-ec", f'pip() {{ {env.python} -m pip "$@"; }}\n{commands[form]}'], check=True
    )
    assert env.import_error() == ""


def test_a_users_rules_add_a_source_and_what_is_known_of_it(tmp_path, server):
    index = server.index("demo", extension_wheel(tmp_path, label="cu12torch2.4"))
    publisher = {
        "name": "Lab",
        "urls": [server.url],
        "official_for": ["demo"],
        "indexes": [{"url": index}],
    }
    rules = {"format": 1, "publishers": [{**publisher, "builds": [{"glibc_needed": "2.34"}]}]}
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    options = ["resolve", "demo", "--rules", "rules.json"]
    assert (
        whlfit(*options, *described(), env={"PIP_NO_INDEX": 1}).part["chosen"]["publisher"] == "Lab"
    )
    assert whlfit(*options, *described(glibc="2.31"), env={"PIP_NO_INDEX": 1}).codes == [
        "no-wheel",
        "glibc-too-old",
    ]


def test_the_matrix_marks_this_cell_and_leaves_out_impossible_ones(tmp_path):
    options = [
        "index",
        "matrix",
        "flash-attn",
        *listing(tmp_path, "2.6.3+cu123torch2.4cxx11abiFALSE"),
        *described(),
    ]
    assert re.search(r"^2\.4 +12\.1 .*\[x\]", text(*options).stdout, re.MULTILINE)
    cells = {(c["python"], c["torch"], c["cuda"]) for c in whlfit(*options, "--missing")["include"]}
    assert {(PYTHON, "2.4", "11.8"), ("3.11", "2.1", "12.1")} <= cells
    assert not {(PYTHON, "2.4", "12.1"), ("3.12", "2.1", "12.1")} & cells


def test_an_export_and_a_download_folder_serve_without_a_network(tmp_path, server, env):
    server.release(
        COMMUNITY,
        "v1",
        extension_wheel(
            tmp_path,
            name="flash_attn",
            version="2.6",
            label="cu12torch2.4",
            tag=f"{CP}-abi3-linux_{ARCH}",
        ),
    )
    online = [*server.as_github, *env.option]
    assert whlfit("index", "export", "flash-attn", "-o", "all.json", *online).exit == 0
    assert whlfit("download", "flash-attn", "-d", "wheels", *online).exit == 0
    server.requests.clear()
    offline = ["resolve", "flash-attn", "--offline", "--cache-dir", "empty", *env.option]
    assert whlfit(*offline, "--index", "all.json").part["chosen"]["publisher"] == "mjun0812"
    assert whlfit(*offline, "--index", "wheels").part["chosen"]["evidence"] == "binary"
    assert whlfit(*offline, *server.as_github).exit == 3
    assert server.requests == []


@pytest.mark.parametrize(("torch", "exit"), [("2.12.0", 1), ("2.13.0", 0)])
def test_a_name_follows_the_library_where_its_declared_torch_is_wrong(tmp_path, torch, exit):
    name = "torchaudio-2.11.1-py3-none-manylinux_2_28_x86_64.whl"
    (tmp_path / "urls.txt").write_text(f"https://download.pytorch.org/whl/cu130/{name}\n")
    target = ["--torch", torch, "--python-version=3.12", "--arch=x86_64", "--glibc=2.35"]
    assert whlfit("resolve", "torchaudio", *target, "--offline", "--index", "urls.txt").exit == exit


@pytest.mark.parametrize("is_allowed", [True, False])
def test_a_wheel_with_a_wrong_name_is_still_held_to_its_hash(tmp_path, env, server, is_allowed):
    path = extension_wheel(tmp_path, label="cu12torch2.1")
    digest = sha256(path.read_bytes()) if is_allowed else "0" * 64
    (tmp_path / "lines.txt").write_text(f"demo==1.0 --hash=sha256:{digest}")
    report = whlfit(
        "resolve", "-r", "lines.txt", "--index", server.index("demo", path), *env.option
    )
    assert bool(report.part["chosen"]) == is_allowed
