"""A cache of loaded classes, which makes the JVM start sooner.

A cache fits one runtime and one set of jars, down to their times of modification, so a wheel cannot bring it along.
The first program to find none has it made by a process in the background, and goes on without it.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

from viceroy import _runtime

# The folder may hold the user's own files too.
_PREFIX = "viceroy-python-"
_RETRY_SECONDS = 3600
_UNUSED_SECONDS = 30 * 24 * 3600
_MAKING_SECONDS = 600


def options(home: Path, class_path: list[str]) -> list[str]:
    """Returns the options that use the cache, if there is one."""
    with contextlib.suppress(OSError):
        cache = _location(home, class_path)
        if cache is None:
            return []
        if cache.exists():
            # A cache holds code.
            if not (_is_private(cache.parent) and _is_private(cache)):
                return []
            with contextlib.suppress(OSError):
                cache.touch()
            # Mapped where it was made, its pages are shared by all the processes that use it.
            return [f"-XX:AOTCache={cache}", "-XX:ArchiveRelocationMode=0"]
        # The executable of a frozen program is the program itself, and not Python.
        if sys.executable and not hasattr(sys, "frozen") and _claim(cache):
            _make_in_background()
    return []


def _location(home: Path, class_path: list[str]) -> Path | None:
    folder = os.environ.get("VICEROY_CLASS_CACHE") or os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "viceroy", "classes"
    )
    jpype_jar = Path(sys.modules["jpype"].__file__ or "").resolve().parent.parent / "org.jpype.jar"
    files = [home / "lib" / "modules", jpype_jar, *map(Path, class_path)]
    # The JVM caches nothing from a folder, and JPype turns sharing off for a path that is not ASCII.
    if folder == "off" or not os.path.isabs(folder) or not all(f.is_file() and str(f).isascii() for f in files):
        return None
    identity = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(repr((identity, _runtime.user_options())).encode()).hexdigest()
    return Path(folder, f"{_PREFIX}{digest[:24]}.aot")


def _is_private(path: Path) -> bool:
    status = path.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _claim(cache: Path) -> bool:
    """Returns whether this process is the one to make the cache. Ranks start together, and a try may fail."""
    cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not _is_private(cache.parent):
        return False
    with cache.with_suffix(".tried").open("a") as claim:
        fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        status = os.fstat(claim.fileno())
        if status.st_size > 0 and time.time() - status.st_mtime < _RETRY_SECONDS:
            return False
        claim.write(".")
        return True


def _make_in_background() -> None:
    # The shell ends at once, so the program is left with no child to wait for.
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *_python("make")],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
        check=False,
    )


def _python(function: str) -> list[str]:
    search_path = [os.path.abspath(folder) for folder in sys.path]
    code = f"import sys; sys.path[:] = {search_path!r}; from viceroy._class_cache import {function}; {function}()"
    return [sys.executable, "-c", code]


def make() -> None:
    """Records a short run, has the JVM turn the record into the cache, and removes caches that nobody uses."""
    import jpype  # noqa: F401

    os.nice(10)
    os.umask(0o077)
    cache = _location(_runtime.java_home(), _runtime.class_path())
    if cache is None:
        return
    cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # It has a fixed name, so that a try that was killed leaves nothing behind once the next has run.
    scratch = cache.with_suffix(".making")
    scratch.mkdir(exist_ok=True)
    try:
        # The run must not take the program's settings, such as a directory to report to.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("VICEROY_")}
        environment["VICEROY_CLASS_PATH"] = os.pathsep.join(_runtime.class_path())
        environment["VICEROY_CLASS_CACHE"] = "off"
        # Cached machine code would tie the cache to this processor.
        recording = ["-XX:AOTCacheOutput=classes.aot", "-XX:-AOTAdapterCaching"]
        jvm_options = [option for option in _runtime.user_options() if option.startswith("-X")]
        environment["VICEROY_JAVA_OPTS"] = " ".join([*jvm_options, *recording])
        run = subprocess.run(
            _python("rehearse"), cwd=scratch, env=environment, timeout=_MAKING_SECONDS, capture_output=True
        )
        if run.returncode != 0:
            sys.exit(run.stderr.decode(errors="replace"))
        (scratch / "classes.aot").replace(cache)
    finally:
        shutil.rmtree(scratch)
    for file in (*cache.parent.glob(f"{_PREFIX}*.aot"), *cache.parent.glob(f"{_PREFIX}*.tried")):
        if time.time() - file.stat().st_mtime > _UNUSED_SECONDS:
            file.unlink(missing_ok=True)


def rehearse() -> None:
    """Does what most programs begin with."""
    import secrets

    import viceroy
    from viceroy._jvm import java_class

    token = secrets.token_hex()
    with viceroy.start(listen="127.0.0.1:0", token=token) as owner, viceroy.start(token=token) as client:
        owner.publish("bytes", bytearray(64))
        client.read(client.peer(str(owner.address)).lookup("bytes"), out=bytearray(64))
    # The JVM writes its record only when it exits by itself.
    java_class("java.lang.System").exit(0)
