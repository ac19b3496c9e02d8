"""Prints where an installer would put a wheel's files, as NUL-separated keys and values."""

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # Files in the current folder must not stand in for the standard library.

import os
import site
import sysconfig

KEYS = ("purelib", "platlib", "scripts", "data")
VERSIONED = "python" + sysconfig.get_python_version()


def own_places() -> "dict[str, str]":
    paths = sysconfig.get_paths()
    places = {key: paths[key] for key in KEYS}
    if sys.prefix != sys.base_prefix:
        return {**places, "headers": os.path.join(sys.prefix, "include", "site", VERSIONED)}
    if sys.version_info < (3, 10):
        # Up to here installers ask distutils, and Debian and Fedora patch only that.
        try:
            from distutils.dist import Distribution

            command = Distribution().get_command_obj("install")
            command.finalize_options()
            places = {key: getattr(command, "install_" + key) for key in KEYS}
            return {**places, "headers": os.path.dirname(command.install_headers)}
        except ImportError:
            pass
    return {**places, "headers": paths["include"]}


def user_places() -> "dict[str, str]":
    paths = sysconfig.get_paths("posix_user")
    return {**{key: paths[key] for key in KEYS}, "headers": paths["include"]}


facts = own_places()
if site.ENABLE_USER_SITE:
    facts.update(("user " + key, path) for key, path in user_places().items())
scheme = "venv" if "venv" in sysconfig.get_scheme_names() else "posix_prefix"
facts["site in a prefix"] = sysconfig.get_path("purelib", scheme, {"base": "/prefix"})[8:]

report = "".join(key + "\0" + value + "\0" for key, value in facts.items())
sys.stdout.flush()
sys.stdout.buffer.write(os.fsencode("\0whlfit-places\0" + report))
sys.stdout.flush()
os._exit(0)
