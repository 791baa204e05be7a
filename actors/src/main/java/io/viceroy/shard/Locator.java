package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.internal.directory.Directories;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;

/** Asks a directory who holds one set, following a node's referral to the directory that it reports to. For one thread. */
final class Locator {
    /** How long an answer may take, beyond the wait that was asked for, before the directory counts as away. */
    private static final Duration GRACE = Duration.ofSeconds(1);

    /** @param due when the node that was asked counts as away */
    private record Question(CompletableFuture<Message.Reply> answer, Deadline due) {
        boolean isOverdue() {
            return due.remaining().isZero();
        }
    }

    private final Directories directories;
    private final String name;
    private final Address given;
    private @Nullable Address referral;

    /** The node that has last answered for the set, or has been referred to. */
    private volatile Address directory;

    /** While the directory is away, this is the given node every other time, as that may refer to a successor. */
    private Address toAsk;

    private long revision = -1;

    /** For each node, the question that a call has left unanswered. A node is asked no other while that is overdue. */
    private final Map<Address, Question> unanswered = new HashMap<>();

    /** Whether the last answer named no holder. */
    private boolean isUnheld;

    /** Says whether the given node has holders of its own, though it has referred this reader to another. */
    private CompletableFuture<Boolean> hasGivenNodeHolders = CompletableFuture.completedFuture(false);

    Locator(Directories directories, String name, Address given) {
        this.directories = directories;
        this.name = name;
        this.given = given;
        this.directory = given;
        this.toAsk = given;
    }

    /** Returns where the set's readers report, even while that node is away. Any thread may ask. */
    Address directory() {
        return directory;
    }

    /**
     * Returns what the directory knows, or nothing if that has not changed within the wait.
     *
     * @param insists whether to wait for a slow directory, for want of anything else to go on
     */
    Optional<Whereabouts> locate(Duration wait, boolean insists) {
        try {
            Message.Reply reply = ask(wait, insists);
            if (reply instanceof Message.Referred referred) {
                referral = Address.parse(referred.directory());
                directory = referral;
                toAsk = referral;
                reply = ask(wait, insists);
            }
            directory = toAsk;
            Optional<Whereabouts> news = newsIn(reply);
            news.ifPresent(found -> {
                revision = found.revision();
                isUnheld = !hasHolders(found);
            });
            return news;
        } catch (ViceroyException e) {
            revision = -1;
            if (referral != null
                    && (e.kind() == Kind.PEER_LOST || overdueQuestion().isPresent())) {
                // Either may be the one that comes back.
                toAsk = toAsk.equals(given) ? referral : given;
            }
            throw e;
        }
    }

    private Message.Reply ask(Duration wanted, boolean insists) {
        Duration timeout = directories.environment().settings().timeout();
        Duration left = Deadline.current().map(Deadline::remaining).orElse(timeout);
        Duration wait = Collections.min(List.of(wanted, left, Duration.ofMillis(Protocol.MAX_WAIT_MILLIS)));
        Question question = overdueQuestion().orElseGet(() -> send(wait));
        Duration limit = insists ? wait.plus(timeout) : question.due.remaining();
        return Futures.await(question.answer, Collections.min(List.of(limit, left)), () -> {
            unanswered.merge(toAsk, question, BinaryOperator.minBy(Comparator.comparing(open -> open.due.remaining())));
            return FailureDetails.at(
                    new ViceroyException(Kind.TIMEOUT, "the directory has not answered in time"),
                    toAsk.toString(),
                    name);
        });
    }

    private Optional<Question> overdueQuestion() {
        unanswered.values().removeIf(question -> question.answer.isDone());
        return Optional.ofNullable(unanswered.get(toAsk)).filter(Question::isOverdue);
    }

    private Question send(Duration wait) {
        CompletableFuture<Message.Reply> answer =
                directories.locate(toAsk, name, revision, (int) wait.toMillis(), toAsk.equals(referral));
        return new Question(
                isUnheld && !toAsk.equals(given) ? orReferralBack(answer, wait) : answer,
                Deadline.in(wait.plus(GRACE)));
    }

    /** A node that reports to another may itself be the directory of a set, which it cannot know until the set is published. */
    private CompletableFuture<Message.Reply> orReferralBack(CompletableFuture<Message.Reply> answer, Duration wait) {
        if (hasGivenNodeHolders.isDone() && !hasGivenNodeHolders.resultNow()) {
            hasGivenNodeHolders = directories
                    .locate(given, name, revision, (int) wait.toMillis(), true)
                    .handle((reply, _) ->
                            newsIn(reply).filter(Locator::hasHolders).isPresent());
        }
        CompletableFuture<Message.Reply> either = answer.copy();
        CompletableFuture<?> _ = hasGivenNodeHolders.thenAccept(has -> {
            if (has) {
                either.complete(new Message.Referred(0, given.toString()));
            }
        });
        return either;
    }

    private static Optional<Whereabouts> newsIn(Message.@Nullable Reply reply) {
        return Optional.ofNullable(reply instanceof Message.Located located ? located.whereabouts() : null);
    }

    private static boolean hasHolders(Whereabouts found) {
        return !found.ranks().isEmpty() || !found.relayed().isEmpty();
    }
}
