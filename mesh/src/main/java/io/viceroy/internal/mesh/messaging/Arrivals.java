package io.viceroy.internal.mesh.messaging;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/**
 * Takes each caller's requests in order and at most once, although some come directly and some by a branch. A caller
 * repeats a request directly whenever it doubts the branch, so an answer that was given to a head is kept until the caller
 * is known to have it. Thread-safe.
 */
public final class Arrivals {
    /** A larger answer goes directly, so that a whole branch's answers fit in one message. */
    private static final int LARGEST_GATHERED_BYTES = ValueCodec.LARGEST_BYTES / (2 * CallRouter.WIDEST_BRANCH);

    private static final class Caller {
        long latestCall;
        final NavigableMap<Long, Reply> replies = new TreeMap<>();
    }

    /** The way back for a request that came by a branch. */
    private static final class Reply {
        private final long call;
        private final ActorRef<Envelope> caller;
        private final int branchSize;
        private @Nullable ActorRef<Envelope> head;
        private @Nullable CallOutcome givenToHead;

        Reply(Envelope.LeafRequest from) {
            call = from.request().call();
            caller = from.request().sender();
            branchSize = from.branchSize();
            head = from.head();
        }

        synchronized void give(CallOutcome outcome) {
            // A failure ends the whole call, so it does not wait to be gathered.
            if (head == null || outcome.problem() != null || outcome.value().length > LARGEST_GATHERED_BYTES) {
                caller.tell(new Envelope.Answer(call, outcome));
            } else {
                givenToHead = outcome;
                head.tell(new Envelope.LeafAnswer(call, caller, branchSize, outcome));
            }
        }

        synchronized void bypassHead() {
            head = null;
            if (givenToHead != null) {
                give(givenToHead);
            }
        }
    }

    private final Map<ActorRef<Envelope>, Caller> callers = new HashMap<>();

    /** Returns nothing for a repeat, or for a request that its caller has given up and followed with others. */
    public synchronized Optional<Incoming> take(Envelope.Request request) {
        Caller caller = callers.computeIfAbsent(request.sender(), _ -> new Caller());
        if (request.call() <= caller.latestCall) {
            Optional.ofNullable(caller.replies.remove(request.call())).ifPresent(Reply::bypassHead);
            return Optional.empty();
        }
        caller.latestCall = request.call();
        return Optional.of(new Incoming(
                request, outcome -> request.sender().tell(new Envelope.Answer(request.call(), outcome))));
    }

    /** Also returns nothing for a request that has overtaken another. Its caller then sends both directly. */
    public synchronized Optional<Incoming> take(Envelope.LeafRequest passedOn) {
        Envelope.Request request = passedOn.request();
        Envelope.Leaf leaf = passedOn.leaf();
        Caller caller = callers.computeIfAbsent(request.sender(), _ -> new Caller());
        if (request.call() <= caller.latestCall) {
            return Optional.empty();
        }
        if (leaf.previous() > caller.latestCall) {
            request.sender().tell(new Envelope.Detour(request.call(), request.position()));
            return Optional.empty();
        }
        caller.latestCall = request.call();
        caller.replies.headMap(leaf.oldest(), false).clear();
        caller.replies.tailMap(leaf.previous(), false).clear();
        if (caller.replies.size() >= CallRouter.MOST_UNANSWERED) {
            caller.replies.pollFirstEntry().getValue().bypassHead();
        }
        Reply reply = new Reply(passedOn);
        caller.replies.put(request.call(), reply);
        return Optional.of(new Incoming(request, reply::give));
    }

    /** Has all answers so far go directly, or the news of this process's end could overtake them. */
    public synchronized void bypassHeads() {
        callers.values().forEach(caller -> caller.replies.values().forEach(Reply::bypassHead));
    }

    /** Drops the answers for a caller that is lost. Its place in the order stays, as a head may yet pass on a repeat. */
    public synchronized void forgetAnswersFor(ActorRef<Envelope> lost) {
        Optional.ofNullable(callers.get(lost)).ifPresent(caller -> caller.replies.clear());
    }
}
