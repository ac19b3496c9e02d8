"""What is learnt of an image, and what is advised for it."""

import io
import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support.binaries import (
    PYTHON,
    ROOT,
    SUFFIX,
    container,
    exports,
    library,
    module,
    patched,
    runpath,
    section,
    uses,
    wheel,
)  # fmt: skip
from support.images import (
    PREFIX,
    SITE,
    Image,
    Link,
    Owned,
    base,
    demo_layer,
    doctor,
    system_layer,
    torch_layer,
    wheel_layer,
)  # fmt: skip
from support.program import FITS, INCOMPATIBLE, UNKNOWN, described, text, whlfit
from support.projects import NEW, OLD, versions
from support.torches import extension, extension_wheel

REQUIREMENT = (
    "NVIDIA_REQUIRE_CUDA=cuda>=12.8 brand=tesla,driver>=535,driver<536 "
    "brand=nvidia,driver>=535,driver<536"
)
VENV_SITE = f"/app/venv/lib/python{PYTHON}/site-packages"


def healthy(*layers, **options):
    return Image([*base(), torch_layer(), demo_layer(), *layers], **options)


def target_of(image, *options):
    return whlfit("env", "--image", image.layout(), *options)["target"]


def unpacked(image):
    for layer in image.tars:
        with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
            archive.extractall("root", filter="fully_trusted")
    return "dir:root"


def venv(system_site="false"):
    return {
        "/app/venv/bin/python3": Link(f"{PREFIX}/bin/python3"),
        "/app/venv/pyvenv.cfg": f"home = {PREFIX}/bin\ninclude-system-site-packages = {system_site}\n",
        VENV_SITE: None,
    }


def test_nothing_comes_from_the_host(fake_driver):
    report = doctor(healthy(), env={"PYTHONPATH": "/nowhere", "VIRTUAL_ENV": "/nowhere"})
    assert (report.outcome, report["target"]["gpus"], report["target"]["driver"]) == (
        FITS,
        [],
        None,
    )
    assert set(report["target"]["origins"].values()) == {"image"}
    assert report["not_checked"] == ["gpu"]
    assert whlfit("env", "--image", "oci-dir:layout")["loader"]["library_path"] == []


def test_nothing_in_an_image_is_run(tmp_path):
    """Not even where the image's paths are also paths of this machine."""
    script = tmp_path / "here/bin/python3"
    script.parent.mkdir(parents=True)
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    script.chmod(0o755)
    image = healthy(
        {str(script): Link(f"{PREFIX}/bin/python3")}, variables=[f"PATH={script.parent}"]
    )
    Path("profile.json").write_text(text("env", "--image", image.layout(), "--json").stdout)
    Path("requirements.txt").write_text("six\n")
    for target in (["--image", "oci-dir:layout"], ["--profile", "profile.json"]):
        for command in (["doctor"], ["resolve", "six"], ["lock", "-r", "requirements.txt"]):
            assert whlfit(*command, *target, "--offline")["target"]["python"]["executable"] == str(
                script
            )
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "command",
    ["install six", "upgrade", "doctor --fix", "doctor --import", "doctor --probe", "probe", "env --os debian:12", "env --profile a.json"],
)  # fmt: skip
def test_commands_that_change_or_run_refuse_an_image(command):
    report = whlfit(*command.split(), "--image", "example.invalid/app", "--offline")
    assert (report.exit, report.codes) == (2, ["usage"])


@pytest.mark.parametrize(
    ("layer", "codes"),
    [
        ({f"{SITE}/nvidia/.wh.cuda_runtime": ""}, "library-missing"),
        ({f"{SITE}/nvidia/.wh..wh..opq": ""}, "library-missing"),
        ({f"{SITE}/nvidia": "a file in place of the folder"}, "library-missing"),
        ({f"{SITE}/nvidia/cuda_runtime/lib/libcudart.so.12": Link("libcudart.so.12")}, "library-missing"),
        ({f"{SITE}/demo/.wh.absent": "", f"{SITE}/nvidia": None}, None),
        ({"/moved": Link(f"{SITE}/nvidia"), "/moved/.wh.cuda_runtime": ""}, None),
    ],
)  # fmt: skip
def test_a_later_layer_hides_and_replaces(layer, codes):
    assert next(iter(doctor(healthy(layer)).codes), None) == codes


def test_a_whiteout_spares_its_own_layer():
    with tarfile.open(fileobj=io.BytesIO(torch_layer())) as own:
        files = {
            entry.name: own.extractfile(entry).read() for entry in own if "/nvidia/" in entry.name
        }
    assert doctor(healthy({**files, f"{SITE}/nvidia/.wh..wh..opq": ""})).outcome == FITS


def test_a_hard_link_outlives_its_first_name():
    runtime = f"{SITE}/nvidia/cuda_runtime/lib/libcudart.so.12"
    layers = [
        {"/cuda/libcudart.so.12": Link(runtime[1:], is_hard=True)},
        {f"{SITE}/.wh.nvidia": ""},
    ]
    assert (
        doctor(healthy(*layers, variables=["LD_LIBRARY_PATH=/cuda"])).severities("library-missing")
        == set()
    )
    assert doctor(healthy(*layers)).severities("library-missing") == {"error"}


@pytest.mark.parametrize("form", [Image.layout, unpacked])
@pytest.mark.parametrize(
    ("python", "words"),
    [
        (Link("python3"), "leads round in a loop"),
        (Link("../../../../../../../../usr/bin/env"), "a link to /usr/bin/env, which is not in"),
        (Link("/usr/bin/env"), "a link to /usr/bin/env, which is not in"),
        ("#!/bin/sh\n", "a script"),
    ],
)
def test_a_python_that_leads_nowhere_is_an_error(form, python, words):
    report = doctor(form(Image([system_layer(), {"/usr/bin/python3": python}])))
    assert (report.exit, report.says(words)) == (2, True)


def test_a_python_that_cannot_start_does_not_fit():
    with tarfile.open(fileobj=io.BytesIO(system_layer())) as archive:
        names = archive.getnames()
    for gone in ("libm.so", "ld-linux"):
        folder, _, name = next(name for name in names if gone in name).rpartition("/")
        report = doctor(Image([*base(), {f"{folder}/.wh.{name}": ""}]))
        assert (report.outcome, report.says("Python itself will not start")) == (INCOMPATIBLE, True)
    assert doctor(healthy({f"{PREFIX}/lib/.wh.libffi.so.8": ""})).says(
        "torch itself will not import"
    )


USERS = {"/etc/passwd": "app:x:1000:1000::/home/app:/bin/sh\n", "/etc/group": "ml:x:7:bo,app\n"}


@pytest.mark.parametrize(
    ("layer", "user", "is_allowed"),
    [
        ({"/opt": Owned(None, 0o700)}, "app", False),
        ({"/opt": Owned(None, 0o700)}, "", True),
        ({"/opt": Owned(None, 0o700, owner=1000)}, "app", True),
        ({"/opt": Owned(None, 0o750, group=7)}, "1000", True),
        ({"/opt": Owned(None, 0o750, group=7)}, "1001:1001", False),
        ({"/opt": Owned(None, 0o711)}, "app", True),
        ({SITE: Owned(None, 0o711)}, "app", False),
        ({f"{SITE}/torch": Owned(None, 0o700)}, "app", False),
        ({f"{SITE}/other/__init__.py": Owned(b"", 0o600)}, "app", False),
        ({f"{SITE}/other/__init__.py": Owned(b"", 0o644)}, "app", True),
    ],
)
def test_the_images_user_must_be_allowed_in(layer, user, is_allowed):
    report = doctor(healthy(USERS, layer, User=user))
    assert (report["verdict"] == "fits", report.says("has no permission")) == (
        is_allowed,
        not is_allowed,
    )


LIBRARY = f"{PREFIX}/lib/python{PYTHON}"
BROKEN = {
    "has no permission": (
        {f"{PREFIX}/bin/python3": Owned(Path(sys.executable).read_bytes(), 0o644)},
        [],
    ),
    "PYTHONHOME sends it to /nowhere": ({}, ["PYTHONHOME=/nowhere"]),
    f"lacks {LIBRARY}/encodings": ({f"{LIBRARY}/.wh.encodings": ""}, []),
    "lib-dynload/_ctypes": ({f"{LIBRARY}/.wh.lib-dynload": ""}, []),
    "was made for Python 3.9": (
        {"/venv/bin/python3": Link(f"{PREFIX}/bin/python3"), "/venv/pyvenv.cfg": "version = 3.9.2"},
        ["PATH=/venv/bin"],
    ),
    "the toolkit's stub": ({"/cuda/stubs/libcuda.so.1": ""}, ["LD_LIBRARY_PATH=/cuda/stubs"]),
}


@pytest.mark.parametrize("words", BROKEN)
def test_what_running_it_would_show_is_seen_in_the_files(words):
    layer, variables = BROKEN[words]
    report = doctor(healthy(layer, variables=variables), "--gpu", "A100")
    assert (report.outcome, report.says(words)) == (INCOMPATIBLE, True)


def test_a_driver_that_was_left_in_the_image_is_not_the_hosts():
    driver = library(exports("cuInit"), "libcuda.so.1")
    needy = wheel(Path("wheels"), {f"demo/_C{SUFFIX}": module(uses("cuInit"), needs=[driver])})
    image = Image([*base(), wheel_layer(needy), {"/usr/lib/libcuda.so.1": ""}])
    assert doctor(image, "--gpu", "A100").outcome == FITS
    error = f"ImportError: {SITE}/demo/_C{SUFFIX}: libcuda.so.1: cannot open shared object file"
    assert whlfit("explain", "--offline", "--image", image.layout(), input=error).says("--gpus all")


def test_a_layer_that_deletes_a_packages_own_libraries_breaks_it():
    own = library(exports("f"), "libown.so")
    needy = module(uses("f"), needs=[own], flags=runpath("$ORIGIN/../demo.libs"))
    files = {"demo/__init__.py": "", f"demo/_C{SUFFIX}": needy, "demo.libs/libown.so": own}
    files |= {f"demo/a/_C{SUFFIX}": needy, f"demo/b/_C{SUFFIX}": module()}
    layers = [*base(), wheel_layer(wheel(Path("wheels"), files)), {f"{SITE}/.wh.demo.libs": ""}]
    assert doctor(Image(layers)).outcome == INCOMPATIBLE


@pytest.mark.parametrize(
    "command", [["/app/venv/bin/python3"], ["/bin/sh", "-c", "/app/venv/bin/python3 a.py"]]
)
def test_a_command_that_runs_in_another_environment_is_not_passed_over(command):
    report = doctor(healthy(venv(), Cmd=command))
    assert (report.outcome, report.commands[0].endswith("--python /app/venv")) == (UNKNOWN, True)
    assert doctor(healthy(venv(), Cmd=[f"{PREFIX}/bin/python3"])).outcome == FITS


def test_packages_that_no_python_sees_are_named():
    site = f"/root/.local/lib/python{PYTHON}/site-packages"
    report = doctor(Image([*base(), USERS, demo_layer(site=site)], User="app"))
    assert (report.outcome, report.says(f"packages in {site}")) == (UNKNOWN, True)


def test_a_bundles_root_is_not_followed_out_of_its_folder():
    Path("bundle").mkdir()
    Path("bundle/config.json").write_text("{}")
    Path("bundle/rootfs").symlink_to("/")
    assert doctor("dir:bundle").says("has no C library")


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: Library libcublas.so.12 is not found or cannot be loaded",
        "ImportError: libpython3.12.so.1.0: cannot open shared object file",
        'File "/a/site-packages/triton/common/build.py"\nAssertionError: libcuda.so cannot found!',
    ],
)
def test_no_advice_for_an_image_would_change_the_host_or_do_nothing(error):
    report = whlfit("explain", "--offline", "--image", healthy().layout(), input=error)
    assert report.problems[0]["fixes"]
    for line in "\n".join(report.commands).splitlines():
        assert re.match(r"(ENV (?!.*\$\()|RUN (?!.*(export|sudo) )|whlfit .*--image)", line)


def test_the_search_path_is_the_images():
    layers = [
        venv(),
        {
            f"{VENV_SITE}/a.pth": "# no\n/src\n/absent\nimport os\n",
            "/src/a.py": "",
            "/work/lib/b.py": "",
        },
    ]
    image = healthy(*layers, variables=["PYTHONPATH=lib"], WorkingDir="/work")
    python = target_of(image, "--python", "/app/venv")["python"]
    library = f"{PREFIX}/lib/python{PYTHON}"
    assert python["paths"] == ["/work/lib", library, f"{library}/lib-dynload", VENV_SITE, "/src"]
    assert (python["kind"], python["base_prefix"]) == ("venv", PREFIX)
    assert (
        target_of(healthy(venv("true")), "--python", "/app/venv")["torch"]["folder"]
        == f"{SITE}/torch"
    )


def test_the_users_own_site_counts():
    site = f"/home/app/.local/lib/python{PYTHON}/site-packages"
    layers = [*base(), torch_layer(site), {"/etc/passwd": "app:x:1000:1000::/home/app:/bin/sh\n"}]
    assert target_of(Image(layers, User="1000:1000"))["torch"]["folder"] == f"{site}/torch"
    assert target_of(Image(layers))["torch"] is None


def test_pyenvs_shim_is_followed():
    layer = {
        "/pyenv/shims/python3": "#!/bin/sh",
        "/pyenv/version": "3.12\n",
        "/pyenv/versions/3.12.4": Link(PREFIX),
    }
    assert target_of(healthy(layer, variables=["PATH=/pyenv/shims"]))["torch"]


def test_an_environment_that_an_entry_point_may_activate_is_not_passed_over():
    layers = [*base(), venv(), torch_layer(VENV_SITE), demo_layer("2.1.2+cu121", VENV_SITE)]
    report = doctor(Image(layers, Entrypoint=["/start.sh"]))
    assert (report.outcome, report["not_checked"]) == (UNKNOWN, ["gpu", "entrypoint"])
    assert whlfit(*shlex.split(report.commands[0])[1:]).codes == ["torch-mismatch"]


def test_an_image_with_no_python_gives_its_system(tmp_path):
    reference = Image([system_layer()]).layout()
    assert doctor(reference).outcome == UNKNOWN
    needy = wheel(tmp_path, {f"demo/_C{SUFFIX}": module(needs=[library("", "libgomp.so.1")])})
    options = ["--image", reference, *described()[:4]]
    report = whlfit("check", needy, *options)
    assert (report.codes, report["target"]["origins"]["glibc"]) == (["library-missing"], "image")
    assert report.commands == ["RUN apt-get update && apt-get install -y libgomp1"]


def test_a_root_folder_takes_apptainers_variables():
    script = f'export PATH="{PREFIX}/bin:/usr/bin"\nexport LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:-"/a"}}"\n'
    own = "export LD_LIBRARY_PATH=/b:$LD_LIBRARY_PATH\n"
    folder = "/.singularity.d/env"
    image = healthy(
        {f"{folder}/10-docker2singularity.sh": script, f"{folder}/90-environment.sh": own}
    )
    report = whlfit("env", "--image", unpacked(image))
    assert (report["loader"]["library_path"], bool(report["target"]["torch"])) == (
        ["/b", "/a"],
        True,
    )


def test_gpu_code_is_read_as_it_goes_by():
    layer = demo_layer(binary=extension(needs=[section(container("sm_80"))]))
    image = Image([*base(), torch_layer(), layer])
    assert doctor(image, "--gpu", "A100").outcome == FITS
    assert doctor(image, "--gpu", "H100").codes == ["gpu-arch"]


def test_beside_a_cpu_torch_no_gpu_is_served(tmp_path):
    path = wheel(tmp_path, {f"demo/_C{SUFFIX}": module(needs=[section(container("sm_80"))])})
    assert whlfit("check", path, *described())["serves"]["gpus"]
    served = whlfit("check", path, *described("2.4.0+cpu"))["serves"]
    assert (served["gpus"], served["narrowed_by"][0]["package"]) == ([], "torch")


@pytest.mark.parametrize(
    ("options", "severities"),
    [
        ("--driver 570.86 --gpu RTX-4090", set()),
        ("--driver 550.54 --gpu H100", {"error"}),
        ("--driver 535.104 --gpu RTX-4090", {"error"}),
        ("--driver 535.104 --gpu H100", {"note"}),
        ("--driver 535.104 --gpu sm_89", {"warning"}),
        ("--gpu H100", set()),
    ],
)
def test_the_runtimes_requirement_is_held_against_the_driver(options, severities):
    image = Image(base(), variables=[REQUIREMENT])
    assert doctor(image, *options.split()).severities("driver-too-old") == severities
    image = Image(base(), variables=[REQUIREMENT, "NVIDIA_DISABLE_REQUIRE=1"])
    assert doctor(image, *options.split()).outcome == FITS


def test_the_images_own_driver_library_counts_only_where_it_is_allowed():
    image = Image(
        [*base(), {"/usr/local/cuda/compat/libcuda.so.570.86.10": ""}], variables=[REQUIREMENT]
    )
    for gpu, cuda in [("H100", "12.8"), ("RTX 4090", "12.2")]:
        assert target_of(image, "--driver", "535.104", "--gpu", gpu)["driver"]["cuda"] == cuda


def test_cures_are_dockerfile_lines(tmp_path):
    extension_wheel(tmp_path / "index")
    pip = {f"{SITE}/pip-25.dist-info/METADATA": "Name: pip\nVersion: 25\n"}
    image = Image([*base(), pip, torch_layer(), demo_layer("2.1.2+cu121")])
    start = f"RUN {PREFIX}/bin/python3 -m pip install "
    assert doctor(image, "--index", "index").commands[0].startswith(start + "--force-reinstall")
    lines = text(
        "resolve", "demo", "--image", image.layout(), "--index", "index", "--format", "dockerfile"
    )
    assert [line.startswith(start) for line in lines.stdout.splitlines()] == [False, True, True]
    assert lines.stdout.startswith("# That wheel is on this machine")
    own, old = library(exports("f"), "libown.so"), library("", "libown.so")
    files = {
        f"demo/_C{SUFFIX}": module(uses("f"), needs=[own], flags=runpath("$ORIGIN")),
        "demo/libown.so": own,
    }
    layers = [*base(), wheel_layer(wheel(tmp_path, files)), {"/old/libown.so": old}]
    assert (
        doctor(Image(layers, variables=["LD_LIBRARY_PATH=/old"])).commands[0]
        == 'ENV LD_LIBRARY_PATH=""'
    )


def test_a_profile_of_an_image_gives_its_verdicts(tmp_path):
    image = healthy(variables=[REQUIREMENT, "API_KEY=not-for-sharing"])
    profile = text("env", "--image", image.layout(), "--json").stdout
    Path("profile.json").write_text(profile)
    assert "not-for-sharing" not in profile
    for torch, codes in [("2.4.0+cu121", []), ("2.1.2+cu121", ["torch-mismatch"])]:
        path = extension_wheel(tmp_path / torch, torch, "other")
        for target in (["--profile", "profile.json"], ["--image", "oci-dir:layout"]):
            assert whlfit("check", path, *target).codes == codes
    assert "driver-too-old" in whlfit("env", "--profile", "profile.json", "--driver", "550").codes


def test_lock_keeps_the_images_torch(shop):
    shop.extension("ops", "1.0", OLD, ["torch==2.2.2"])
    shop.extension("ops", "2.0", NEW, ["torch==2.4.0"])
    Path("requirements.txt").write_text("ops\n")
    for torch, ops in [(OLD, "1.0"), (NEW, "2.0")]:
        image = Image([*base(), wheel_layer(*shop.torches[torch])]).layout()
        locked = versions(
            whlfit(
                "lock",
                "-r",
                "requirements.txt",
                "--image",
                image,
                "--index",
                f"{shop.server.url}/simple",
            )
        )
        assert (locked["torch"], locked["ops"]) == (torch.partition("+")[0], ops)


@pytest.mark.parametrize(
    ("name", "glibc", "codes"),
    [
        ("ubuntu:20.04", "2.31", ["libstdcxx-too-old"]),
        ("Debian:bullseye-slim", "2.31", ["libstdcxx-too-old"]),
        ("rockylinux:9.3", "2.34", ["libstdcxx-too-old"]),
        ("amazonlinux:2023", "2.34", []),
        ("ubuntu24.04", "2.39", []),
        ("fedora:41", "2.40", []),
        ("sles:15.6", "2.38", []),
    ],
)
def test_a_named_system_gives_glibc_and_libstdcxx(tmp_path, name, glibc, codes):
    newer = library(
        "int f(void) { return 0; }", "libstdc++.so.6", versions="GLIBCXX_3.4.32 { *; };"
    )
    path = wheel(tmp_path, {f"demo/_C{SUFFIX}": module(uses("f"), needs=[newer])})
    options = [*described()[:4], "--os", name]
    Path("profile.json").write_text(text("env", *options, "--json").stdout)
    for target in (options, ["--profile", "profile.json"]):
        report = whlfit("check", path, *target)
        assert (report["target"]["glibc"], report.codes) == (glibc, codes)


def test_alpine_has_musl(tmp_path):
    path = wheel(tmp_path, tag="py3-none-manylinux_2_17_x86_64")
    report = whlfit("check", path, *described()[:2], "--os", "alpine:3.21")
    assert (report["target"]["musl"], report.codes) == ("1.2", ["wheel-tag"])


def test_an_unknown_system_gets_the_list():
    report = whlfit("env", "--os", "ubuntu:2")
    assert (report.exit, report.says("ubuntu:22.04")) == (2, True)


FILLER = 'asm(".text\\n.fill 3000000, 4, 0x90c3e58f");\nint data[3000000] = {[0 ... 2999999] = 0x12345678};\n'
EDITS = {
    "as linked": [],
    "with its tables moved to the end": [["--set-rpath", "/long" * 40]],
    "patched twice": [["--add-needed", "libx.so"], ["--set-soname", "a" * 300]],
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_a_large_library_is_kept_as_it_reads_on_disk(layout, edit):
    source = FILLER + 'const char* mark(void) { return "at \\"/c10/core/TensorImpl.h\\":17, x"; }\n'
    source += (
        '__thread int own __attribute__((tls_model("initial-exec"))); int f(void) { return own; }'
    )
    elf = library(
        source, "liba.so", [section(container("sm_80", "compute_90"))], [f"-Wl,-z,{layout}"]
    )
    for arguments in EDITS[edit]:
        elf = patched(elf, *arguments)
    Path("liba.so").write_bytes(elf)
    answer = subprocess.run(
        [ROOT / "build/bin/whlfit-kept-driver", "liba.so"], capture_output=True, text=True
    )
    verdict, size, kept, _ = answer.stdout.split()
    assert (verdict, int(kept) < int(size) / 100) == ("same", True)
