package io.viceroy.internal.transport.serving;

import io.viceroy.internal.memory.DeviceCopies;
import io.viceroy.internal.memory.FileFaults;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.runtime.concurrent.Threads;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The buffer through which one channel's requests reach exports that its transport cannot touch: an accelerator's
 * memory, or a mapped file. It is a ring, allocated at first use, and pinned when it first meets an accelerator. Not
 * thread-safe.
 */
public final class OwnerStaging {
    private static final long LARGEST_PAGE_BYTES = 64 << 10;

    private final long capacityBytes;
    private @Nullable Arena arena;
    private MemorySegment memory = MemorySegment.NULL;
    private @Nullable Runnable unpin;
    private long next;

    /** @param capacityBytes enough that the ring never wraps onto bytes that the channel still needs */
    public OwnerStaging(long capacityBytes) {
        this.capacityBytes = capacityBytes;
    }

    /** Says how clients reach a staged export, as {@link io.viceroy.internal.transport.Exposure#way} does. */
    public static @Nullable String way(@Nullable DeviceMemory device) {
        return device == null ? null : device + " is staged through a pinned buffer, as a socket cannot reach it";
    }

    /** Throws {@code REFUSED} if an export is on an accelerator and may not be staged. */
    public static void checkAllowed(@Nullable DeviceMemory device) {
        if (device != null) {
            device.checkStageable("a socket cannot reach an accelerator");
        }
    }

    /** Returns the buffer that offsets count from. It is empty until something has been reserved. */
    public MemorySegment memory() {
        return memory;
    }

    /** Returns the offset of room for bytes on their way to or from an export. */
    @SuppressWarnings("MustBeClosedChecker") // Closed with this.
    public long reserve(@Nullable DeviceMemory device, long bytes) {
        if (arena == null) {
            arena = Arena.ofShared();
        }
        if (memory.byteSize() == 0) {
            memory = arena.allocate(capacityBytes, LARGEST_PAGE_BYTES);
        }
        if (device != null && unpin == null) {
            unpin = device.pin(memory);
        }
        long offset = next + bytes <= capacityBytes ? next : 0;
        next = offset + bytes;
        return offset;
    }

    /** Copies an export's bytes into the buffer, and returns their offset there. */
    public long read(DeviceCopies.Side export, long bytes) {
        long offset = reserve(export.device(), bytes);
        DeviceCopies.Side staged = DeviceCopies.Side.run(memory, offset, bytes);
        FileFaults.guard(export.device() == null, () -> DeviceCopies.copy(export, staged, bytes));
        return offset;
    }

    /** Copies received bytes into an export, from this buffer or from the transport's own. */
    public static void write(MemorySegment received, long offset, DeviceCopies.Side export, long bytes) {
        DeviceCopies.Side staged = DeviceCopies.Side.run(received, offset, bytes);
        FileFaults.guard(export.device() == null, () -> DeviceCopies.copy(staged, export, bytes));
    }

    /** Closing twice is fine. */
    public void close() {
        Arena opened = arena;
        Runnable pinned = unpin;
        arena = null;
        unpin = null;
        if (opened != null && pinned != null) {
            // Unpinning may wait for the device's kernels, and this thread serves other channels too.
            Threads.virtual("unpin", () -> {
                try (opened) {
                    pinned.run();
                }
            });
        } else if (opened != null) {
            opened.close();
        }
    }
}
