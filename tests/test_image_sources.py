"""Where an image comes from: folders, archives and registries, sound and damaged."""

import base64
import gzip
import json
import os
import tarfile
from pathlib import Path

import pytest
from support.binaries import ARCH, noise
from support.images import (
    INDEX,
    PROCESSOR,
    SITE,
    Image,
    Link,
    archive,
    base,
    demo_layer,
    descriptor,
    digest,
    doctor,
    gzipped,
    system_layer,
    tar,
    torch_layer,
    zstd,
)  # fmt: skip
from support.program import INCOMPATIBLE, UNKNOWN, text, whlfit
from support.server import Server, tls_context

LOGIN = base64.b64encode(b"user:long-password").decode()
TOKEN = "token-for-the-registry"


def broken(**options):
    return Image([*base(), torch_layer(), demo_layer("2.1.2+cu121")], **options)


def small(*layers, **options):
    return Image([system_layer(), *layers], **options)


def env(reference, *options, **more):
    return whlfit("env", "--image", reference, *options, **more)


def plain(content):
    return content


def in_members(content):
    return b"".join(
        gzip.compress(content[at : at + 10**6], 1) for at in range(0, len(content), 10**6)
    )


FORMS = {
    "layout": lambda: broken().layout(),
    "layout by tag": lambda: broken().layout() + ":v1",
    "zstd": lambda: broken(pack=zstd).layout(),
    "gzip in many members": lambda: broken(pack=in_members).layout(),
    "older docker save": lambda: archive(tar(broken(pack=plain).saved_files())),
    "the same with packed layers": lambda: archive(tar(broken().saved_files())),
    "newer docker save": lambda: archive(tar(broken().saved_files(is_new=True))) + ":app:v1",
    "docker save through gzip": lambda: archive(gzipped(tar(broken(pack=plain).saved_files()))),
    "OCI archive, by its path": lambda: archive(tar(broken().layout_files())).partition(":")[2],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read_alike_cold_and_warm(form):
    reference = FORMS[form]()
    for _ in ("cold", "warm"):
        report = doctor(reference)
        assert (report.outcome, report.codes) == (INCOMPATIBLE, ["torch-mismatch"])


def test_a_layer_is_fetched_once_for_all_images_that_have_it(server):
    first, second = broken(), Image([*base(), torch_layer(), demo_layer()])
    doctor(first.serve(server))
    server.requests.clear()
    assert doctor(second.serve(server, tag="v2"))["verdict"] == "fits"
    fetched = {seen.path.rpartition("/")[2] for seen in server.requests if "/blobs/" in seen.path}
    assert fetched == {digest(second.config), digest(second.layers[-1])}
    assert whlfit("cache", "show")["layers"] == 5
    assert whlfit("cache", "clean")["bytes"] == 0


def test_a_tag_is_looked_up_again_but_offline(server):
    reference = small().serve(server)
    before = env(reference)["target"]["image"]["digest"]
    small({"a": "b"}).serve(server)
    offline = env(reference, "--offline")
    assert (offline["target"]["image"]["digest"], offline.says("last looked up")) == (before, True)
    assert env(reference)["target"]["image"]["digest"] != before


def test_a_damaged_cache_is_only_slower():
    reference = broken().layout()
    doctor(reference, "--cache-dir", "cache")
    for record in Path("cache").rglob("layer"):
        record.write_bytes(record.read_bytes().replace(b"c10", b"d10"))
    assert doctor(reference, "--cache-dir", "cache").codes == ["torch-mismatch"]


def test_an_index_gives_the_image_for_the_processor(server):
    own, other = small(), small(processor={"amd64": "arm64", "arm64": "amd64"}[PROCESSOR])
    reference = own.serve(server)
    other.serve(server)
    listed = [
        descriptor(other.manifest, platform={"os": "unknown", "architecture": "unknown"}),
        descriptor(other.manifest, platform={"os": "windows", "architecture": PROCESSOR}),
        descriptor(own.manifest, platform={"os": "linux", "architecture": PROCESSOR}),
    ]
    index = json.dumps({"mediaType": INDEX, "manifests": listed}).encode()
    server.files["/v2/team/app/manifests/v1"] = index
    assert env(reference, "--arch", ARCH)["target"]["image"]["digest"] == digest(own.config)
    report = env(reference, "--arch", {"x86_64": "aarch64", "aarch64": "x86_64"}[ARCH])
    assert (report.exit, report.says(f"linux/{PROCESSOR}, and not for")) == (2, True)


def test_a_name_with_no_host_is_the_default_registrys(server):
    small().serve(server, "library/debian", "latest")
    host = json.loads(text("env", "--image", "debian", "--offline", "--json").stdout)
    host = host["findings"][0]["message"].rpartition(" ")[2]
    assert env("debian", f"--mirror=https://{host}={server.url}")["target"]["glibc"]


def ask_for_token(server, service, accepts):
    """`accepts` tells whether the token service takes a request."""
    challenge = f'Bearer realm="{service.url}/token",service="own"'
    server.hooks["/v2/"] = lambda seen: (
        None
        if seen.headers["Authorization"] == f"Bearer {TOKEN}"
        else (401, {"WWW-Authenticate": challenge}, b"")
    )
    answer = json.dumps({"token": TOKEN}).encode()
    service.hooks["/token"] = lambda seen: (200, {}, answer) if accepts(seen) else (401, {}, b"")


@pytest.fixture
def other():
    running = Server()
    yield running
    running.close()


def docker_settings(content):
    Path("home/.docker").mkdir(exist_ok=True)
    Path("home/.docker/config.json").write_text(json.dumps(content))


def test_a_token_goes_to_the_registry_alone(server, other):
    image = small()
    reference = image.serve(server)
    other.files["/stored"] = image.layers[0]
    ask_for_token(server, server, lambda seen: seen.query["scope"] == ["repository:team/app:pull"])
    server.hooks[f"/v2/.*{digest(image.layers[0])}"] = lambda _: (
        307,
        {"Location": f"{other.url}/stored"},
        b"",
    )
    shown = text("env", "--image", reference, "--verbose")
    assert (shown.returncode, TOKEN in shown.stdout + shown.stderr) == (0, False)
    assert [seen.headers["Authorization"] for seen in other.requests] == [None]


def test_storage_cannot_ask_for_the_login(server, other):
    image = small()
    reference = image.serve(server)
    docker_settings({"auths": {reference.partition("/")[0]: {"auth": LOGIN}}})
    server.hooks[f"/v2/.*{digest(image.layers[0])}"] = lambda _: (
        307,
        {"Location": f"{other.url}/v2/"},
        b"",
    )
    ask_for_token(other, other, lambda _: True)
    assert env(reference).exit == 3
    assert [seen.headers["Authorization"] for seen in other.requests] == [None]


@pytest.mark.parametrize(
    "kept_as", ["auth", "url", "folder", "credsStore", "credHelpers", "identitytoken"]
)
def test_dockers_login_is_used(server, other, kept_as, tmp_path):
    reference = small().serve(server)
    host = reference.partition("/")[0]

    def accepts(seen):
        return seen.headers["Authorization"] == f"Basic {LOGIN}" or b"=long-refresh" in seen.body

    ask_for_token(server, other, accepts)
    refused = env(reference)
    assert (refused.exit, refused.says(f"docker login {host}")) == (3, True)
    helper = tmp_path / "docker-credential-own"
    answer = json.dumps({"Username": "user", "Secret": "long-password"})
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {host}' ] && echo '{answer}'\n")
    helper.chmod(0o755)
    docker_settings(
        {
            "auth": {"auths": {host: {"auth": LOGIN}, "elsewhere": {"auth": "eDp5"}}},
            "url": {"auths": {f"https://{host}/v1/": {"auth": LOGIN}}},
            "folder": {"auths": {f"{host}/a": {"auth": "eDp5"}, f"{host}/team": {"auth": LOGIN}}},
            "credsStore": {"credsStore": "own", "auths": {host: {}}},
            "credHelpers": {"credsStore": "absent", "credHelpers": {host: "own"}},
            "identitytoken": {"auths": {host: {"auth": "eDo=", "identitytoken": "long-refresh"}}},
        }[kept_as]
    )
    assert env(reference, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).exit == 0


def test_a_helper_that_is_gone_does_not_stop_a_public_image(server):
    docker_settings({"credsStore": "desktop.exe"})
    reference = small().serve(server)
    ask_for_token(server, server, lambda _: False)
    assert env(reference).says("docker-credential-desktop.exe, which is not on PATH")
    ask_for_token(server, server, lambda _: True)
    assert env(reference).exit == 0


def test_over_tls_a_login_does_not_go_to_a_plain_address(other):
    secure = Server(tls_context())
    reference = small().serve(secure)
    assert env(reference).says("SSL_CERT_FILE")
    assert env(reference, env={"SSL_CERT_FILE": "cert"}).exit == 0
    ask_for_token(secure, other, lambda _: True)
    assert env(reference, env={"SSL_CERT_FILE": "cert"}).says("not a safe web address")
    secure.close()
    assert other.requests == []


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_layer_that_breaks_off_is_taken_up_again(server, takes_ranges):
    image = small()
    reference = image.serve(server)
    server.ranges = takes_ranges

    def cut_once(_):
        server.cut_after = [300_000] * (server.sent < 300_000)

    server.hooks[f"/v2/.*{digest(image.layers[0])}"] = cut_once
    assert env(reference).exit == 0
    assert [seen.headers["Range"] for seen in server.requests][-2:] == [None, "bytes=300000-"]


def test_a_registry_that_is_down_or_lacks_the_image(server):
    image = small()
    reference = image.serve(server)
    assert (env(reference + "0").exit, env(reference + "0").says("has no tag v10")) == (2, True)
    del server.files[f"/v2/team/app/blobs/{digest(image.layers[0])}"]
    assert (env(reference).exit, env(reference).says("has no layer")) == (2, True)
    server.close()
    assert (env(reference).exit, env(reference).codes) == (UNKNOWN[0], ["source-unavailable"])


def sized(size):
    entry = tarfile.TarInfo("large")
    entry.size = size
    return entry.tobuf(tarfile.GNU_FORMAT)


WHOLE = tar({"a": noise(100_000)})
FAULTS = {
    "its compressed data is cut short": lambda: small(WHOLE, pack=lambda t: gzipped(t)[:-20]),
    "its tar archive is cut short": lambda: small(WHOLE[: 512 + 99_999]),
    "not a tar archive": lambda: small(noise(5000)),
    "leads out of the root": lambda: small({"a/../../../escaped": "x"}),
    "leads out of the root: ../etc": lambda: small({"a": Link("../etc/passwd", is_hard=True)}),
    "which is no file of the image": lambda: small({"a": Link("absent", is_hard=True)}),
    "links that do not end": lambda: small({"a": Link("b"), "b": Link("a"), "a/c": "x"}),
    "behind links that do not end": lambda: small({"a": Link("b/../" * 800), "a/c": "x"}),
    "more than the limit of 256 GiB": lambda: small(sized(2**40)),
    "longer than the limit of 4096": lambda: small({"a/" * 3000: "x"}),
    "more than the limit of 256 layers": lambda: small(*[{}] * 256),
    "has no C library": lambda: Image([{"a": "b"}]),
    "reads only linux/amd64 and linux/arm64": lambda: small(processor="s390x"),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_bad_layer_gets_a_clear_error_and_touches_nothing(words, tmp_path):
    reference = FAULTS[words]().layout()
    before = set(tmp_path.rglob("*"))
    report = env(reference, "--cache-dir", "cache")
    assert (report.exit, report.codes, report.says(words)) == (2, ["input-unreadable"], True)
    assert {path.relative_to(tmp_path).parts[0] for path in set(tmp_path.rglob("*")) - before} <= {
        "cache"
    }
    assert not list(Path("cache").rglob("*.part*"))


def test_a_layer_may_end_without_padding():
    assert env(small(WHOLE[: 512 + 100_000]).layout()).exit == 0


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda blob: blob[:-1], "is cut short"),
        (lambda blob: blob + b"\0", "is longer than"),
        (lambda blob: blob[:4] + b"\1" + blob[5:], "has the wrong digest"),
        (lambda blob: blob[:99] + bytes(99) + blob[198:], "has the wrong digest"),
    ],
)
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_blob_is_held_to_its_digest_and_nothing_wrong_is_kept(server, damage, words, is_remote):
    image = small(WHOLE)
    name, blob = digest(image.layers[1]), image.layers[1]
    for image.blobs[name], code in [(damage(blob), 2), (damage(blob), 2), (blob, 0)]:
        report = env(image.serve(server) if is_remote else image.layout())
        assert (report.exit, report.says(f"layer {name[7:19]} {words}")) == (code, code == 2)


@pytest.mark.parametrize("is_archive", [False, True])
def test_a_copy_that_was_damaged_after_it_was_read_is_read_again(is_archive):
    image = small({f"{SITE}/a.py": "sound = 1"}, pack=plain)
    reference = archive(tar(image.saved_files(is_new=True))) if is_archive else image.layout()
    assert env(reference).exit == 0
    blob = Path("layout/blobs/sha256", digest(image.layers[1])[7:])
    path = Path(reference.partition(":")[2]) if is_archive else blob
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"sound = 1", b"sound = 2"))
    assert [env(reference).says("has the wrong digest") for _ in range(2)] == [True, True]
    path.write_bytes(sound)
    assert env(reference).exit == 0


def test_documents_are_held_to_their_digests():
    image = small()
    image.blobs[digest(image.config)] = image.config.replace(b"/usr/bin", b"/usr/bim")
    assert env(image.layout()).says("has the wrong digest")
    files = small(pack=plain).saved_files()
    files[f"{0:064}/layer.tar"] = WHOLE
    assert env(archive(tar(files))).says("has the wrong digest")


def test_a_layer_that_is_gone_is_missed_though_the_cache_has_it():
    image = small(WHOLE)
    reference = image.layout()
    assert env(reference).exit == 0
    Path("layout/blobs/sha256", digest(image.layers[1])[7:]).unlink()
    assert env(reference).says("lacks the image's layer")


def test_of_several_images_one_must_be_named():
    first, second = small(), small({f"{SITE}/a.py": ""})
    files = {**first.saved_files(is_new=True), **second.saved_files(is_new=True)}
    listed = [
        json.loads(one.saved_files(is_new=True)["manifest.json"])[0] for one in (first, second)
    ]
    listed[1]["RepoTags"] = ["team/app:v2"]
    reference = archive(tar({**files, "manifest.json": json.dumps(listed)}))
    assert env(reference).says("several images: team/app:v1 and team/app:v2")
    assert env(f"{reference}:team/app:v2")["target"]["image"]["digest"] == digest(second.config)
    assert env(f"{reference}:v3").says("no image called v3")


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("image.sif", "apptainer build --sandbox unpacked image.sif"),
        ("docker-daemon:app:1", "docker save -o image.tar app:1"),
        ("docker-archive:exported.tar", "docker export"),
        ("docker-archive:cut.tar", "cut short"),
        ("oci-dir:home", "not an OCI layout"),
        ("dir:absent", "absent does not exist"),
        ("Team/App", "not the name of an image"),
        ("user:secret@host.example/app", "takes no login"),
        ("https://user:a/secret@host.example/app", "takes no login"),
    ],
)
def test_what_cannot_be_read_says_what_to_do(reference, words):
    Path("image.sif").write_bytes(b"#!/usr/bin/env run-singularity\n\0SIF_MAGIC\0")
    Path("exported.tar").write_bytes(system_layer())
    Path("cut.tar").write_bytes(tar(small().saved_files())[:100_000])
    report = env(reference, "--offline")
    assert (report.exit, report.says(words), report.says("secret")) == (2, True, False)
