"""A member that is read from its end gives the very bytes that went in, whoever deflated it."""

import os
import random
import subprocess
import zipfile

import pytest
from support.binaries import ROOT, noise
from support.server import sha256
from support.streams import DEFLATERS, mixed, write_deflated

SEEDS = int(os.environ.get("WHLFIT_TEST_STREAMS", "1"))
SIZE = 4 << 20
# These make few blocks or none that can be recognised, so reading may have to start at the front.
WITHOUT_TAIL = {"zlib, fixed blocks", "zlib-ng 1", "ISA-L 0"}


def read_ranges(folder, content, deflate, ranges):
    """Checks each range, and returns the share of the archive that the first took."""
    path = folder / "one.zip"
    with zipfile.ZipFile(path, "w") as archive:
        write_deflated(archive, "member", content, deflate)
    questions = "".join(f"{offset} {size}\n" for offset, size in ranges)
    command = [ROOT / "build/bin/whlfit-member-driver", path]
    lines = subprocess.check_output(command, input=questions, text=True).splitlines()
    hashes, earliest = zip(*map(str.split, lines))
    assert list(hashes) == [sha256(content[at : at + size]) for at, size in ranges]
    return 1 - int(earliest[0]) / path.stat().st_size


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("deflater", DEFLATERS)
def test_any_range_is_exact_and_the_end_needs_no_start(tmp_path, deflater, seed):
    rng = random.Random(f"{deflater} {seed}")
    # No copy reaches across the noise, so the last bytes cannot depend on the first.
    content = mixed(rng.random(), SIZE) + noise(40_000) + mixed(rng.random(), 60_000)
    ranges = [(len(content) - 5000, 5000)]
    for _ in range(40):
        back = rng.randrange(1, len(content) >> rng.randrange(8))
        ranges.append((len(content) - back, rng.randint(1, min(back, 300_000))))
    share = read_ranges(tmp_path, content, DEFLATERS[deflater], ranges)
    assert share < 0.6 or deflater in WITHOUT_TAIL


def test_a_byte_that_is_copied_all_the_way_from_the_start_is_exact(tmp_path):
    rng = random.Random(1)
    content = b"".join(b"one name all along" + rng.randbytes(30) for _ in range(SIZE // 48))
    assert read_ranges(tmp_path, content, DEFLATERS["zlib 6"], [(len(content) - 48, 48)]) > 0.9


@pytest.mark.parametrize("deflater", ["zlib 0", "zlib 1", "libdeflate 6"])
def test_a_stream_of_stored_blocks_is_read_from_its_end(tmp_path, deflater):
    assert read_ranges(tmp_path, noise(SIZE), DEFLATERS[deflater], [(SIZE - 99, 99)]) < 0.05


@pytest.mark.parametrize("level", [0, 1, 6])
def test_a_member_that_ends_in_another_stream_is_not_taken_for_that(tmp_path, level):
    inner = DEFLATERS[f"zlib {level}"](noise(100_000).hex().encode())
    content = noise(SIZE) + inner
    read_ranges(tmp_path, content, DEFLATERS["zlib 0"], [(len(content) - 9000, 9000)])
