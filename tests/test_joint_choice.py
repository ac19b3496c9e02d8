"""The joint choice against brute force, on small seeded indexes."""

import itertools
import operator
import os
import random

import pytest
from packaging.requirements import Requirement
from support.program import whlfit
from support.projects import NEW, OLD, versions

SEEDS = range(int(os.environ.get("WHLFIT_TEST_INDEXES", 30)))
NAMES = ["aa", "bb", "cc", "dd"]
VERSIONS = ["1.0", "1.1", "1.2"]
TORCHES = {"2.2.2": OLD, "2.4.0": NEW}


def some_limit(chance, name):
    return name + chance.choice(["==", "!=", ">=", "<="]) + chance.choice(VERSIONS)


def generate(seed):
    """For each name and version, the torch that its binary needs and its requirements."""
    chance = random.Random(seed)
    index = {name: {} for name in NAMES}
    for name, version in itertools.product(NAMES, VERSIONS):
        others = [other for other in [*NAMES, "shared"] if other != name]
        needs = [some_limit(chance, other) for other in others if chance.random() < 0.25]
        torch = chance.choice(list(TORCHES))
        # Half of them say which torch they need. Of the others, only the binary does.
        index[name][version] = torch, [*needs, chance.choice(["torch", f"torch=={torch}"])]
    lines = [some_limit(chance, name) if chance.random() < 0.2 else name for name in NAMES]
    return index, lines


def works(choice, index, lines):
    needs = [*lines, *(line for name in NAMES for line in index[name][choice[name]][1])]
    return all(index[name][choice[name]][0] == choice["torch"] for name in NAMES) and all(
        choice[need.name] in need.specifier for need in map(Requirement, needs)
    )


def all_that_work(index, lines, torches=TORCHES):
    rows = itertools.product(torches, *[VERSIONS] * (len(NAMES) + 1))
    choices = (dict(zip(["torch", "shared", *NAMES], row)) for row in rows)
    return [choice for choice in choices if works(choice, index, lines)]


def publish(shop, index):
    for name, version in itertools.product(NAMES, VERSIONS):
        torch, needs = index[name][version]
        shop.extension(name, version, TORCHES[torch], needs)
    for version in VERSIONS:
        shop.pure("shared", version)


def require_the_best(report, answers, names=NAMES):
    """It finds a set where there is one, and none of which another is newer in every package."""
    assert report.exit == (0 if answers else 1)
    if answers:
        chosen = tuple(versions(report)[name] for name in names)
        rivals = {tuple(answer[name] for name in names) for answer in answers}
        assert {r for r in rivals if all(map(operator.ge, r, chosen))} == {chosen}


@pytest.mark.parametrize("seed", SEEDS)
def test_lock_agrees_with_brute_force(shop, seed):
    index, lines = generate(seed)
    publish(shop, index)
    report = shop.lock(*lines)
    names = [*NAMES, "torch", *({"shared"} & versions(report).keys())]
    require_the_best(report, all_that_work(index, lines), names)


@pytest.mark.parametrize("seed", SEEDS)
def test_resolve_agrees_with_brute_force(shop, seed):
    index, lines = generate(seed)
    publish(shop, index)
    for torch in TORCHES:
        report = whlfit("resolve", *lines, "--torch", torch, *shop.env.option)
        require_the_best(report, all_that_work(index, lines, [torch]))


def test_a_long_list_is_no_conflict(tmp_path):
    names = [f"p{number}" for number in range(500)]
    urls = [f"https://a/{name}-1-py3-none-any.whl\n" for name in names]
    (tmp_path / "urls.txt").write_text("".join(urls))
    report = whlfit("resolve", *names, "--offline", "--index=urls.txt")
    assert (report.exit, report.codes) == (0, [])


def test_the_seeds_have_both_outcomes():
    solved = sum(bool(all_that_work(*generate(seed))) for seed in SEEDS)
    assert len(SEEDS) / 4 < solved < len(SEEDS) * 3 / 4
