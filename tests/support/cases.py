"""The questions and reports of ../shared/cases, as pytest's parameters."""

import json

import pytest

from .program import SHARED


def shared_cases(name):
    if not SHARED.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared is absent"))]
    cases = map(json.loads, (SHARED / f"cases/{name}.jsonl").read_text().splitlines())
    return [pytest.param(case, id=case["id"]) for case in cases]
