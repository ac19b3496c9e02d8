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
