"""As sitecustomize, ends each Python that uv starts for a build. uv then names the package.

uv's own look at Python is isolated, and does not load this.
"""

import os
import sys

if any(word in os.path.basename(sys.argv[0]) for word in ("keyring", "credential")):
    del os.environ["PYTHONPATH"]  # It may start other Pythons to get a login.
else:
    os._exit(1)
