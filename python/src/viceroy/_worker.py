"""Makes this process a worker of a mesh. It is the ordinary Java worker, with Python around it to run Python actors."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from viceroy import _console, _runtime
from viceroy._actors import Interpreter
from viceroy._errors import Error, translating
from viceroy._jvm import java_class

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_SIGNAL_POLL_SECONDS = 0.5


def run_command(arguments: list[str]) -> NoReturn:
    """Runs `viceroy worker` until it is done, or gets SIGTERM or SIGINT."""
    # As for a forked worker, which `python -m` starts.
    sys.path.insert(0, os.getcwd())
    # Under torchrun, PyTorch would look for the launcher's store at the port that the controller gives the actors.
    os.environ.pop("TORCHELASTIC_USE_AGENT_STORE", None)
    _start_jvm()
    command = java_class("io.viceroy.cli.Main")
    _handle_stop_signals(lambda *_: command.stopWorker())
    # An actor's forked children must still end at SIGTERM.
    os.register_at_fork(after_in_child=lambda: _handle_stop_signals(signal.SIG_DFL))
    with _console.through_java():
        _serve(lambda: command.run(arguments))


def _run_forked() -> NoReturn:
    _handle_stop_signals(signal.SIG_DFL)
    # Standard input is the controller's pipe, which actors and their subprocesses must not read.
    pipe = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    _start_jvm()
    settings = java_class("java.io.FileInputStream")(f"/proc/self/fd/{pipe}")
    _serve(lambda: java_class("io.viceroy.internal.mesh.worker.ForkedWorker").run(settings))


def _handle_stop_signals(handler: Callable[..., object] | signal.Handlers) -> None:
    for number in _STOP_SIGNALS:
        # A shell starts its background jobs with SIGINT ignored, so that Ctrl-C spares them.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _start_jvm() -> None:
    given = os.environ.get("VICEROY_CLASS_PATH")
    try:
        # By the variable, so that the process which makes the class cache has the same jars.
        os.environ["VICEROY_CLASS_PATH"] = os.pathsep.join(_runtime.class_path(with_cluster=True))
        actors = java_class("io.viceroy.internal.mesh.worker.PythonActor")
    except Error as error:
        sys.exit(f"viceroy: {error}")
    if not given:
        del os.environ["VICEROY_CLASS_PATH"]
    actors.hostIn(sys.modules["jpype"].JProxy(actors.Interpreter, inst=Interpreter()))


def _serve(worker: Callable[[], int]) -> NoReturn:
    """Leaves the main thread in Python, where it can handle signals."""
    statuses: list[int] = []
    thread = threading.Thread(target=lambda: statuses.append(translating(worker)()), name="viceroy-worker")
    thread.start()
    while thread.is_alive():
        thread.join(_SIGNAL_POLL_SECONDS)
    if statuses == [0]:
        sys.exit()
    # An actor may be stuck in Python, and finalizing the interpreter under it would abort the process.
    logging.shutdown()
    os._exit(statuses[0] if statuses else 1)


if __name__ == "__main__":
    _run_forked()
