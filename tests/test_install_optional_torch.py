"""Packages that say only in an extra which torch they can use. The installed one is 2.4.0."""

from support.installs import changes


def publish(scene, version, torch):
    return scene.publish("models", version, [f"torch>={torch}; extra == 'torch'"])


def test_the_newest_version_for_this_torch_is_taken(scene):
    for version, torch in {"1.0": "2.1", "2.0": "2.4", "3.0": "2.5"}.items():
        publish(scene, version, torch)
    report = scene.install("models")
    assert (report.exit, report.codes, changes(report)) == (0, [], {"models": (None, "2.0")})


def test_so_it_is_for_a_dependency(scene):
    publish(scene, "2.0", "2.4")
    publish(scene, "3.0", "2.5")
    assert scene.install(scene.wheel(needs=["models"])).exit == 0
    assert scene.version("models") == "2.0"


def test_a_version_that_says_nothing_is_not_taken_for_a_better_one(scene):
    scene.publish("models", "1.0")
    publish(scene, "3.0", "2.5")
    report = scene.install("models")
    assert (report.exit, report.codes, scene.version("models")) == (0, ["torch-mismatch"], "3.0")


def test_a_copy_that_can_use_torch_is_not_given_up(scene):
    scene.have("models", "2.0", ["torch>=2.4; extra == 'torch'"])
    publish(scene, "3.0", "2.5")
    report = scene.without_change(scene.wheel(needs=["models>=3"]))
    assert (report.exit, report.codes) == (1, ["torch-mismatch"])
