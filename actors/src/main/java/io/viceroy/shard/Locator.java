package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.internal.directory.Directories;
import io.viceroy.internal.directory.Referrals;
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

    /** Of two directories, the one whose holders come later here is the set's. */
    private enum Holders {
        NONE,
        RELAYS,
        PUBLISHERS;

        static Holders in(Whereabouts found) {
            if (!found.ranks().isEmpty()) {
                return PUBLISHERS;
            }
            return found.relayed().isEmpty() ? NONE : RELAYS;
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

    /** Whether that node is to answer for itself, and refer to no other. */
    private boolean isReferred;

    private long revision = -1;

    /** For each node, the question that a call has left unanswered. A node is asked no other while that is overdue. */
    private final Map<Address, Question> unanswered = new HashMap<>();

    /** Those of the last answer, unless there has been none from the node that is asked now. */
    private @Nullable Holders holders;

    /** The answer of the given node or of its directory, whichever is not being asked. */
    private CompletableFuture<Holders> holdersElsewhere = CompletableFuture.completedFuture(Holders.NONE);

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
                reply = follow(Address.parse(referred.directory()), wait, insists);
            }
            directory = toAsk;
            Optional<Whereabouts> news = newsIn(reply);
            news.ifPresent(found -> {
                revision = found.revision();
                holders = Holders.in(found);
            });
            if (toAsk.equals(given) && (holders != Holders.RELAYS || given.equals(referral))) {
                // The node may be restarted, and then report to another directory.
                isReferred = false;
            }
            return news;
        } catch (ViceroyException e) {
            revision = -1;
            ViceroyException failure = toAsk.equals(given) ? e : Referrals.explained(e, given, toAsk);
            if (referral != null
                    && (e.kind() == Kind.PEER_LOST || overdueQuestion().isPresent())) {
                // Either may be the one that comes back.
                turnTo(toAsk.equals(given) ? referral : given);
                isReferred = !toAsk.equals(given);
            }
            throw failure;
        }
    }

    private Message.Reply follow(Address next, Duration wait, boolean insists) {
        boolean isFromGivenNode = !isReferred;
        if (isFromGivenNode) {
            referral = next;
        }
        directory = next;
        turnTo(next);
        Message.Reply reply = ask(wait, insists);
        if (!isFromGivenNode || next.equals(given) || !isUnheld(reply)) {
            return reply;
        }
        // The given node may be the directory of a set whose publishers have left, and whose relays have not.
        turnTo(given);
        Message.Reply own = ask(Duration.ZERO, insists);
        if (isUnheld(own)) {
            turnTo(next);
            return reply;
        }
        return own;
    }

    private void turnTo(Address node) {
        toAsk = node;
        isReferred = true;
        holders = null;
        holdersElsewhere = CompletableFuture.completedFuture(Holders.NONE);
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
                directories.locate(toAsk, name, revision, (int) wait.toMillis(), isReferred);
        return new Question(orReferralAcross(answer, wait), Deadline.in(wait.plus(GRACE)));
    }

    /** A node that reports to another may itself be the directory of a set, so either may be where publishers turn up. */
    private CompletableFuture<Message.Reply> orReferralAcross(CompletableFuture<Message.Reply> answer, Duration wait) {
        Holders here = holders;
        Address other = toAsk.equals(given) ? referral : given;
        if (here == null || here == Holders.PUBLISHERS || !isReferred || other == null || other.equals(toAsk)) {
            return answer;
        }
        if (holdersElsewhere.isDone() && holdersElsewhere.resultNow().compareTo(here) <= 0) {
            holdersElsewhere = directories
                    .locate(other, name, revision, (int) wait.toMillis(), true)
                    .handle((reply, _) -> newsIn(reply).map(Holders::in).orElse(Holders.NONE));
        }
        CompletableFuture<Message.Reply> either = answer.copy();
        CompletableFuture<?> _ = holdersElsewhere.thenAccept(there -> {
            if (there.compareTo(here) > 0) {
                either.complete(new Message.Referred(0, other.toString()));
            }
        });
        return either;
    }

    private static Optional<Whereabouts> newsIn(Message.@Nullable Reply reply) {
        return Optional.ofNullable(reply instanceof Message.Located located ? located.whereabouts() : null);
    }

    private static boolean isUnheld(Message.Reply reply) {
        return newsIn(reply).filter(found -> Holders.in(found) == Holders.NONE).isPresent();
    }
}
