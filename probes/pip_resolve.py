"""Has pip resolve a set for another target, and build and install nothing.

Arguments: a JSON file with the target's `site` and `markers` and the `preferred` versions, a
file for the URLs of the set, and then the arguments of `pip download`.
"""

from __future__ import annotations

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # Files in the current folder must not stand in for pip.

import glob
import json
import os
import runpy
import site
from typing import Any

with open(sys.argv.pop(1), encoding="utf-8") as file:
    given = json.load(file)
answer = sys.argv.pop(1)

# An environment without pip has one in its base Python, or in ensurepip.
sys.path += [given["site"]] if given["site"] else []
sys.path += site.getsitepackages([sys.base_prefix])
sys.path += glob.glob(os.path.dirname(os.__file__) + "/ensurepip/_bundled/pip-*.whl")

from pip._internal.cli import cmdoptions  # noqa: E402
from pip._internal.distributions.sdist import SourceDistribution  # noqa: E402
from pip._internal.index.package_finder import CandidateEvaluator  # noqa: E402
from pip._internal.operations.prepare import RequirementPreparer  # noqa: E402
from pip._internal.resolution.resolvelib.resolver import Resolver  # noqa: E402
from pip._vendor.packaging import markers  # noqa: E402
from pip._vendor.packaging.utils import canonicalize_name  # noqa: E402

usual_resolve = Resolver.resolve
own_markers = markers.default_environment()
usual_rank = CandidateEvaluator._sort_key


def rank(evaluator: Any, candidate: Any) -> Any:
    preferred = given["preferred"].get(canonicalize_name(candidate.name))
    return str(candidate.version) == preferred, usual_rank(evaluator, candidate)


def refuse_build(sources: Any, *_: Any, **__: Any) -> None:
    """Says so in uv's words, for which whlfit looks."""
    print(f"Failed to build `{sources.req.name} @ {sources.req.link.url}`", file=sys.stderr)
    sys.exit(1)


def resolve(*arguments: Any, **options: Any) -> Any:
    found: Any = usual_resolve(*arguments, **options)
    with open(answer, "w", encoding="utf-8") as urls:
        for one in found.requirements.values():
            digest = f"#sha256={one.link.hash}" if one.link.hash_name == "sha256" else ""
            print(one.link.url_without_fragment + digest, file=urls)
    found.requirements.clear()  # So that it has nothing to save.
    return found


for owner, name, replacement in (
    # pip's options for another platform change the tags that it takes, and not its markers.
    (markers, "default_environment", lambda: {**own_markers, **given["markers"]}),
    # It would allow those only with no sources at all.
    (cmdoptions, "check_dist_restriction", lambda *_, **__: None),
    # It would download each wheel, though it has their metadata.
    (RequirementPreparer, "prepare_linked_requirements_more", lambda *_, **__: None),
    (Resolver, "resolve", resolve),
    (CandidateEvaluator, "_sort_key", rank),
    (SourceDistribution, "prepare_distribution_metadata", refuse_build),
):
    getattr(owner, name)  # A pip that has moved one must fail, and not build.
    setattr(owner, name, replacement)

runpy.run_module("pip", run_name="__main__", alter_sys=True)
