"""Starts the JVM so that it changes as little of the process as it can, and cuts Python off from it at the end."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import locale
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from viceroy import _class_cache, _forks, _logs, _runtime
from viceroy._errors import Error, MisuseError

_MOST_STACK_BYTES = 64 << 20

# Indexes into the tables of functions in jni.h.
_ATTACH_CURRENT_THREAD_AS_DAEMON = 7
_NEW_BYTE_ARRAY = 176
_GET_PRIMITIVE_ARRAY_CRITICAL = 222

_OPTIONS = (
    *_runtime.COMMON_OPTIONS,
    *_forks.JAVA_OPTIONS,
    *_logs.JAVA_OPTIONS,
    # SIGINT, SIGTERM, SIGHUP and SIGQUIT stay the program's.
    "-Xrs",
    # With -Xrs the JVM would listen for jcmd from the start, on a socket that children inherit and that stays in /tmp.
    "-XX:+DisableAttachMechanism",
    "-XX:+DisplayVMOutputToStderr",
    "-XX:-UsePerfData",
    "-XX:+UseSerialGC",
    "-Xms24m",
    "-XX:CICompilerCount=2",
    # The JVM then needs SIGSEGV only to stop its threads, which makes a foreign handler far less dangerous.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-ImplicitNullChecks",
)


def check_possible() -> None:
    """Raises if no JVM can be started here. It changes nothing."""
    if sys.platform != "linux":
        raise MisuseError("Viceroy's Python package runs only on Linux")
    if b"/libjvm.so" in Path("/proc/self/maps").read_bytes():
        raise MisuseError("this process already has a JVM, and Viceroy cannot share it or start a second one")
    _runtime.java_home()
    _runtime.class_path()


def start() -> Callable[[], None]:
    """Starts the JVM, and returns a function after which Python no longer calls it, not even to release an object."""
    import _jpype
    import jpype
    import jpype.config

    # The JVM is left standing at exit: destroying it frees what other threads may still use.
    jpype.config.onexit = False
    home, class_path = _runtime.java_home(), _runtime.class_path()
    libjvm = home / "lib" / "server" / "libjvm.so"
    options = [*_OPTIONS, f"-Xss{_stack_bytes()}", *_runtime.user_options()]
    try:
        with _keeping_locale(), _sparing_sigusr2():
            jpype.startJVM(
                *options,
                *_class_cache.options(home, class_path),
                jvmpath=str(libjvm),
                classpath=class_path,
                convertStrings=True,
                # Despite its name, this makes JPype install no handler for SIGINT.
                interrupt=True,
            )
    except (OSError, RuntimeError) as failure:
        raise Error(f"the JVM in {home} did not start: {failure}") from None
    # When a thread ends, JPype detaches it from the JVM only if JPype has attached it, which the next call now does.
    if threading.current_thread() is not threading.main_thread():
        jpype.JClass("java.lang.Thread").detach()

    # JPype makes each garbage collector start the other, which would pause transfers as the program grows, and the
    # program as transfers run. It holds back while it believes that Python is collecting.
    gc.callbacks.remove(_jpype._collect)
    _jpype._collect("start", {})

    # JPype's own way to stop calls into the JVM, which would hang in a forked child. This only tells it to stop.
    library = ctypes.PyDLL(_jpype.__file__)
    tell_stopped = library.Java_org_jpype_JPypeContext_onShutdown
    tell_stopped.restype = None
    context = ctypes.c_void_p.in_dll(library, "JPContext_global")
    return lambda: tell_stopped(None, None, context)


def stop_reference_thread() -> None:
    """JPype's thread takes the GIL after each of Java's collections, which aborts a Python that is finalizing."""
    sys.modules["jpype"].JClass("org.jpype.ref.JPypeReferenceQueue").getInstance().stop()


def stop_collections() -> None:
    """C's `exit` destroys objects that the serial collector uses, so a collection would then crash the process.

    This enters a critical region of JNI for good, which waits for a running collection and holds up the next.
    """
    vm, env = ctypes.c_void_p(), ctypes.c_void_p()
    ctypes.CDLL("libjvm.so", os.RTLD_NOLOAD).JNI_GetCreatedJavaVMs(ctypes.byref(vm), 1, None)
    _call_jni(vm, _ATTACH_CURRENT_THREAD_AS_DAEMON, ctypes.byref(env), None)
    if array := _call_jni(env, _NEW_BYTE_ARRAY, 1):
        _call_jni(env, _GET_PRIMITIVE_ARRAY_CRITICAL, array, None)


def _call_jni(interface: ctypes.c_void_p, index: int, *args: object) -> ctypes.c_void_p:
    functions = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_void_p)))).contents
    return ctypes.c_void_p(functions[index](interface, *args))


def _stack_bytes() -> int:
    """The JVM cuts the main thread's stack down to the size of its own threads' stacks, so they get the same."""
    limit, _ = resource.getrlimit(resource.RLIMIT_STACK)
    return _MOST_STACK_BYTES if limit == resource.RLIM_INFINITY else max(1 << 20, min(limit, _MOST_STACK_BYTES))


@contextlib.contextmanager
def _keeping_locale() -> Iterator[None]:
    before = locale.setlocale(locale.LC_ALL)
    try:
        yield
    finally:
        locale.setlocale(locale.LC_ALL, before)


@contextlib.contextmanager
def _sparing_sigusr2() -> Iterator[None]:
    """The JVM takes a signal for suspending threads. Job schedulers use its default, SIGUSR2, to warn a trainer."""
    if "_JAVA_SR_SIGNUM" in os.environ:
        yield
        return
    os.environ["_JAVA_SR_SIGNUM"] = str(signal.SIGRTMAX - 4)
    try:
        yield
    finally:
        del os.environ["_JAVA_SR_SIGNUM"]
