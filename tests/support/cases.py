"""The questions and reports of ../shared/cases, as pytest's parameters."""

import json

import pytest

from .program import SHARED


def shared_cases(name, known_gaps):
    """`known_gaps` maps a reason to the ids of the rows that whlfit may get wrong for it."""
    if not SHARED.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared is absent"))]
    marks = {
        row: pytest.mark.xfail(reason=reason, strict=False)
        for reason, rows in known_gaps.items()
        for row in rows
    }
    cases = map(json.loads, (SHARED / f"cases/{name}.jsonl").read_text().splitlines())
    return [pytest.param(case, id=case["id"], marks=marks.get(case["id"], ())) for case in cases]
