"""Reads and writes rules/*-symbols.bin. src/rules/symbol_table.cpp is the other reader.

A slot is one library of one build, numbered in the order of the *-builds.json beside it.
All integers are little-endian.

    header      "WFTS", then u32 each: format (1), slots, placements, blocks
    placements  one bit set of slots for each distinct answer to "who exports this?"
    directory   for each block, u32 each: offset, stored size, inflated size, offset of first name
    names       each block's first name, NUL-terminated, so that a look-up inflates one block
    blocks      raw deflate of sorted entries: u16 bytes shared with the previous name,
                u16 placement, the rest of the name, NUL
"""

from __future__ import annotations

import os
import struct
import zlib

MAGIC = b"WFTS"
FORMAT = 1
SYMBOLS_PER_BLOCK = 512
HEADER = struct.Struct("<4s4I")
DIRECTORY_ROW = struct.Struct("<4I")
ENTRY = struct.Struct("<2H")


def encode(symbols: dict[bytes, int], slots: int) -> bytes:
    """Packs a map from symbol name to its bit set of slots."""
    placements = {mask: number for number, mask in enumerate(sorted(set(symbols.values())))}
    names = sorted(symbols)
    groups = [names[at : at + SYMBOLS_PER_BLOCK] for at in range(0, len(names), SYMBOLS_PER_BLOCK)]
    head = HEADER.pack(MAGIC, FORMAT, slots, len(placements), len(groups))
    head += b"".join(mask.to_bytes((slots + 7) // 8, "little") for mask in placements)
    first_names = b"".join(group[0] + b"\0" for group in groups)

    name_offset = len(head) + DIRECTORY_ROW.size * len(groups)
    block_offset = name_offset + len(first_names)
    directory, blocks = [], []
    for group in groups:
        raw, previous = bytearray(), b""
        for name in group:
            shared = len(os.path.commonprefix([previous, name]))
            raw += ENTRY.pack(shared, placements[symbols[name]]) + name[shared:] + b"\0"
            previous = name
        deflater = zlib.compressobj(9, wbits=-15)
        blocks.append(deflater.compress(raw) + deflater.flush())
        directory.append(DIRECTORY_ROW.pack(block_offset, len(blocks[-1]), len(raw), name_offset))
        block_offset += len(blocks[-1])
        name_offset += len(group[0]) + 1
    return head + b"".join(directory) + first_names + b"".join(blocks)


def decode(data: bytes) -> dict[bytes, int]:
    """The inverse of encode."""
    magic, version, slots, placement_count, block_count = HEADER.unpack_from(data)
    if (magic, version) != (MAGIC, FORMAT):
        raise ValueError("not a torch symbol table of a known format")
    width = (slots + 7) // 8
    directory = HEADER.size + width * placement_count
    placements = [
        int.from_bytes(data[at : at + width], "little")
        for at in range(HEADER.size, directory, width)
    ]
    symbols = {}
    for block in range(block_count):
        offset, size, _, _ = DIRECTORY_ROW.unpack_from(data, directory + block * DIRECTORY_ROW.size)
        raw, at, name = zlib.decompress(data[offset : offset + size], wbits=-15), 0, b""
        while at < len(raw):
            shared, placement = ENTRY.unpack_from(raw, at)
            end = raw.index(b"\0", at + ENTRY.size)
            name = name[:shared] + raw[at + ENTRY.size : end]
            symbols[name] = placements[placement]
            at = end + 1
    return symbols
