"""Runs Python objects as the members of a mesh, each on the Java thread of its actor."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import gc
import importlib
import inspect
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from viceroy import _forks
from viceroy._errors import MisuseError
from viceroy._jvm import java_class
from viceroy._member import Member
from viceroy._plain import from_java, to_java

# A failure's report holds 16,000 characters, and both ends of a traceback matter.
_TRACEBACK_CHARACTERS = 15_000
_SUMMARY_CHARACTERS = 2_000
_GIL_WAS_HELD = 0
_PORT = "MASTER_PORT"

_log = logging.getLogger("viceroy")
_this_thread = threading.local()
_in_environment: dict[str, str] | None = None


class _Mismatch(Exception):
    """The controller asks for what the class does not have."""


class Interpreter:
    """Java's `PythonActor.Interpreter`."""

    def create(self, class_name: str, member: Any, arguments: Any, variables: Any) -> Any:
        # Or each call from Java would count as a new thread, and lose thread-local values and context variables.
        ctypes.pythonapi.PyGILState_Ensure()
        _forks.also_ours.add(java_class("io.viceroy.internal.mesh.worker.PythonActor").watchdogPipe())
        actor = _this_thread.actor = _Actor(Member(member))
        actor.set_variables(from_java(variables))
        outcome = _outcome_of(lambda: actor.construct(class_name, from_java(arguments)))
        if actor.instance is None:
            self.close()
        return outcome

    def call(self, method: str, arguments: Any, wants_result: bool) -> Any:
        return _outcome_of(lambda: _this_thread.actor.call(method, from_java(arguments), wants_result))

    def setVariables(self, variables: Any) -> None:
        _this_thread.actor.set_variables(from_java(variables))

    def close(self) -> None:
        try:
            vars(_this_thread).pop("actor").close()
        except BaseException:
            _log.exception("An actor failed to close")
        # The next actor needs this one's memory, which may be a GPU's.
        gc.collect()
        ctypes.pythonapi.PyGILState_Release(_GIL_WAS_HELD)


class _Actor:
    def __init__(self, member: Member) -> None:
        self.instance: object = None
        self._member = member
        self._variables: dict[str, str] = {}
        self._master_ports: set[int] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    def set_variables(self, variables: dict[str, str]) -> None:
        self._variables = variables
        if _PORT in variables:
            self._master_ports.add(int(variables[_PORT]))
        self._claim_environment()

    def construct(self, class_name: str, arguments: dict[str, object]) -> None:
        try:
            self.instance = _bound(_class_named(class_name), class_name, self._member, **arguments)()
        except (KeyError, ValueError) as failure:
            if _PORT in self._variables or _PORT not in str(failure):
                raise
            reason = f"{class_name}() forms a process group, which one rank cannot do alone: call the mesh's restart()"
            raise _Mismatch(reason) from None

    def call(self, name: str, arguments: dict[str, object], wants_result: bool) -> Any:
        method = getattr(self.instance, name, None)
        described = f"{type(self.instance).__name__}.{name}"
        if not callable(method):
            raise _Mismatch(f"there is no method {described}")
        result = self._run(_bound(method, described, **arguments))
        try:
            return to_java(result) if wants_result else None
        except (MisuseError, RecursionError) as unfit:
            raise _Mismatch(f"the result of {described}() cannot be sent: {unfit}") from None

    def close(self) -> None:
        with contextlib.ExitStack() as steps:
            # A last line may have no newline.
            steps.callback(sys.stdout.flush)
            steps.callback(sys.stderr.flush)
            steps.callback(self._leave_process_group)
            steps.callback(self._member.node.close)
            steps.callback(self._close_loop)
            if callable(close := getattr(self.instance, "close", None)):
                self._run(close)

    def _run(self, method: Callable[[], object]) -> object:
        self._claim_environment()
        result = method()
        if not inspect.isawaitable(result):
            return result
        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(result)

    def _claim_environment(self) -> None:
        """The process has one environment, and another actor may have set its own variables since."""
        global _in_environment
        if _in_environment is not self._variables:
            _in_environment = self._variables
            os.environ.pop(_PORT, None)
            os.environ.update(self._variables)

    def _close_loop(self) -> None:
        if self._loop is not None:
            with contextlib.closing(self._loop):
                if tasks := asyncio.all_tasks(self._loop):
                    for task in tasks:
                        task.cancel()
                    self._loop.run_until_complete(asyncio.wait(tasks))

    def _leave_process_group(self) -> None:
        """Ends the group that this actor has formed: its peers then stop waiting, and the next actor can form one."""
        distributed = sys.modules.get("torch.distributed")
        if distributed is None or not distributed.is_available():
            return
        if not distributed.is_initialized():
            # PyTorch counts a failed attempt too, and ranks whose counts differ never find each other.
            distributed.distributed_c10d._world.group_count = 0
            return
        store = distributed.distributed_c10d._get_default_store()
        while isinstance(store, distributed.PrefixStore):
            store = store.underlying_store
        if getattr(store, "port", None) in self._master_ports:
            distributed.destroy_process_group()


def _class_named(name: str) -> Callable[..., object]:
    module, _, attribute = name.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *attribute.split("."))):
        raise _Mismatch(f"{name!r} does not name a Python class as 'module:Class' does")
    # The module may be newer than this process.
    importlib.invalidate_caches()
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as missing:
        if not f"{module}.".startswith(f"{missing.name}."):
            raise
        raise _Mismatch(f"the module {module} is not in the worker's folder, PYTHONPATH or packages") from None
    for part in attribute.split("."):
        found = getattr(found, part, None)
    if not isinstance(found, type):
        raise _Mismatch(f"the module {module} has no class {attribute}")
    return found


def _bound(function: Callable[..., object], name: str, /, *args: object, **kwargs: object) -> Callable[[], object]:
    """Tells arguments that do not fit from a TypeError inside the function."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as unfit:
        raise _Mismatch(f"{name}() does not take this message: {unfit}") from None
    return lambda: function(*args, **kwargs)


def _outcome_of(work: Callable[[], Any]) -> Any:
    try:
        return _outcome("Result")(work())
    except _Mismatch as mismatch:
        return _outcome("Mismatch")(_sendable(str(mismatch)))
    except BaseException as failure:
        frames = failure.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        summary = "".join(traceback.format_exception_only(failure)).strip()
        text = "".join(traceback.format_exception(type(failure), failure, frames))
        if len(text) > _TRACEBACK_CHARACTERS:
            text = f"{text[: _TRACEBACK_CHARACTERS // 2]}\n...\n{text[-_TRACEBACK_CHARACTERS // 2 :]}"
        return _outcome("Raised")(_sendable(summary[:_SUMMARY_CHARACTERS]), _sendable(text))


def _outcome(kind: str) -> Any:
    return java_class(f"io.viceroy.internal.mesh.protocol.PythonMessage${kind}")


def _sendable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
