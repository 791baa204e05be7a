"""`monarch_peer.py transfers|calls`: Monarch's RDMABuffer on its tcp fallback, or its calls on a mesh of processes."""

import sys
from pathlib import Path

import dialogue
import transfers

# All processes are stopped between their turns, which must not look like a failure.
TIMEOUTS = [
    "message_delivery_timeout",
    "supervision_watchdog_timeout",
    "mesh_orphan_timeout",
    "get_actor_state_max_idle",
    "get_proc_state_max_idle",
]


def main() -> None:
    calls = sys.argv[1] == "calls"
    transfers.set_defaults(
        PYTHONPATH=Path(__file__).parent,  # For the processes that Monarch starts.
        PYTHONWARNINGS="ignore",
        ENABLE_OTEL_METRICS=0,
        ENABLE_OTEL_TRACING=0,
        ENABLE_RECORDER_TRACING=0,
        MONARCH_FILE_LOG="error",
    )
    if calls:
        transfers.set_defaults(MONARCH_TOKIO_WORKER_THREADS=1)

    # Monarch reads those variables when it is loaded.
    import monarch_actors
    from monarch.config import ChannelTransport, configure

    configure(**dict.fromkeys(TIMEOUTS, "1day"))
    if calls:
        dialogue.answer(monarch_actors.Caller().prepare)
    else:
        configure(
            default_transport=ChannelTransport.TcpWithLocalhost,
            rdma_allow_tcp_fallback=True,
            rdma_disable_ibverbs=True,
            rdma_max_chunk_size_mb=4,
        )
        dialogue.answer(monarch_actors.Monarch().prepare)


if __name__ == "__main__":
    main()
