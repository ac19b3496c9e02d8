"""Imports modules and opens libraries, in the order of its arguments. Paths start with a slash.

The libraries are opened too because some packages swallow their own load errors.
"""

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # The current folder must not stand in for what was installed.

import ctypes
import importlib

for name in sys.argv[1:]:
    if name.startswith("/"):
        ctypes.CDLL(name)
    else:
        importlib.import_module(name)
