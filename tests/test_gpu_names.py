"""What a GPU's name says: its architecture, its host's processor, or that it names several GPUs."""

import json
import re

import pytest
from support.binaries import CP, wheel
from support.program import described, whlfit


def target_with(*options):
    return whlfit("env", *described("2.8.0+cpu"), *options)["target"]


def architecture_of(name, *options):
    return target_with("--gpu", name, *options)["gpus"][0]["architecture"]


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("RTX 4000", ["sm_75|Quadro", "sm_89|Ada"]),
        ("RTX 5000", ["sm_75|Quadro", "sm_89|Ada"]),
        ("nvidia-rtx-5000", ["sm_75|Quadro", "sm_89|Ada"]),
        ("RTX 6000", ["sm_75|Quadro", "sm_89|Ada"]),
        ("Titan X", ["sm_52|Maxwell|GTX", "sm_61|Pascal"]),
        ("Jetson", ["sm_72|Xavier", "sm_87|Orin"]),
    ],
)
def test_an_ambiguous_name_is_refused_with_the_choices(tmp_path, name, choices):
    for command in (["env"], ["check", wheel(tmp_path)]):
        report = whlfit(*command, *described(), "--gpu", name)
        assert (report.exit, report.codes) == (2, ["usage"])
        assert [choice for choice in choices if not re.search(choice, json.dumps(report))] == []


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("Quadro RTX 4000", "sm_75"),
        ("Quadro RTX 5000", "sm_75"),
        ("RTX A5000", "sm_86"),
        ("NVIDIA RTX 4000 Ada Generation", "sm_89"),
        ("RTX 5000 Ada", "sm_89"),
        ("RTX 6000 Ada", "sm_89"),
        ("RTX PRO 6000 Blackwell", "sm_120"),
        ("RTX 2050", "sm_86"),
        ("RTX 2060", "sm_75"),
        ("RTX 4090", "sm_89"),
        ("RTX 5090", "sm_120"),
        ("Titan Xp", "sm_61"),
        ("Titan RTX", "sm_75"),
        ("Jetson Nano", "sm_53"),
        ("Jetson Orin Nano", "sm_87"),
    ],
)
def test_a_full_name_has_one_architecture(name, architecture):
    assert architecture_of(name) == architecture


@pytest.mark.parametrize("name", ["GH200", "GB200", "GB10", "Jetson Orin"])
def test_some_gpus_come_only_with_aarch64(name):
    assert target_with("--gpu", name)["arch"] == "aarch64"
    assert target_with("--gpu", name, "--arch", "aarch64")["arch"] == "aarch64"
    report = whlfit("env", *described(), "--gpu", name, "--arch", "x86_64")
    assert (report.exit, report.codes) == (2, ["usage"])


@pytest.mark.parametrize("name", ["H200", "B200", "sm_90"])
def test_their_relatives_come_with_either(name):
    assert target_with("--gpu", name)["arch"] == target_with()["arch"]
    for arch in ("x86_64", "aarch64"):
        assert target_with("--gpu", name, "--arch", arch)["arch"] == arch


def test_resolve_takes_the_wheel_for_the_gpus_host(tmp_path):
    for arch in ("x86_64", "aarch64"):
        wheel(tmp_path / "index", tag=f"{CP}-{CP}-linux_{arch}")
    options = ["--index", "index", *described("2.9.0+cu130"), "--gpu", "GH200"]
    assert whlfit("resolve", "demo", *options).part["chosen"]["url"].endswith("aarch64.whl")


@pytest.mark.parametrize(
    ("name", "capability"), [("H100", 80), ("T4", 90), ("RTX 5000", 75), ("Lab Card", 86)]
)
def test_a_users_entry_wins(tmp_path, name, capability):
    rules = {"format": 1, "gpus": [{"capability": capability, "names": [name]}]}
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    assert architecture_of(name, "--rules", "rules.json") == f"sm_{capability}"
    assert architecture_of("L4", "--rules", "rules.json") == "sm_89"
