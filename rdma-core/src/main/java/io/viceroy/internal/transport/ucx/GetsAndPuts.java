package io.viceroy.internal.transport.ucx;

import static io.viceroy.internal.transport.ucx.Abi.UCP_OP_ATTR_FIELD_MEMH;
import static io.viceroy.internal.transport.ucx.Endpoint.ENDED;

import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Request;
import io.viceroy.internal.transport.ucx.Abi.RequestParam;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * UCX's one-sided operations, for NICs. Once a put is complete, a flush waits for the owner's NIC to acknowledge it. Its
 * bytes may then still be crossing the owner's PCIe, so one is read back: a read cannot overtake them.
 */
final class GetsAndPuts extends Operations {
    private record LastByte(long key, long address) {}

    private final Endpoint endpoint;
    private final HotCalls calls;
    private final MemorySegment memoryParams = RequestParam.STRUCT.allocate(Arena.ofAuto());
    private final Set<Long> keys = new HashSet<>();
    private final long[] requests = new long[DEPTH];

    /** Where each operation's last byte goes, or null for one that writes nothing. */
    private final @Nullable LastByte[] lastBytes = new LastByte[DEPTH];

    // By their keys, as each export may be another way across PCIe.
    private final Map<Long, LastByte> unflushed = new HashMap<>();
    private final Map<Long, LastByte> unread = new HashMap<>();
    private final MemorySegment sink = Arena.ofAuto().allocate(1);
    private final MemorySegment noParams = RequestParam.STRUCT.allocate(Arena.ofAuto());

    /** The flush that is under way, and after it the reads. */
    private final ArrayDeque<Long> placing = new ArrayDeque<>();

    private long placingCovers;

    GetsAndPuts(Endpoint endpoint) {
        this.endpoint = endpoint;
        this.calls = endpoint.calls;
        RequestParam.OP_ATTR_MASK.set(memoryParams, UCP_OP_ATTR_FIELD_MEMH);
        endpoint.worker.beforeDestroy(this::abandon);
    }

    @Override
    long unpack(String packedKey) {
        try (Arena arena = Arena.ofConfined()) {
            long key = endpoint.ucp.create("ucp_ep_rkey_unpack", endpoint.handle, Ucp.allocateHex(arena, packedKey));
            keys.add(key);
            return key;
        }
    }

    @Override
    void release(long key) {
        if (keys.remove(key)) {
            endpoint.ucp.run("ucp_rkey_destroy", key);
        }
    }

    @Override
    void probe() throws IOException {
        requests[ringIndex(posted++)] = endpoint.flush();
    }

    @Override
    long post(Request request, long localAddress, long remoteAddress, long key, long bytes) throws IOException {
        endpoint.checkAlive();
        RequestParam.MEMH.set(memoryParams, ((MappedMemory.Local) request.registration()).handle());
        lastBytes[ringIndex(posted)] =
                request.direction() == Direction.WRITE ? new LastByte(key, remoteAddress + bytes - 1) : null;
        requests[ringIndex(posted++)] = endpoint.started(calls.transfer(
                request.direction(), endpoint.handle, localAddress, bytes, remoteAddress, key, memoryParams.address()));
        return bytes;
    }

    @Override
    void flush() throws IOException {
        if (placing.isEmpty()) {
            placingCovers = complete;
            unread.putAll(unflushed);
            unflushed.clear();
            placing.add(endpoint.flush());
            advancePlacing();
        }
    }

    private void advancePlacing() throws IOException {
        while (!placing.isEmpty() && endpoint.takeBack(placing.getFirst())) {
            placing.removeFirst();
            for (LastByte last : unread.values()) {
                placing.add(endpoint.started(calls.transfer(
                        Direction.READ,
                        endpoint.handle,
                        sink.address(),
                        1,
                        last.address,
                        last.key,
                        noParams.address())));
            }
            unread.clear();
            if (placing.isEmpty()) {
                placed = placingCovers;
            }
        }
    }

    @Override
    boolean reap() throws IOException {
        // Checked first, since UCX reports a flush as a success when it has lost the peer.
        endpoint.checkAlive();
        long before = complete + placed;
        while (complete < posted && endpoint.takeBack(requests[ringIndex(complete)])) {
            int index = ringIndex(complete++);
            requests[index] = ENDED;
            LastByte last = lastBytes[index];
            if (last != null) {
                unflushed.put(last.key, last);
            }
        }
        advancePlacing();
        return complete + placed != before;
    }

    private void abandon() {
        placing.forEach(endpoint::forget);
        for (long request : requests) {
            endpoint.forget(request);
        }
        List.copyOf(keys).forEach(this::release);
    }
}
