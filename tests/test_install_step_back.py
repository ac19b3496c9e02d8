"""After a failed trial import, `install` plans again with an older version of what was to blame."""

import pytest
from support.installs import FAILS, changes


@pytest.mark.parametrize(
    ("uses", "breaks"),
    [
        ("import helper", FAILS),
        ("from helper import old", ""),
        ("import helper.old", ""),
    ],
    ids=["an error in it", "a name that is gone", "a module that is gone"],
)
def test_a_dependency_is_held_below_the_major_version_that_fails(scene, uses, breaks):
    scene.publish("helper", "1.5", files={"helper/old.py": ""})
    for version in ("2.0", "2.1"):
        scene.publish("helper", version, init=breaks)
    report = scene.install(scene.wheel(needs=["helper"], init=uses))
    assert (report.exit, changes(report)["helper"]) == (0, (None, "1.5"))
    assert report.says("helper 2.1 was passed over, since demo does not import with it")
    assert (scene.version(), scene.version("helper")) == ("1.0", "1.5")


def test_where_the_older_one_fails_too_the_first_failure_is_told(scene):
    scene.publish("helper", "1.0", init="raise SystemError('the old one')")
    scene.publish("helper", "2.0", init=FAILS)
    report = scene.without_change(scene.wheel(needs=["helper"], init="import helper"))
    assert (report.exit, changes(report)["helper"]) == (1, (None, "2.0"))
    assert report.says("broken on purpose") and report.says("nothing was changed")
    assert report.says("'helper<1.0'") and not report.says("the old one")


def test_a_named_package_is_held_where_an_installed_one_still_imports(scene):
    scene.have(init="old = 1")
    scene.have("user", needs=["demo"], init="import demo; demo.old")
    scene.publish(version="1.0", init="old = 1")
    scene.publish(version="2.0")
    assert scene.without_change("demo").says("user would no longer import")
    scene.publish(version="1.5", init="old = 1")
    assert scene.install("demo", "--cache-dir", "fresh").exit == 0
    assert (scene.version(), scene.version("user")) == ("1.5", "1.0")


def test_a_named_packages_own_failure_is_not_stepped_round(scene):
    scene.publish(version="1.0")
    scene.publish(version="2.0", init=FAILS)
    assert scene.without_change("demo").exit == 1


@pytest.mark.parametrize("installed", ["1.0", "1.1"])
def test_a_named_package_keeps_its_version_when_a_dependency_is_to_blame(scene, installed):
    scene.have(version=installed)
    scene.publish(version="1.0")
    scene.publish(version="1.1", needs=["helper"], init="import helper")
    scene.publish("helper", "2.0", init=FAILS)
    assert scene.without_change("demo").exit == 1


def test_a_second_plan_that_breaks_down_does_not_hide_the_first_failure(scene):
    del scene.server.files["/files/" + scene.publish("helper", "1.0").name]
    scene.publish("helper", "2.0", init=FAILS)
    report = scene.without_change(scene.wheel(needs=["helper"], init="import helper"))
    assert (report.exit, changes(report)["helper"]) == (1, (None, "2.0"))
    assert report.says("broken on purpose") and report.says("nothing was changed")


def test_one_dependency_may_step_back_twice(scene):
    scene.publish("helper", "1.0", init="old = 1")
    for version in ("2.0", "3.0"):
        scene.publish("helper", version)
    report = scene.install(scene.wheel(needs=["helper"], init="import helper; helper.old"))
    assert (report.exit, scene.version("helper")) == (0, "1.0")


@pytest.mark.parametrize("statement", ["import extra", "import os, extra.a", "from extra import a"])
def test_a_module_that_an_upgrade_drops_is_kept_for_a_user_that_does_not_declare_it(
    scene, statement
):
    extra = {"extra/__init__.py": "", "extra/a.py": ""}
    scene.have(files=extra)
    scene.have("user", init=statement)
    scene.publish(version="2.0")
    assert scene.without_change("demo").says("user would no longer import")
    scene.publish(version="1.5", files=extra)
    assert scene.install("demo", "--cache-dir", "fresh").exit == 0
    assert (scene.version(), scene.version("user")) == ("1.5", "1.0")


def test_a_module_may_go_where_its_user_can_do_without(scene):
    scene.have(files={"extra.py": ""})
    scene.have("user", init="try:\n    import extra\nexcept ImportError:\n    pass")
    scene.publish(version="2.0")
    assert (scene.install("demo").exit, scene.version(), scene.version("user")) == (0, "2.0", "1.0")


def test_a_capped_dependency_that_lacks_a_name_is_not_taken_for_too_new(scene):
    scene.publish("base", "1.0")
    scene.publish("mid", "1.0")
    scene.publish("mid", "2.0", needs=["base"], init="import base; base.new")
    report = scene.install(scene.wheel(needs=["mid", "base<2"], init="import mid"))
    assert (report.exit, scene.version("mid")) == (0, "1.0")
