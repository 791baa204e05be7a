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
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Asks a directory who holds one set, following a node's referral to the directory that it reports to. For one thread. */
final class Locator {
    /** How long an answer may take, beyond the wait that was asked for, before the directory counts as away. */
    private static final Duration GRACE = Duration.ofSeconds(1);

    private final Directories directories;
    private final String name;
    private final Address given;
    private @Nullable Address referral;
    private volatile Address directory;
    private long revision = -1;

    /** A question that the directory has not answered in time. No other is sent while it is open. */
    private @Nullable CompletableFuture<Message.Reply> overdue;

    /** Whether the last answer named no holder. */
    private boolean isUnheld;

    /** Says whether the given node has holders of its own, though it has referred this reader to another. */
    private CompletableFuture<Boolean> hasGivenNodeHolders = CompletableFuture.completedFuture(false);

    Locator(Directories directories, String name, Address given) {
        this.directories = directories;
        this.name = name;
        this.given = given;
        this.directory = given;
    }

    /** Returns where the set was last asked for. Any thread may ask. */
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
                reply = ask(wait, insists);
            }
            Optional<Whereabouts> news = newsIn(reply);
            news.ifPresent(found -> {
                revision = found.revision();
                isUnheld = !hasHolders(found);
            });
            return news;
        } catch (ViceroyException e) {
            revision = -1;
            if (referral != null && e.kind() == Kind.PEER_LOST) {
                // Either may be the one that comes back.
                directory = directory.equals(given) ? referral : given;
            }
            throw e;
        }
    }

    private Message.Reply ask(Duration wanted, boolean insists) {
        Duration timeout = directories.environment().settings().timeout();
        Duration left = Deadline.current().map(Deadline::remaining).orElse(timeout);
        Duration wait = Collections.min(List.of(wanted, left, Duration.ofMillis(Protocol.MAX_WAIT_MILLIS)));
        CompletableFuture<Message.Reply> answer = overdue;
        Duration limit = Duration.ZERO;
        if (answer == null || answer.isDone()) {
            answer = directories.locate(directory, name, revision, (int) wait.toMillis(), directory.equals(referral));
            limit = wait.plus(GRACE);
            if (isUnheld && !directory.equals(given)) {
                answer = orReferralBack(answer, wait);
            }
        }
        Duration allowed = Collections.min(List.of(insists ? wait.plus(timeout) : limit, left));
        CompletableFuture<Message.Reply> asked = answer;
        return Futures.await(asked, allowed, () -> {
            if (!allowed.equals(left)) {
                overdue = asked;
            }
            return FailureDetails.at(
                    new ViceroyException(Kind.TIMEOUT, "the directory has not answered in time"),
                    directory.toString(),
                    name);
        });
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
