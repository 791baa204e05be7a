package io.viceroy.internal.engine;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** Lends the buffers in which elements wait to be cast, so that a warm read neither allocates nor registers. Thread-safe. */
final class CastBuffers {
    static final long MAX_BYTES = 2 << 20;

    private static final long LEAST_BYTES = 16 << 10;
    private static final long MAX_IDLE_BYTES = 32 << 20;

    private final Memory memory;

    /** The last used comes first. */
    private final ArrayDeque<LocalTensor> idle = new ArrayDeque<>();

    private long idleBytes;

    CastBuffers(Memory memory) {
        this.memory = memory;
    }

    LocalTensor borrow(long bytes) {
        long size = Math.max(LEAST_BYTES, 2 * Long.highestOneBit(bytes - 1));
        synchronized (this) {
            for (Iterator<LocalTensor> each = idle.iterator(); each.hasNext(); ) {
                LocalTensor buffer = each.next();
                if (buffer.byteSize() == size) {
                    each.remove();
                    idleBytes -= size;
                    return buffer;
                }
            }
        }
        return memory.allocateInternal(Layout.of(DType.U8, size));
    }

    void giveBack(LocalTensor buffer) {
        List<LocalTensor> surplus = new ArrayList<>();
        synchronized (this) {
            idle.addFirst(buffer);
            idleBytes += buffer.byteSize();
            while (idleBytes > MAX_IDLE_BYTES) {
                surplus.add(idle.removeLast());
                idleBytes -= surplus.getLast().byteSize();
            }
        }
        surplus.forEach(LocalTensor::close);
    }
}
