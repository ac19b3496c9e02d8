#!/usr/bin/env python3
"""Records on which lines torch's headers have assertions, in rules/torch-asserts.json.

    tools/torch_asserts.py WHEEL|URL...

An assertion leaves its header's name and line in each extension that uses it, and so tells which
torch the extension was built for. Of a URL only the headers are fetched.
"""

from __future__ import annotations

import io
import json
import re
import sys
import urllib.request
import zipfile
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "rules/torch-asserts.json"
# Nearly every extension uses one of these, and they change with nearly every release.
HEADERS = [
    "c10/core/TensorImpl.h",
    "c10/util/intrusive_ptr.h",
    "ATen/core/ivalue.h",
    "ATen/core/ivalue_inl.h",
]
ASSERTION = re.compile(r"\b(TORCH_INTERNAL_ASSERT\w*|AT_ASSERTM?)\((.*?)\);", re.DOTALL)


class RemoteFile(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self.url, self.at = url, 0
        with self.fetch(0, 1) as response:
            self.size = int(response.headers["Content-Range"].split("/")[1])

    def fetch(self, start: int, count: int) -> Any:
        headers = {"Range": f"bytes={start}-{start + count - 1}"}
        return urllib.request.urlopen(urllib.request.Request(self.url, headers=headers))

    def seek(self, offset: int, whence: int = 0) -> int:
        self.at = offset + (0, self.at, self.size)[whence]
        return self.at

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        count = self.size - self.at if size < 0 else min(size, self.size - self.at)
        data: bytes = self.fetch(self.at, count).read() if count else b""
        self.at += len(data)
        return data


def assertion_lines(header: str) -> list[int]:
    """Of one that spans lines, some compilers give the first and some the last."""
    ends = [at for match in ASSERTION.finditer(header) for at in match.span()]
    return sorted({header.count("\n", 0, at) + 1 for at in ends})


def main() -> None:
    table = json.loads(TABLE.read_text())["releases"] if TABLE.exists() else {}
    for location in sys.argv[1:]:
        with zipfile.ZipFile(RemoteFile(location) if "://" in location else location) as wheel:
            version = re.findall(r"torch-(\d+\.\d+\.\d+)", location)[-1]
            texts = {name: wheel.read(f"torch/include/{name}").decode() for name in HEADERS}
        table[version] = {Path(name).name: assertion_lines(text) for name, text in texts.items()}
    in_order = sorted(table, key=lambda version: [int(part) for part in version.split(".")])
    rows = ",\n".join(
        f'    "{version}": {json.dumps(table[version], separators=(",", ":"))}'
        for version in in_order
    )
    source = "Written by tools/torch_asserts.py from the headers in torch's wheels."
    TABLE.write_text(f'{{\n  "source": "{source}",\n  "releases": {{\n{rows}\n  }}\n}}\n')


if __name__ == "__main__":
    main()
