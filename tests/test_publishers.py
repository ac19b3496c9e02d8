"""Each built-in source is asked at its real address, and its real file names are read rightly."""

import json
from urllib.parse import unquote, urlsplit

import pytest
from support.program import text, whlfit
from support.torches import extension_wheel

GITHUB = "https://github.com/"
ASTRAL = "https://wheels.astral.sh/"
PYTORCH = "https://download.pytorch.org/whl/"
META = "https://dl.fbaipublicfiles.com/"
MIRO = GITHUB + "MiroPsota/torch_packages_builder/releases/download/"
LLAMA = GITHUB + "abetlen/llama-cpp-python/releases/download/"
NATTEN = GITHUB + "SHI-Labs/NATTEN/releases/download/"

# The page that lists it, the file, a Python and torch that it is for, another torch, and whether it
# is official. Those marked "by rule" follow the publisher's naming, where no full name is on record.
WHEELS = [
    (ASTRAL + "simple/cu130/sageattention/", ASTRAL + "artifacts/0/sageattention-2.2.0%2Bcu.13.0.torch.2.11-cp313-cp313-manylinux_2_24_x86_64.whl", "3.13", "2.11.0+cu130", "2.10.0+cu130", False),
    (ASTRAL + "simple/cu124/pytorch3d/", ASTRAL + "artifacts/0/pytorch3d-0.7.9%2Bcu.12.4.torch.2.5-cp312-cp312-manylinux_2_27_x86_64.whl", "3.12", "2.5.1+cu124", "2.6.0+cu124", False),
    (ASTRAL + "simple/cu130/transformer-engine-cu13/", ASTRAL + "artifacts/0/transformer_engine_cu13-2.16.0%2Bcu.13.0-py3-none-manylinux_2_28_x86_64.whl", "3.12", "2.11.0+cu130", "2.11.0+cu128", False),
    # By rule.
    (ASTRAL + "simple/cu128/deepspeed/", ASTRAL + "artifacts/0/deepspeed-0.17.5%2Bcu128torch2.7-cp312-cp312-manylinux_2_28_x86_64.whl", "3.12", "2.7.1+cu128", "2.8.0+cu128", False),
    # Its version is on record in ray-project/ray. Its tags are by rule.
    (ASTRAL + "simple/cu128/deepspeed/", ASTRAL + "artifacts/0/deepspeed-0.18.9%2Bcu.12.8.torch.2.11-cp312-cp312-manylinux_2_28_x86_64.whl", "3.12", "2.11.0+cu128", "2.9.0+cu128", False),
    (ASTRAL + "simple/cu128/transformer-engine-torch/", ASTRAL + "artifacts/0/transformer_engine_torch-2.16.0%2Bcu.12.8.torch.2.11-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl", "3.12", "2.11.0+cu128", "2.10.0+cu128", False),
    ("https://whl.natten.org/", NATTEN + "v0.21.7/natten-0.21.7%2Btorch2130cu130-cp312-cp312-linux_x86_64.whl", "3.12", "2.13.0+cu130", "2.12.0+cu130", True),
    ("https://whl.natten.org/old/", NATTEN + "v0.17.1/natten-0.17.1%2Btorch210cu121-cp310-cp310-linux_x86_64.whl", "3.10", "2.1.2+cu121", "2.10.0+cu128", True),
    ("https://api.github.com/repos/nunchaku-ai/nunchaku/releases", GITHUB + "nunchaku-ai/nunchaku/releases/download/v1.2.1/nunchaku-1.2.1%2Bcu12.8torch2.8-cp312-cp312-linux_x86_64.whl", "3.12", "2.8.0+cu128", "2.9.0+cu128", True),
    (META + "pytorch3d/packaging/wheels/py310_cu121_pyt241/download.html", META + "pytorch3d/packaging/wheels/py310_cu121_pyt241/pytorch3d-0.7.8-cp310-cp310-linux_x86_64.whl", "3.10", "2.4.1+cu121", "2.5.1+cu121", True),
    ("https://miropsota.github.io/torch_packages_builder/pytorch3d/", MIRO + "pytorch3d-0.7.9%2Bd9839a9/pytorch3d-0.7.9%2Bd9839a9pt2.10.0cpu-cp311-cp311-linux_x86_64.whl", "3.11", "2.10.0+cpu", "2.1.0+cpu", False),
    ("https://miropsota.github.io/torch_packages_builder/detectron2/", MIRO + "detectron2-0.6%2B18f6958/detectron2-0.6%2B18f6958pt2.8.0cu128-cp312-cp312-linux_x86_64.whl", "3.12", "2.8.0+cu128", "2.9.0+cu128", False),
    (META + "detectron2/wheels/cu113/torch1.10/index.html", META + "detectron2/wheels/cu113/torch1.10/detectron2-0.6%2Bcu113-cp38-cp38-linux_x86_64.whl", "3.8", "1.10.2+cu113", "1.13.1+cu117", True),
    ("https://download.openmmlab.com/mmcv/dist/cu121/torch2.4.0/index.html", "https://download.openmmlab.com/mmcv/dist/cu121/torch2.4.0/mmcv-2.2.0-cp310-cp310-manylinux1_x86_64.whl", "3.10", "2.4.1+cu121", "2.3.1+cu121", True),
    ("https://docs.gsplat.studio/whl/gsplat/", GITHUB + "nerfstudio-project/gsplat/releases/download/v1.5.3/gsplat-1.5.3%2Bpt24cu124-cp310-cp310-linux_x86_64.whl", "3.10", "2.4.1+cu124", "2.5.1+cu124", True),
    ("https://flashinfer.ai/whl/cu128/flashinfer-jit-cache/", GITHUB + "flashinfer-ai/flashinfer/releases/download/v0.4.1/flashinfer_jit_cache-0.4.1%2Bcu128-cp39-abi3-manylinux_2_28_x86_64.whl", "3.12", "2.8.0+cu126", "2.9.0+cu130", True),
    ("https://flashinfer.ai/whl/cu124/torch2.6/flashinfer-python/", GITHUB + "flashinfer-ai/flashinfer/releases/download/v0.2.5/flashinfer_python-0.2.5%2Bcu124torch2.6-cp38-abi3-linux_x86_64.whl", "3.12", "2.6.0+cu124", "2.5.1+cu124", True),
    ("https://abetlen.github.io/llama-cpp-python/whl/cu121/llama-cpp-python/", LLAMA + "v0.3.36-cu124/llama_cpp_python-0.3.36-py3-none-manylinux_2_35_x86_64.whl", "3.12", "2.5.1+cu121", "2.5.1+cu118", True),
    ("https://api.github.com/repos/vllm-project/vllm/releases", GITHUB + "vllm-project/vllm/releases/download/v0.21.0/vllm-0.21.0%2Bcu129-cp38-abi3-manylinux_2_34_x86_64.whl", "3.12", "2.11.0+cu128", "2.11.0+cu130", True),
    ("https://docs.sglang.ai/whl/cu130/sglang-kernel/", GITHUB + "sgl-project/whl/releases/download/v0.4.3/sglang_kernel-0.4.3%2Bcu130-cp310-abi3-manylinux2014_x86_64.whl", "3.12", "2.12.0+cu132", "2.11.0+cu128", True),
    ("https://docs.sglang.ai/whl/cu124/sgl-kernel/", GITHUB + "sgl-project/whl/releases/download/v0.3.13/sgl_kernel-0.3.13%2Bcu124-cp310-abi3-manylinux2014_x86_64.whl", "3.12", "2.8.0+cu126", "2.9.0+cu130", True),
    (PYTORCH + "cu126/torchao/", PYTORCH + "cu126/torchao-0.13.0%2Bcu126-cp39-abi3-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl", "3.12", "2.8.0+cu126", "2.9.0+cu130", True),
    (PYTORCH + "cu130/torchcodec/", PYTORCH + "cu130/torchcodec-0.12.0%2Bcu130-cp312-cp312-manylinux_2_28_aarch64.whl", "3.12", "2.11.0+cu130", "2.11.0+cu128", True),
    (PYTORCH + "cu130/fbgemm-gpu/", PYTORCH + "cu130/fbgemm_gpu-1.8.0%2Bcu130-cp312-cp312-manylinux_2_28_x86_64.whl", "3.12", "2.13.0+cu130", "2.13.0+cu126", True),
    (PYTORCH + "cu130/torch/", PYTORCH + "cu130/torch-2.10.0%2Bcu130-cp312-cp312-manylinux_2_28_x86_64.whl", "3.12", "2.10.0+cu130", None, True),
]  # fmt: skip


def name_of(url):
    return unquote(url).split("/")[-1]


@pytest.fixture
def hosts(server, monkeypatch):
    """Every https address leads to the server, which has pages and no wheels."""
    monkeypatch.setenv("WHLFIT_MIRROR", f"https://={server.url}/")
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    server.hooks[r"\.whl$"] = lambda _: (502, {}, b"")
    server.hooks["/repos/"] = lambda seen: None if seen.path in server.files else (200, {}, b"[]")
    return server


def publish(server, page, *urls):
    assets = [{"browser_download_url": url} for url in urls]
    links = "".join(f'<a href="{url}">' for url in urls)
    body = json.dumps([{"assets": assets}]) if "/repos/" in page else links
    server.files["/" + urlsplit(page).netloc + urlsplit(page).path] = body.encode()


@pytest.mark.parametrize(
    ("page", "url", "python", "torch", "other", "official"),
    WHEELS,
    ids=[name_of(row[1]) for row in WHEELS],
)
def test_a_source(hosts, page, url, python, torch, other, official):
    publish(hosts, page, url)
    name, arch = name_of(url).split("-")[0], "aarch64" if "aarch64" in url else "x86_64"
    target = ["--python-version", python, "--glibc", "2.39", "--arch", arch]
    (listed,) = whlfit("index", "list", name, *target, "--torch", torch)["wheels"]
    assert (listed["url"], listed["official"]) == (url, official)
    hosts.requests.clear()
    report = whlfit("resolve", name, *target, "--torch", torch)
    assert any(seen.path.endswith(name_of(url)) for seen in hosts.requests), report
    if other:
        hosts.files["/only.txt"] = url.encode()
        only = ["--index", f"{hosts.url}/only.txt", "--torch", other]
        assert whlfit("resolve", name, *target, *only).codes[0] == "no-wheel"


@pytest.mark.parametrize(
    ("machine", "channel"), [([], "cpu"), (["--gpu", "H100", "--driver", "570.26"], "cu125")]
)
def test_a_package_that_needs_no_torch_follows_the_driver(hosts, bare, machine, channel):
    whlfit("resolve", "llama-cpp-python", *bare.option, *machine)
    assert [seen.path.split("/")[4] for seen in hosts.requests if "abetlen" in seen.path] == [
        channel
    ]


def test_a_source_in_reserve_is_not_asked_where_the_usual_one_serves(tmp_path, hosts, env):
    hosts.hooks.clear()
    hosts.repository("/simple", extension_wheel(tmp_path, name="vllm", version="0.6.3"))
    assert whlfit("resolve", "vllm", "--strict", *env.option).exit == 0
    assert all(seen.path.startswith("/simple/") for seen in hosts.requests)


def matrix(tmp_path, wanted, *names):
    (tmp_path / "urls.txt").write_text(
        "".join(f"{GITHUB}a/b/releases/download/v1/{name}.whl\n" for name in names)
    )
    return text(
        "index", "matrix", wanted, "--index", "urls.txt", "--offline", "--arch", "x86_64"
    ).stdout


def test_the_matrix_is_of_the_newest_version_for_this_platform(tmp_path):
    names = [f"demo-1.{minor}+cu12torch2.4-cp311-cp311-linux_x86_64" for minor in range(30)]
    names += ["demo-2.0+cu12torch2.4-cp311-cp311-win_amd64", "demo-3.0-py3-none-any"]
    for wanted in ("demo", "demo>1"):
        lines = matrix(tmp_path, wanted, *names).splitlines()
        assert (lines[0], lines[2].split(), len(lines) < 7) == (
            "demo 1.29",
            ["2.4", "12.1", "12.4", "x"],
            True,
        )
    assert "index list demo" in matrix(tmp_path, "demo", names[-1])


def test_the_matrix_points_to_an_older_version_for_a_newer_torch(tmp_path):
    names = [
        f"demo-{one}-cp311-cp311-linux_x86_64" for one in ("1.1+cu12torch2.4", "1.0+cu12torch2.8")
    ]
    assert "matrix demo==1.0`" in matrix(tmp_path, "demo", *names)
