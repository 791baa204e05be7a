package io.viceroy.internal.mesh.messaging;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.actor.typed.ActorRef;

/**
 * Passes other processes' calls on to the leaves of a branch, and gathers their answers. It keeps nothing that a caller
 * cannot get again from the leaves. Thread-safe.
 */
public final class BranchHead {
    /** How long answers wait for the rest of their branch. A slow member must not hold back the others' replies. */
    private static final Executor AFTER_LINGERING =
            CompletableFuture.delayedExecutor(5, TimeUnit.MILLISECONDS, Runnable::run);

    private record Call(ActorRef<Envelope> caller, long id) {}

    private final ActorRef<Envelope> self;
    private final CallRouter router;
    private final Executor later;
    private final Map<Call, List<CallOutcome>> gathered = new HashMap<>();

    public BranchHead(ActorRef<Envelope> self, CallRouter router) {
        this(self, router, AFTER_LINGERING);
    }

    BranchHead(ActorRef<Envelope> self, CallRouter router, Executor later) {
        this.self = self;
        this.router = router;
        this.later = later;
    }

    public void passOn(Envelope.Branch branch) {
        for (Envelope.Leaf leaf : branch.leaves()) {
            Envelope.Request request =
                    new Envelope.Request(branch.call(), leaf.position(), branch.sender(), branch.order());
            router.inboxOf(leaf.process(), leaf.generation())
                    .ifPresentOrElse(
                            inbox -> inbox.tell(new Envelope.LeafRequest(
                                    request, leaf, self, branch.leaves().size())),
                            () -> branch.sender().tell(new Envelope.Detour(branch.call(), leaf.position())));
        }
    }

    public synchronized void gather(Envelope.LeafAnswer answer) {
        Call call = new Call(answer.caller(), answer.call());
        List<CallOutcome> outcomes = gathered.computeIfAbsent(call, _ -> new ArrayList<>());
        outcomes.add(answer.outcome());
        if (outcomes.size() == answer.branchSize()) {
            flush(call);
        } else if (outcomes.size() == 1) {
            later.execute(() -> flush(call));
        }
    }

    private synchronized void flush(Call call) {
        List<CallOutcome> outcomes = gathered.remove(call);
        if (outcomes != null) {
            call.caller.tell(new Envelope.BranchAnswers(call.id, outcomes));
        }
    }
}
