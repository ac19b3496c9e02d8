"""Runs whlfit, and holds all that it prints to the rules that hold for every command."""

import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema

from .binaries import PYTHON, ROOT

PROGRAM = Path(os.environ.get("WHLFIT_TEST_PROGRAM", ROOT / "build/bin/whlfit"))
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/schema.json").read_text()))
SHARED = ROOT.parent / "shared"

# Outcomes: an exit code and its verdict.
FITS, RISKY, INCOMPATIBLE, UNKNOWN = (0, "fits"), (0, "risky"), (1, "incompatible"), (3, "unknown")


def described(torch="2.4.0+cu121", glibc="2.35"):
    return ["--python-version", PYTHON, "--torch", torch, "--glibc", glibc]


def text(*arguments, env=None, input=b"", **options):
    result = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        capture_output=True,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        input=input.encode() if isinstance(input, str) else input,
        timeout=120,
        **options,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode in (0, 1, 2, 3), result
    assert "does not handle" not in result.stdout + result.stderr
    if "always" not in arguments:
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", result.stdout + result.stderr)
    return result


class Report(dict):
    exit = None

    @property
    def part(self):
        """The first wheel or result, or else the report itself."""
        return (self.get("wheels") or self.get("results") or [self])[0]

    @property
    def findings(self):
        parts = [self, *self.get("wheels", []), *self.get("results", [])]
        return [finding for part in parts for finding in part.get("findings", [])]

    @property
    def problems(self):
        return [finding for finding in self.findings if finding["severity"] != "note"]

    @property
    def outcome(self):
        return self.exit, self["verdict"]

    def severities(self, code):
        return {finding["severity"] for finding in self.findings if finding["code"] == code}

    @property
    def codes(self):
        return [finding["code"] for finding in self.problems]

    @property
    def commands(self):
        return [fix["command"] for f in self.problems for fix in f["fixes"] if "command" in fix]

    def says(self, words):
        return words in json.dumps(self)


def whlfit(*arguments, **options):
    result = text(*arguments, "--json", **options)
    report = Report(json.loads(result.stdout))
    SCHEMA.validate(dict(report))
    report.exit = result.returncode
    return report
