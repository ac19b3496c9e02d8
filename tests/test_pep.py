"""Holds the packaging standards' code to the `packaging` library."""

import itertools
import random
import subprocess

from packaging import tags
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from support.binaries import ROOT
from support.program import whlfit

PARTS = [
    ["", "", "", "1!", "v"],
    ["1", "1.0", "1.0.0", "1.1", "2.10", "2.1", "01.2"],
    ["", "", "", "a1", "b", ".rc2", "-alpha.1", "pre3", "C1"],
    ["", "", "", ".post1", "-2", "rev0", "_r.3"],
    ["", "", "", ".dev0", "dev2"],
    ["", "", "", "+cu121", "+1", "+cu12torch25.09cxx11abiTRUE", "+a-1", "+", "x"],
]
OPERATORS = ["==", "!=", "<", "<=", ">", ">=", "~=", "="]


def versions(count):
    rng = random.Random(count)
    return ["".join(map(rng.choice, PARTS)) for _ in range(count)]


def assert_agrees(question, rows, oracle):
    def expected(row):
        try:
            return str(oracle(*row))
        except (InvalidVersion, InvalidSpecifier, InvalidRequirement):
            return "invalid"

    lines = "".join("\t".join([question, *row]) + "\n" for row in rows)
    answers = subprocess.check_output(
        [ROOT / "build/bin/whlfit-pep-driver"], input=lines, text=True
    )
    wrong = [
        (row, a) for row, a in zip(rows, answers.splitlines(), strict=True) if a != expected(row)
    ]
    assert wrong[:10] == []


def test_versions_parse_and_sort():
    assert_agrees("version", [(text,) for text in versions(2000)], Version)
    assert_agrees(
        "less",
        list(itertools.product(versions(150), repeat=2)),
        lambda a, b: Version(a) < Version(b),
    )


def test_specifiers():
    specifiers = [
        op + text + end for op in OPERATORS for text in versions(40) for end in ("", ".*")
    ]
    rows = list(itertools.product([*specifiers, ">=1,<2", ""], versions(120)))
    assert_agrees(
        "allows", rows, lambda s, v: SpecifierSet(s).contains(Version(v), prereleases=True)
    )


def test_markers():
    environment = {
        "python_version": "3.10",
        "sys_platform": "linux",
        "platform_machine": "x86_64",
        "extra": "a-b",
    }
    atoms = [f"python_version {op} '{v}'" for op in OPERATORS[:7] for v in ("3.9", "3.10")]
    atoms += [
        "'lin' in sys_platform",
        'platform_machine not in "arm64"',
        "extra == 'A_B'",
        "sys_platform!='linux'",
        "'3.9' < python_version",
    ]
    rng = random.Random(1)
    forms = ["{}", "{} and {}", "{} or {} and {}", "({} or {}) and {}"]
    rows = [(rng.choice(forms).format(*rng.sample(atoms, 3)),) for _ in range(500)]
    assert_agrees("marker", rows, lambda text: Marker(text).evaluate(environment))


def test_requirement_lines():
    lines = [
        "a",
        "A.b_c[x, y] (>=1,<2)",
        "a @ https://h/x.whl ; os_name == 'x'",
        "a>=1;extra=='x'",
        "-a",
        "a[",
        "a b",
        "a=1",
        "a @",
        "a; x == '1'",
    ]
    assert_agrees(
        "name",
        [(line,) for line in lines],
        lambda line: Requirement(line).name.lower().replace(".", "-").replace("_", "-"),
    )


def test_tag_order_of_described_pythons():
    platforms = [f"manylinux_2_{minor}_aarch64" for minor in range(20, 16, -1)] + [
        "manylinux2014_aarch64"
    ]
    for version, abi in (((3, 8), "cp38"), ((3, 14), "cp314t")):
        found = whlfit(
            "env",
            "--python-version",
            f"3.{abi[3:]}",
            "--torch",
            "2.9.0",
            "--glibc",
            "2.20",
            "--arch",
            "aarch64",
        )["tags"]
        order = ["linux_aarch64", *platforms]
        expected = [
            *tags.cpython_tags(version, [abi], order),
            *tags.compatible_tags(version, f"cp3{version[1]}", order),
        ]
        assert found == list(map(str, expected))
