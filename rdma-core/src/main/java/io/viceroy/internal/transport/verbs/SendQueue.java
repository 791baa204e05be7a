package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_SEND_INLINE;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WC_REM_ACCESS_ERR;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WC_REM_INV_REQ_ERR;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WC_SUCCESS;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WR_RDMA_READ;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WR_RDMA_WRITE;

import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.transport.Channel.Completions;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Request;
import io.viceroy.internal.transport.verbs.Abi.Wc;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Turns requests of any size into work requests, as fast as the NIC's queue makes room for them, and their completions
 * into outcomes. Not thread-safe.
 *
 * <p>Work requests are numbered in the order of posting, which is also the order in which they end. So one completion
 * confirms all earlier ones, and a request is just a range of numbers.
 *
 * <p>A NIC acknowledges a write while its bytes may still be on their way over PCIe. No read overtakes them there, so each
 * write ends with a flush: a read of its last byte.
 */
final class SendQueue {
    static final int MAX_REQUESTS = 256;

    /** Besides the last of each chain, a work request is signalled after this many bytes, so that the window moves. */
    private static final long SIGNAL_BYTES = 256 << 10;

    private static final int POLL_BATCH = 16;
    private static final long NEVER = Long.MAX_VALUE;

    /** A registered byte that takes what flushes read. */
    record Sink(long address, int lkey) {}

    private final Provider provider;
    private final Sink sink;
    private final int depth;
    private final int inlineBytes;
    private final long maxMessageBytes;
    private final WorkRequestChain chain;
    private final MemorySegment polled;

    // A ring of requests, with the number of each one's first work request and the number after its last.
    private final @Nullable Request[] requests = new Request[MAX_REQUESTS];
    private final long[] firsts = new long[MAX_REQUESTS];
    private final long[] ends = new long[MAX_REQUESTS];
    private long requestsAdded;
    private long requestsBegun;
    private long requestsEnded;

    // The request that is being cut into work requests.
    private final Cursor local = new Cursor();
    private final Cursor remote = new Cursor();
    private int opcode;
    private long localBase;
    private int lkey;
    private int mostInlineBytes;
    private long remoteBase;
    private int rkey;
    private long lastRemoteByte;
    private boolean owesFlush;

    // Counts of work requests: handed to the NIC, given back by it, and known to have succeeded.
    private long posted;
    private long returned;
    private long succeeded;
    private int firstError = IBV_WC_SUCCESS;

    SendQueue(Provider provider, Sink sink, int depth, int inlineBytes, long maxMessageBytes) {
        this.provider = provider;
        this.sink = sink;
        this.depth = depth;
        this.inlineBytes = inlineBytes;
        this.maxMessageBytes = maxMessageBytes;
        // Closing a shared arena would stop every thread, for a few kilobytes that no NIC refers to.
        Arena arena = Arena.ofAuto();
        chain = new WorkRequestChain(arena);
        polled = Wc.STRUCT.allocate(arena, POLL_BATCH);
    }

    boolean add(Request request) {
        if (requestsAdded - requestsEnded == MAX_REQUESTS) {
            return false;
        }
        int index = ringIndex(requestsAdded++);
        requests[index] = request;
        firsts[index] = NEVER;
        ends[index] = NEVER;
        return true;
    }

    /** Posts a read of no bytes, which needs no key and ends only if the path works both ways. */
    void probe() throws IOException {
        chain.setWork(0, posted, IBV_WR_RDMA_READ, 0);
        chain.setLocal(0, 0, 0, 0);
        chain.setRemote(0, 0, 0);
        post(1);
    }

    /** Posts as much as the NIC has room for. */
    void start() throws IOException {
        for (int links = fillChain(); links > 0; links = fillChain()) {
            post(links);
        }
    }

    /** Takes completions from the NIC, and returns whether there were any. */
    boolean reap() throws IOException {
        int count = provider.poll(polled.address(), POLL_BATCH);
        for (int i = 0; i < count; i++) {
            returned = Wc.WR_ID.get(polled, i) + 1;
            if (firstError == IBV_WC_SUCCESS) {
                firstError = (int) Wc.STATUS.get(polled, i);
                if (firstError == IBV_WC_SUCCESS) {
                    succeeded = returned;
                } else if (wasRefused()) {
                    succeeded = returned - 1;
                }
            }
        }
        return count > 0;
    }

    void checkSuccess() throws IOException {
        if (firstError != IBV_WC_SUCCESS) {
            throw new IOException(provider.describe(firstError));
        }
    }

    /** Returns whether the NIC has given back every work request. */
    boolean isDrained() {
        return returned == posted;
    }

    void reportDone(Completions completions) {
        while (requestsEnded < requestsAdded && ends[ringIndex(requestsEnded)] <= succeeded) {
            report(Outcome.DONE, completions);
        }
    }

    /** Reports every request that is left, once the NIC has stopped. */
    void reportAll(Completions completions) {
        reportDone(completions);
        boolean stoppedByRead = requestsEnded < requestsAdded
                && (oldest().direction() == Direction.READ || ends[ringIndex(requestsEnded)] == succeeded + 1);
        while (requestsEnded < requestsAdded) {
            report(outcomeOfOldest(stoppedByRead), completions);
        }
    }

    private Outcome outcomeOfOldest(boolean stoppedByRead) {
        long first = firsts[ringIndex(requestsEnded)];
        if (first >= posted) {
            return Outcome.UNSENT;
        }
        if (!wasRefused()) {
            return Outcome.LOST;
        }
        if (first <= succeeded) {
            return Outcome.REFUSED;
        }
        // The owner's NIC stops at a write that it refuses. But it goes on to later writes while it answers a read,
        // and may refuse that read only then: halfway, or when it is asked again for a lost answer.
        return stoppedByRead && oldest().direction() == Direction.WRITE ? Outcome.LOST : Outcome.UNSENT;
    }

    /** A wrong key, range or right is an access error. What the queue pair's own rights forbid may be either. */
    private boolean wasRefused() {
        return firstError == IBV_WC_REM_ACCESS_ERR || firstError == IBV_WC_REM_INV_REQ_ERR;
    }

    private void report(Outcome outcome, Completions completions) {
        Request request = oldest();
        requests[ringIndex(requestsEnded++)] = null;
        completions.ended(request, outcome);
    }

    private Request oldest() {
        return Objects.requireNonNull(requests[ringIndex(requestsEnded)]);
    }

    private int fillChain() {
        int room = (int) Math.min(WorkRequestChain.LENGTH, depth - (posted - returned));
        int links = 0;
        long unsignalledBytes = 0;
        while (links < room && (!isWhole() || beginNext(posted + links))) {
            unsignalledBytes += local.remaining() > 0 ? setPiece(links) : setFlush(links);
            boolean flushFollows = owesFlush && local.remaining() == 0;
            if (unsignalledBytes >= SIGNAL_BYTES && !flushFollows) {
                chain.signal(links);
                unsignalledBytes = 0;
            }
            links++;
            if (isWhole()) {
                ends[ringIndex(requestsBegun - 1)] = posted + links;
            }
        }
        return links;
    }

    /** Returns whether the last request that was begun has all its work requests. */
    private boolean isWhole() {
        return local.remaining() == 0 && !owesFlush;
    }

    /** Returns the bytes that the work request moves. */
    private long setPiece(int link) {
        long bytes = Math.min(Math.min(local.span(), remote.span()), maxMessageBytes);
        chain.setWork(link, posted + link, opcode, bytes <= mostInlineBytes ? IBV_SEND_INLINE : 0);
        chain.setLocal(link, localBase + local.offset(), bytes, lkey);
        chain.setRemote(link, remoteBase + remote.offset(), rkey);
        lastRemoteByte = remoteBase + remote.offset() + bytes - 1;
        local.advance(bytes);
        remote.advance(bytes);
        return bytes;
    }

    private long setFlush(int link) {
        chain.setWork(link, posted + link, IBV_WR_RDMA_READ, 0);
        chain.setLocal(link, sink.address, 1, sink.lkey);
        chain.setRemote(link, lastRemoteByte, rkey);
        owesFlush = false;
        return 1;
    }

    private boolean beginNext(long first) {
        if (requestsBegun == requestsAdded) {
            return false;
        }
        int index = ringIndex(requestsBegun++);
        Request request = Objects.requireNonNull(requests[index]);
        firsts[index] = first;
        opcode = request.direction() == Direction.READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
        owesFlush = opcode == IBV_WR_RDMA_WRITE;
        localBase = request.memory().address();
        MemoryRegion.Local registration = (MemoryRegion.Local) request.registration();
        lkey = registration.lkey();
        // Inline data is copied by the processor.
        mostInlineBytes = opcode == IBV_WR_RDMA_WRITE && !registration.isOnDevice() ? inlineBytes : 0;
        MemoryRegion.Remote target = (MemoryRegion.Remote) request.target();
        remoteBase = target.address();
        rkey = target.rkey();
        local.start(request.local(), request.localFrom(), request.length());
        remote.start(request.remote(), request.remoteFrom(), request.length());
        return true;
    }

    /**
     * Counts first: if the call fails halfway, the whole chain is taken to be under way, and the queue never drains.
     */
    private void post(int links) throws IOException {
        posted += links;
        chain.post(provider, links);
    }

    private static int ringIndex(long request) {
        return (int) request & (MAX_REQUESTS - 1);
    }
}
