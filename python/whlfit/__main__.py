"""`python -m whlfit`: runs the native program, with this Python as its target."""

import os
import sys
from importlib import metadata


def main() -> None:
    package = metadata.distribution("whlfit")
    recorded = next(file for file in package.files or [] if file.match("bin/whlfit"))
    program = os.path.normpath(str(package.locate_file(recorded)))
    # Unlike --python, this yields to options, and does not claim that a pasted error is from here.
    os.execve(program, ["whlfit", *sys.argv[1:]], {**os.environ, "WHLFIT_PARENT": sys.executable})


if __name__ == "__main__":
    main()
