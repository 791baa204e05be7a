"""The `viceroy` command."""

from __future__ import annotations

import locale
import os
import sys

from viceroy import _runtime, _worker
from viceroy._errors import Error


def main() -> None:
    """Replaces this process with a JVM, so that signals reach it. Only a worker stays in Python, for its actors."""
    arguments = sys.argv[1:]
    verb = arguments[0] if arguments else ""
    if verb == "worker":
        _worker.run_command(arguments)
    try:
        java = str(_runtime.java_home() / "bin" / "java")
        class_path = os.pathsep.join(_runtime.class_path())
    except Error as error:
        sys.exit(f"viceroy: {error}")
    options = list(_runtime.COMMON_OPTIONS)
    if verb in ("ls", "stats", "doctor"):
        # These end before the optimising compiler could pay for itself.
        options.append("-XX:TieredStopAtLevel=1")
    environment = dict(os.environ, VICEROY_COMMAND=sys.argv[0])
    if _locale_is_ascii():
        environment["LC_ALL"] = "C.UTF-8"
    command = [java, *options, *_runtime.user_options(), "-cp", class_path, "io.viceroy.cli.Main", *arguments]
    os.execve(java, command, environment)


def _locale_is_ascii() -> bool:
    """Returns whether the JVM would lose what is not ASCII in arguments and file names."""
    try:
        locale.setlocale(locale.LC_ALL, "")
    except locale.Error:
        return True
    return locale.nl_langinfo(locale.CODESET) in ("ANSI_X3.4-1968", "ASCII")
