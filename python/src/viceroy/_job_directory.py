"""Lets the ranks of a `torch.distributed` job agree on one directory, through the job's store.

The first rank to publish offers its node. So no rank waits for another, and any of them may publish nothing.
"""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING, Any

from viceroy._errors import MisuseError, NotFoundError, PeerLostError, TimedOutError
from viceroy._jvm import java_class
from viceroy._models import Deadline

if TYPE_CHECKING:
    from viceroy._node import Node

_POLL_SECONDS = 0.1


def join(node: Node, *, has_sets: bool) -> None:
    """Has a node report to the job's directory, unless it has been told of one, or there is no job."""
    store = _store()
    directories = java_class("io.viceroy.internal.snapshot.ShardHook").DIRECTORIES.of(node._java)
    if store is None or node.address is None:
        return
    if not directories.own().isPresent():
        store.compare_set(_key(), "", str(directories.homeAddress()))
        return
    stale = ""
    while (chosen := store.compare_set(_key(), stale, node.address).decode()) != node.address:
        if _is_alive(node, chosen):
            if has_sets:
                raise MisuseError(
                    f"the job's directory is {chosen}, but this node has published to its own before the job began: "
                    "call init_process_group first, or start the node with directory="
                )
            directories.defaultTo(java_class("io.viceroy.internal.text.Address").parse(chosen))
            return
        stale = chosen


def find(node: Node, deadline: Deadline, *, waits: bool) -> str:
    """Returns the address of the job's directory."""
    store = _store()
    if store is None:
        raise MisuseError("the address may be None only after torch.distributed.init_process_group")
    while not store.check([_key()]) or (waits and not _is_alive(node, store.get(_key()).decode())):
        node._check_open()
        if not waits:
            raise NotFoundError("no rank of this job has published a state_dict")
        if not deadline.remaining():
            raise TimedOutError(f"no rank of this job has published a state_dict within {deadline.seconds:g} s")
        time.sleep(min(_POLL_SECONDS, deadline.remaining()))
    return str(store.get(_key()).decode())


def _store() -> Any:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return None
    return distributed.distributed_c10d._get_default_store()


def _key() -> str:
    # torchrun's store outlives the workers that it restarts.
    return f"viceroy/directory/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}"


def _is_alive(node: Node, address: str) -> bool:
    """The store also outlives a node that its rank has closed, and the workers of a job that has changed its size."""
    try:
        node.peer(address).stats()
    except PeerLostError:
        return False
    return True
