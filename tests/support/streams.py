"""Deflate streams from several deflaters, and zip archives that hold them as they are."""

import random
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

from isal import isal_zlib
from zlib_ng import zlib_ng

RAW = -15


def mixed(seed, size):
    """Like a library: noise, runs, tables and repeated names, in stretches of seeded lengths."""
    rng = random.Random(seed)
    names = [b"_ZN3c10" + rng.randbytes(6).hex().encode() for _ in range(300)]
    kinds = [
        rng.randbytes,
        lambda count: bytes([rng.choice([0, 0, 0xFF, 0x58])]) * count,
        lambda count: b"".join(
            struct.pack("<QQ", rng.randrange(40), rng.randrange(1 << 20))
            for _ in range(count // 16)
        ),
        lambda count: b"\0".join(b"".join(rng.choices(names, k=3)) for _ in range(count // 58)),
        # A stream inside the stream has block headers that are none of the outer one's.
        lambda count: zlib.compress(rng.randbytes(count).hex().encode(), rng.choice([0, 6]))[
            :count
        ],
    ]
    content = bytearray()
    while len(content) < size:
        content += rng.choice(kinds)(rng.randrange(1, size // 25))
    return bytes(content[:size])


def with_zlib(level=6, strategy=zlib.Z_DEFAULT_STRATEGY, memory=8):
    def deflate(content):
        stream = zlib.compressobj(level, zlib.DEFLATED, RAW, memory, strategy)
        return stream.compress(content) + stream.flush()

    return deflate


def in_flushed_pieces(content):
    """Stored, fixed, dynamic and empty blocks in turn, as parallel deflaters join their parts."""
    rng, stream, at = random.Random(len(content)), b"", 0
    while at < len(content):
        size = rng.choice([3, 200, 30_000, 90_000])
        level, strategy = rng.choice([(0, 0), (6, zlib.Z_FIXED), (1, 0), (9, 0)])
        part = zlib.compressobj(level, zlib.DEFLATED, RAW, 8, strategy, content[:at][-32768:])
        stream += part.compress(content[at : at + size]) + part.flush(zlib.Z_SYNC_FLUSH)
        at += size
    return stream + zlib.compress(b"", 6, RAW)


def with_program(*command):
    """One that writes gzip, whose header and trailer are cut off."""
    return lambda content: subprocess.check_output(command, input=content)[10:-8]


LIBDEFLATE = Path(sys.executable).with_name("libdeflate-gzip")
DEFLATERS = {
    **{f"zlib {level}": with_zlib(level) for level in range(10)},
    "zlib, small blocks": with_zlib(memory=1),
    "zlib, large blocks": with_zlib(memory=9),
    "zlib, Huffman only": with_zlib(strategy=zlib.Z_HUFFMAN_ONLY),
    "zlib, runs only": with_zlib(strategy=zlib.Z_RLE),
    "zlib, fixed blocks": with_zlib(strategy=zlib.Z_FIXED),
    "zlib, in pieces": in_flushed_pieces,
    **{f"zlib-ng {n}": lambda content, n=n: zlib_ng.compress(content, n, RAW) for n in (1, 2, 6)},
    **{f"ISA-L {n}": lambda content, n=n: isal_zlib.compress(content, n, RAW) for n in range(4)},
    **{f"libdeflate {n}": with_program(LIBDEFLATE, f"-{n}", "-c") for n in (1, 6, 12)},
    "GNU gzip": with_program("gzip", "-n", "-c"),
}


def write_deflated(archive, name, content, deflate):
    """Adds a member to an open ZipFile. Python cannot be given a deflater, so it stores the stream,
    and the member's headers are then put right."""
    stream = deflate(content)
    assert zlib.decompress(stream, RAW) == content
    archive.writestr(name, stream, zipfile.ZIP_STORED)
    entry = archive.getinfo(name)
    entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, len(content)
    entry.CRC = zlib.crc32(content)
    archive.fp.seek(entry.header_offset)
    archive.fp.write(entry.FileHeader())


def deflated_again(wheel, deflate):
    """Rewrites a wheel with this deflater."""
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in members.items():
            write_deflated(archive, name, content, deflate)
    return wheel
