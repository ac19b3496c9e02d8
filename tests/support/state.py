"""All that an environment holds, for comparing it before and after."""

import os
import stat
from pathlib import Path


def state_of(*folders):
    """Each file's bytes, each link's target and each folder, with their modes."""
    state = {}
    for root in folders:
        for folder, inner, files in os.walk(root):
            for path in (Path(folder, name) for name in inner + files):
                mode = path.lstat().st_mode
                if stat.S_ISLNK(mode):
                    state[path] = os.readlink(path)
                else:
                    state[path] = (mode, None if stat.S_ISDIR(mode) else path.read_bytes())
    return state


def changed(before, after):
    return sorted(str(p) for p in before.keys() | after.keys() if before.get(p) != after.get(p))


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)
