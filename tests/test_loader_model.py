"""Generates small graphs of libraries, and compares the model with the real dlopen."""

import os
import random
import re

import pytest
from support.binaries import library, module, rpath, runpath, wheel
from support.program import whlfit
from support.torches import Environment

GRAPHS = int(os.environ.get("WHLFIT_TEST_GRAPHS", "80"))
NAMED = re.compile(r"undefined symbol: (\w+)|(lib\w+\.so): cannot open|version `(\w+)' not found")


def provider(number, flaw=None, **options):
    """Library `number`, which exports f<number> in version V2 unless `flaw` says otherwise."""
    name = f"f{number}"
    hidden = '__attribute__((visibility("hidden")))' * (flaw == "hidden")
    source = f"#include <stdlib.h>\nvoid* keep{number}(void) {{ return malloc(1); }}\n"
    source += options.pop("body", "") + ("" if flaw == "absent" else f"{hidden} int {name};")
    scripts = {
        "old": "V1 { global: *; };",
        "moved": f"V1 {{ {name}; }}; V2 {{ *; }};",
        "plain": None,
    }
    return library(source, f"lib{number}.so", versions=scripts.get(flaw, "V2 { *; };"), **options)


def linked(rng, number, count, folders):
    """The needs, search path and references of one library."""
    later = range(number + 1, count)
    needs = [other for other in later if other == number + 1 or rng.random() < 0.4]
    body = ""
    for other in range(count):
        if other != number and rng.random() < (0.8 if other in needs else 0.15):
            weak = "__attribute__((weak))" * (rng.random() < 0.15)
            body += f"extern int f{other} {weak}; int* use{number + 1}_{other} = &f{other};\n"
    search = rng.choice([rpath, rpath, rpath, runpath, None])
    flags = search(":".join(rng.sample(folders, rng.randint(2, 3)))) if search else []
    flags += [f"-Wl,--hash-style={rng.choice(['gnu', 'sysv', 'both'])}"]
    return {"body": body, "needs": [provider(other) for other in needs], "flags": flags}


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_the_model_agrees_with_dlopen(tmp_path, seed):
    rng = random.Random(seed)
    env = Environment(tmp_path / "env", None)
    places = {"$ORIGIN/../a": env.site / "a", "${ORIGIN}/../b": env.site / "b", "": env.site / "c"}
    folders = [name or str(place) for name, place in places.items()]
    count = rng.randint(1, 4)
    files = {"demo/_C.so": module(**linked(rng, -1, count, folders))}
    for number in range(count):
        for place in rng.sample(list(places.values()), rng.randint(1, 2)):
            flaw = rng.choice(
                [None] * 10 + ["absent", "hidden", "old", "moved", "plain", "foreign"]
            )
            content = provider(number, flaw, **linked(rng, number, count, folders))
            if flaw == "foreign":
                content = content[:18] + b"\x16" + content[19:]
            if place.name == "a" and flaw != "foreign":
                files[f"a/lib{number}.so"] = content
            else:
                place.mkdir(exist_ok=True)
                (place / f"lib{number}.so").write_bytes(content)
    settings = {}
    if rng.random() < 0.4:
        settings["LD_LIBRARY_PATH"] = str(rng.choice([env.site / "b", env.site / "c"]))
    if rng.random() < 0.2:
        (tmp_path / "first.so").write_bytes(
            provider(rng.randrange(count), rng.choice([None, "old"]))
        )
        settings["LD_PRELOAD"] = str(tmp_path / "first.so")

    path = wheel(tmp_path, files)
    reports = [whlfit("check", path, *env.option, env=settings)]
    env.unpack(path)
    reports.append(whlfit("doctor", "demo", "--offline", *env.option, env=settings))
    dlopen = f"import ctypes; ctypes.CDLL('{env.site}/demo/_C.so')"
    real = env.run("-c", dlopen, env={**os.environ, **settings})
    for report in reports:
        (predicted,) = [lib for lib in report.part["libraries"] if lib["path"] == "demo/_C.so"]
        assert predicted["loads"] == (real.returncode == 0), real.stderr
        if real.returncode != 0:
            assert report.exit == 1
            lists = ("missing_libraries", "missing_versions", "missing_symbols")
            named = {name for key in lists for name in predicted[key]}
            assert named & set(NAMED.search(real.stderr).groups()), real.stderr
