package io.viceroy.internal.ucx;

import io.viceroy.internal.memory.Cursor;
import io.viceroy.internal.memory.DeviceCopies;
import io.viceroy.internal.memory.DeviceMemory;
import io.viceroy.internal.memory.Pieces;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.wire.Access;
import java.net.ProtocolException;
import java.util.Map;
import java.util.NavigableMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The accelerators' memory that a domain serves by messages. Each export gets negative addresses, which no memory of the
 * host has and which are never used again. Thread-safe.
 */
final class DeviceWindows {
    /** An export, whose first byte a dialer calls {@code address}. */
    record Window(long address, DeviceMemory device, long offset, long length) {
        DeviceCopies.Side side(long at, long bytes) {
            return new DeviceCopies.Side(
                    device.segment(),
                    device,
                    new Cursor().start(new Pieces().setRun(offset + at - address, bytes), 0, bytes));
        }
    }

    private final AtomicLong nextAddress = new AtomicLong(Long.MIN_VALUE);
    private final NavigableMap<Long, Window> byAddress = new ConcurrentSkipListMap<>();

    static boolean holds(long address) {
        return address < 0;
    }

    Exposure expose(UUID domain, DeviceMemory device, long offset, long length, Access access) {
        device.checkStageable("UCX's sockets cannot reach an accelerator");
        long address = nextAddress.getAndAdd(length);
        byAddress.put(address, new Window(address, device, offset, length));
        return new Exposure() {
            @Override
            public RemoteKey key() {
                return new RemoteKey.Ucx(domain, address, "", access);
            }

            @Override
            public String way() {
                return device + " is staged through pinned buffers, as UCX's sockets cannot reach it";
            }

            @Override
            public void close() {
                byAddress.remove(address);
            }
        };
    }

    Window around(long address, long bytes) throws ProtocolException {
        Map.Entry<Long, Window> nearest = byAddress.floorEntry(address);
        if (nearest == null || bytes > nearest.getValue().length - (address - nearest.getKey())) {
            throw new ProtocolException("the dialer named memory that is not exported");
        }
        return nearest.getValue();
    }
}
