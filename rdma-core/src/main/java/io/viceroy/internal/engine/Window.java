package io.viceroy.internal.engine;

import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Cuts parts into requests, and keeps what is in flight on a channel within its limits. For the lane's driver. */
final class Window {
    /** A range that begins and ends inside pieces touches this many more than fit in it. */
    private static final int RAGGED_ENDS = 2;

    private final Channel channel;
    private final Channel.Limits limits;
    private final Staging staging;
    private final List<Slot> slots = new ArrayList<>();
    private final ArrayDeque<Slot> free = new ArrayDeque<>();
    private final long loneRequestBytes;
    private int requestsInFlight;
    private long bytesInFlight;

    Window(Channel channel, Staging staging) {
        this.channel = channel;
        this.limits = channel.limits();
        this.loneRequestBytes = channel.loneRequestBytes();
        this.staging = staging;
    }

    boolean isEmpty() {
        return requestsInFlight == 0;
    }

    /** Posts the next request of a part, or fails the part. Returns false if there is no room for now. */
    boolean post(Part part, boolean alone) {
        Slot slot = cut(part, alone && isEmpty() ? loneRequestBytes : limits.requestBytes());
        if (slot == null) {
            return false;
        }
        if (slot.buffer != null && part.copy.direction == Direction.WRITE && !staging.fill(slot)) {
            recycle(slot);
            return true;
        }
        boolean posted = false;
        try {
            posted = channel.post(slot);
        } finally {
            if (!posted) {
                recycle(slot);
            }
        }
        if (posted) {
            requestsInFlight++;
            bytesInFlight += slot.length;
            part.position += slot.length;
            part.requestsInFlight++;
            part.route().requestsInFlight++;
        }
        return posted;
    }

    /** Frees the place of a request that has ended. */
    void remove(Slot slot) {
        requestsInFlight--;
        bytesInFlight -= slot.length;
        slot.part().requestsInFlight--;
        slot.part().route().requestsInFlight--;
        recycle(slot);
    }

    /** Returns for how long the oldest request of an aborted operation has been waited for, or -1 if there is none. */
    long longestDrainNanos(long nowNanos) {
        long longest = -1;
        for (int index = 0; index < slots.size(); index++) {
            Slot slot = slots.get(index);
            if (slot.part != null && slot.part.operation.abortCause() != null) {
                if (!slot.draining) {
                    slot.draining = true;
                    slot.drainingSinceNanos = nowNanos;
                }
                longest = Math.max(longest, nowNanos - slot.drainingSinceNanos);
            }
        }
        return longest;
    }

    private @Nullable Slot cut(Part part, long mostBytes) {
        long length = Math.min(part.end - part.position, mostBytes);
        if (part.staged) {
            length = Math.min(length, Staging.BUFFER_BYTES);
        }
        Copy copy = part.copy;
        int pieces = 1;
        if (copy.remote.rank() > 0 || (copy.local.rank() > 0 && !part.staged)) {
            long pieceBytes = part.staged ? copy.remote.runBytes() : copy.pieceBytes();
            long mostPieces = Math.max(1, limits.requestPieces() - RAGGED_ENDS);
            if (length / pieceBytes >= mostPieces) {
                length = mostPieces * pieceBytes;
            }
            pieces = (int) (length / pieceBytes) + RAGGED_ENDS;
        }
        if (requestsInFlight == limits.windowRequests()
                || (!isEmpty() && bytesInFlight + length > limits.windowBytes())
                || (part.staged && staging.isExhausted())) {
            return null;
        }
        Slot slot = takeSlot();
        slot.part = part;
        slot.buffer = part.staged ? staging.take() : null;
        slot.from = part.position;
        slot.length = length;
        slot.pieces = pieces;
        return slot;
    }

    private Slot takeSlot() {
        Slot slot = free.pollLast();
        if (slot == null) {
            slot = new Slot();
            slots.add(slot);
        }
        return slot;
    }

    private void recycle(Slot slot) {
        if (slot.buffer != null) {
            staging.giveBack(slot.buffer);
        }
        slot.part = null;
        slot.draining = false;
        free.addLast(slot);
    }
}
