"""Runs pip once for each line of standard input, a JSON list of arguments, and prints its exit code.

Each run but the first is a fork, which saves the half second that pip takes to import itself. The
first runs in this process, to do those imports."""

import json
import os
import sys

from pip._internal.cli.main import main

answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
print(main(json.loads(sys.stdin.readline())), file=answers)
for line in sys.stdin:
    if os.fork() == 0:
        try:
            os._exit(main(json.loads(line)))
        finally:
            os._exit(2)
    print(os.waitstatus_to_exitcode(os.wait()[1]), file=answers)
