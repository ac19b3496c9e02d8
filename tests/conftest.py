import os
import sys
from pathlib import Path

import pytest
from support.binaries import FIXTURES, library
from support.installs import Scene
from support.projects import Shop
from support.server import Server
from support.torches import Environment


@pytest.fixture(autouse=True)
def isolation(tmp_path, monkeypatch):
    """No setting, cache or GPU of this machine, and no way out of it but a proxy that is not there."""
    for name in list(os.environ):
        own = name.startswith(("WHLFIT_", "PIP_", "UV_", "XDG_", "CONDA_", "GH_", "GITHUB_", "LD_"))
        own = own or name in ("DOCKER_CONFIG", "REGISTRY_AUTH_FILE") or name.startswith("BNB_")
        if (
            own
            or name.lower().endswith("_proxy")
            or name.endswith(("_CA_BUNDLE", "SSL_CERT_FILE"))
            or name in ("VIRTUAL_ENV", "NO_COLOR", "CXX", "CC", "PYTHONDONTWRITEBYTECODE")
        ):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    settings = {
        "HOME": tmp_path / "home",
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "all_proxy": "http://127.0.0.1:9",
        "no_proxy": "127.0.0.1,localhost",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "env", pip=True)


@pytest.fixture
def bare(tmp_path):
    """An environment without torch."""
    return Environment(tmp_path / "bare", None)


@pytest.fixture
def server():
    running = Server()
    yield running
    running.close()


@pytest.fixture(params=["pip", "uv"])
def scene(request, tmp_path, server, monkeypatch):
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.setenv(name, f"{server.url}/simple")
    return Scene(tmp_path, server, request.param)


@pytest.fixture
def shop(tmp_path, server, monkeypatch):
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.setenv(name, f"{server.url}/simple")
    monkeypatch.setenv("UV_NO_CACHE", "1")  # The index changes in the course of a test.
    monkeypatch.setenv("WHLFIT_MIRROR", " ".join(o.split("=", 1)[1] for o in server.as_github))
    return Shop(tmp_path, server)


@pytest.fixture(params=["pip", "uv"])
def resolver(request, monkeypatch):
    """The only one of the two that whlfit finds."""
    if request.param == "pip":
        monkeypatch.setenv("PATH", "/usr/bin:/bin")
    return request.param


@pytest.fixture
def fake_driver(tmp_path, monkeypatch):
    folder = tmp_path / "driver"
    folder.mkdir()
    (folder / "libcuda.so.1").write_bytes(library(FIXTURES / "libcuda.cpp", "libcuda.so.1"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    return folder
