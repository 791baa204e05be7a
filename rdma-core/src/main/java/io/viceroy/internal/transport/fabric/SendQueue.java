package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.transport.Channel.Completions;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Request;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Turns requests of any size into operations, as fast as the provider takes them, and counts those that have ended.
 * They end in any order. Not thread-safe.
 *
 * <p>Where a write's completion is only an acknowledgement, its last byte is then read back. A read cannot overtake the
 * writes that the owner's NIC has sent to that memory, so its answer shows that they are all placed.
 */
final class SendQueue {
    static final int MAX_REQUESTS = 256;

    /** A request from its arrival to its report. */
    private static final class Entry {
        @Nullable
        Request request;

        int underWay;
        boolean begun;
        boolean allPosted;
        boolean refused;
        boolean acknowledged;
        long lastOffset;

        /** The next write that this one's read-back shows to be placed. */
        @Nullable
        Entry follower;

        Request request() {
            return Objects.requireNonNull(request);
        }
    }

    private final Device device;
    private final Endpoint endpoint;
    private final RmaMessage operation;
    private final RmaMessage readBack = new RmaMessage(1);
    private final Probe.Sink sink;
    private final boolean placesWrites;
    private final List<Entry> entries =
            Stream.generate(Entry::new).limit(MAX_REQUESTS).toList();
    private final ArrayDeque<Entry> unused = new ArrayDeque<>(entries);
    private final ArrayDeque<Entry> waiting = new ArrayDeque<>(MAX_REQUESTS);
    private final ArrayDeque<Entry> unplaced = new ArrayDeque<>(MAX_REQUESTS);
    private final ArrayDeque<Entry> ended = new ArrayDeque<>(MAX_REQUESTS);

    // A context is the provider's to write to until its operation has ended, and names that operation.
    private final MemorySegment contexts;
    private final @Nullable Entry[] byContext;
    private final int[] freeContexts;
    private int free;

    // How far the first waiting request has been cut into operations.
    private final Cursor local = new Cursor();
    private final Cursor remote = new Cursor();

    SendQueue(Device device, Endpoint endpoint, Probe.Sink sink) {
        this.device = device;
        this.endpoint = endpoint;
        this.sink = sink;
        placesWrites = device.provider().placesWrites();
        operation = new RmaMessage(device.spans());
        contexts = Abi.CONTEXT.allocate(Arena.ofAuto(), device.depth());
        byContext = new Entry[device.depth()];
        freeContexts = IntStream.range(0, device.depth()).toArray();
        free = device.depth();
    }

    boolean add(Request request) {
        if (unused.isEmpty()) {
            return false;
        }
        if (!request.memory().scope().isAlive()) {
            throw new IllegalStateException("the wrapped memory has been freed");
        }
        Entry entry = unused.pop();
        entry.request = request;
        entry.underWay = 0;
        entry.begun = false;
        entry.allPosted = false;
        entry.acknowledged = false;
        entry.follower = null;
        entry.refused = !((Target) request.target()).allows(request);
        (entry.refused ? ended : waiting).addLast(entry);
        return true;
    }

    /** Posts as much as there is room for, and returns whether that was anything. */
    boolean start(long peer) throws IOException {
        boolean posted = startReadBacks(peer);
        while (free > 0 && !waiting.isEmpty()) {
            Entry entry = waiting.getFirst();
            Request request = entry.request();
            if (operation.spans() == 0) {
                fill(entry);
            }

            boolean begun = entry.begun;
            // A call that fails may have sent some of it.
            entry.begun = true;
            if (!operation.post(endpoint, peer, request.direction(), nextContext())) {
                entry.begun = begun;
                break;
            }
            posted = true;
            takeContext(entry);
            if (local.remaining() == 0) {
                waiting.removeFirst().allPosted = true;
            }
        }
        return posted;
    }

    private boolean startReadBacks(long peer) throws IOException {
        boolean posted = false;
        while (free > 0 && !unplaced.isEmpty()) {
            Entry entry = unplaced.getFirst();
            Target target = (Target) entry.request().target();
            readBack.clear();
            readBack.add(sink.memory().address(), sink.descriptor(), target, entry.lastOffset, 1);
            if (!readBack.post(endpoint, peer, Direction.READ, nextContext())) {
                break;
            }
            posted = true;
            takeContext(unplaced.removeFirst());
            while (!unplaced.isEmpty() && unplaced.getFirst().request().target().equals(target)) {
                entry.follower = unplaced.removeFirst();
                entry = entry.follower;
            }
        }
        return posted;
    }

    private long nextContext() {
        return contexts.address() + freeContexts[free - 1] * Abi.CONTEXT.bytes();
    }

    private void takeContext(Entry entry) {
        byContext[freeContexts[--free]] = entry;
        entry.underWay++;
    }

    private void fill(Entry entry) {
        Request request = entry.request();
        if (local.remaining() == 0) {
            local.start(request.local(), request.localFrom(), request.length());
            remote.start(request.remote(), request.remoteFrom(), request.length());
        }
        long base = request.memory().address();
        long descriptor = request.registration() instanceof MemoryRegion region ? region.descriptor() : 0;
        while (local.remaining() > 0
                && operation.spans() < device.spans()
                && operation.bytes() < device.operationBytes()) {
            long bytes = Math.min(Math.min(local.span(), remote.span()), device.operationBytes() - operation.bytes());
            operation.add(base + local.offset(), descriptor, (Target) request.target(), remote.offset(), bytes);
            entry.lastOffset = remote.offset() + bytes - 1;
            local.advance(bytes);
            remote.advance(bytes);
        }
    }

    boolean isEmpty() {
        return unused.size() == MAX_REQUESTS;
    }

    /** Returns whether the provider refuses operations while none is under way, so that no completion will come. */
    boolean isStalled() {
        return !(waiting.isEmpty() && unplaced.isEmpty()) && free == byContext.length;
    }

    void succeeded(long context) {
        Entry entry = entryOf(context);
        if (entry != null) {
            int index = (int) indexOf(context);
            byContext[index] = null;
            freeContexts[free++] = index;
            if (--entry.underWay == 0 && entry.allPosted) {
                finish(entry);
            }
        }
    }

    private void finish(Entry entry) {
        if (entry.request().direction() == Direction.WRITE && !placesWrites && !entry.acknowledged) {
            entry.acknowledged = true;
            unplaced.addLast(entry);
            return;
        }
        for (Entry each = entry; each != null; each = each.follower) {
            ended.addLast(each);
        }
    }

    /** Returns the key that an operation used, if the context is one of this queue's. */
    Optional<Target> targetOf(long context) {
        return Optional.ofNullable(entryOf(context))
                .map(entry -> (Target) entry.request().target());
    }

    /** Returns the keys of the requests that have begun and not succeeded. */
    List<Target> targets() {
        return unfinished()
                .map(entry -> (Target) entry.request().target())
                .distinct()
                .toList();
    }

    /** Notes that the owner refuses a key. A write that it has acknowledged was not refused, whatever came later. */
    void refuse(Target target) {
        unfinished()
                .filter(entry -> !entry.acknowledged && entry.request().target().equals(target))
                .forEach(entry -> entry.refused = true);
    }

    /** Reports the requests that have ended, and returns whether there were any. */
    boolean reportEnded(Completions completions) {
        boolean any = !ended.isEmpty();
        while (!ended.isEmpty()) {
            report(ended.removeFirst(), Outcome.DONE, completions);
        }
        return any;
    }

    /** Reports every request that is left, once the endpoint has closed. */
    void reportAll(Completions completions) {
        reportEnded(completions);
        waiting.clear();
        unplaced.clear();
        for (Entry entry : entries) {
            if (entry.request != null) {
                report(entry, entry.begun ? Outcome.LOST : Outcome.UNSENT, completions);
            }
        }
    }

    private void report(Entry entry, Outcome unlessRefused, Completions completions) {
        Request request = entry.request();
        Outcome outcome = entry.refused ? Outcome.REFUSED : unlessRefused;
        entry.request = null;
        unused.push(entry);
        completions.ended(request, outcome);
    }

    private Stream<Entry> unfinished() {
        return entries.stream().filter(entry -> entry.request != null && entry.begun && !ended.contains(entry));
    }

    private @Nullable Entry entryOf(long context) {
        long index = indexOf(context);
        return index >= 0 && index < byContext.length ? byContext[(int) index] : null;
    }

    private long indexOf(long context) {
        return Math.floorDiv(context - contexts.address(), Abi.CONTEXT.bytes());
    }
}
