package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.Deadline;
import io.viceroy.SetInfo;
import io.viceroy.Viceroy;
import io.viceroy.internal.export.Names;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.protocol.Commit;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Spelling;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Finds out who holds a set, given one address. While the directory is away, it asks the publishers that it knows. For one
 * thread at a time.
 */
final class Surveyor {
    /** How often to look again at what no directory announces. */
    private static final Duration POLL = Duration.ofMillis(100);

    private static final Duration QUESTION_LIMIT = Duration.ofSeconds(1);

    private static final Duration SUGGESTION_LIMIT = Duration.ofMillis(250);

    private final Viceroy node;
    private final String name;
    private final Locator locator;
    private final Descriptions descriptions;
    private Whereabouts known = new Whereabouts(-1, List.of(), false, List.of());
    private long knownNanos;
    private Optional<ViceroyException> away = Optional.empty();

    /** Kept until there is news, so that a reader that waits for its trainer does not list the sets again and again. */
    private @Nullable String suggestion;

    /** Whether the last survey has something that may change unannounced. */
    private boolean isShaky;

    Surveyor(Viceroy node, String name, String address) {
        Names.check(requireNonNull(name, "name"));
        this.node = node;
        this.name = name;
        this.locator =
                new Locator(ShardHook.DIRECTORIES.of(requireNonNull(node, "node")), name, NodeConfig.address(address));
        this.descriptions = new Descriptions(node);
    }

    Address directory() {
        return locator.directory();
    }

    /** Returns why the last survey had to do without the directory, if it had to. */
    Optional<ViceroyException> directoryFailure() {
        return away;
    }

    /** Returns words for a survey that lists no publisher. */
    String unpublished() {
        if (suggestion == null) {
            suggestion = Spelling.suggestion(name, otherSets());
        }
        return "no versions are published under that name" + suggestion;
    }

    private List<String> otherSets() {
        try {
            return Deadline.in(SUGGESTION_LIMIT).call(node.peer(directory().toString())::sets).stream()
                    .map(SetInfo::name)
                    .filter(other -> !other.equals(name))
                    .toList();
        } catch (ViceroyException _) {
            // The next survey meets this trouble too.
            return List.of();
        }
    }

    /** Looks at once. This fails only if the directory cannot be asked, and no publisher is known. */
    Survey now() {
        return survey(Duration.ZERO);
    }

    /** Looks once there may be news, or after a while. */
    Survey next() {
        return next(Duration.ofMillis(Protocol.MAX_WAIT_MILLIS));
    }

    /** The same, for a reader that must look again within some time. */
    Survey next(Duration wait) {
        if (isShaky) {
            pause();
            return now();
        }
        return survey(wait);
    }

    /** Returns whether the thread's deadline has passed. What fails then is no source's fault. */
    static boolean isLate() {
        return Deadline.current()
                .filter(deadline -> deadline.remaining().isZero())
                .isPresent();
    }

    /** Gives a passing trouble a moment, within the thread's deadline. */
    private static void pause() {
        try {
            Thread.sleep(Collections.min(
                    List.of(POLL, Deadline.current().map(Deadline::remaining).orElse(POLL))));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted();
        }
    }

    private Survey survey(Duration wait) {
        isShaky = true;
        away = Optional.empty();
        try {
            locator.locate(wait, known.ranks().isEmpty()).ifPresent(this::learn);
        } catch (ViceroyException e) {
            if (known.ranks().isEmpty() || isLate() || !(e.kind() == Kind.PEER_LOST || e.kind() == Kind.TIMEOUT)) {
                throw e;
            }
            away = Optional.of(e);
            askPublishers();
        }
        List<Entry.Publisher> listed =
                known.ranks().stream().map(Whereabouts.Rank::publisher).toList();
        descriptions.follow(listed);
        boolean isSettled = descriptions.areSettled();
        List<Survey.Rank> ranks = known.ranks().stream()
                .flatMap(rank -> descriptions.rank(rank).stream())
                .toList();
        isShaky = away.isPresent() || ranks.size() < listed.size();
        return new Survey(
                listed,
                ranks,
                known.lacksTensors(),
                known.relayed(),
                isSettled,
                away.or(descriptions::trouble),
                knownNanos);
    }

    private void learn(Whereabouts news) {
        known = news;
        suggestion = null;
        knownNanos = System.nanoTime();
    }

    private void askPublishers() {
        long elapsedNanos = System.nanoTime() - knownNanos;
        Map<UUID, ViceroyException> failures = new ConcurrentHashMap<>();
        List<Whereabouts.Rank> ranks = AllRanks.ask(known.ranks(), listed -> {
            Entry.Publisher entry = listed.publisher().agedBy(elapsedNanos);
            try {
                List<Long> numbers = descriptions
                        .rank(listed)
                        .map(rank -> Deadline.in(QUESTION_LIMIT)
                                .call(rank.publisher().versions()::numbers))
                        .orElse(List.of());
                return new Whereabouts.Rank(holding(entry, numbers), listed.generation());
            } catch (ViceroyException e) {
                failures.put(entry.id(), e);
                return new Whereabouts.Rank(entry, listed.generation());
            }
        });
        failures.forEach(this::markDown);
        learn(new Whereabouts(-1, ranks, known.lacksTensors(), List.of()));
    }

    /** A version that the directory has not told of counts as committed just now. */
    private static Entry.Publisher holding(Entry.Publisher entry, List<Long> numbers) {
        Map<Long, Long> ages = new HashMap<>();
        entry.commits().forEach(commit -> ages.put(commit.number(), commit.ageNanos()));
        return entry.holding(numbers.stream()
                .limit(Protocol.MAX_SLOTS)
                .map(number -> new Commit(number, ages.getOrDefault(number, 0L), false))
                .toList());
    }

    /** Leaves a publisher out of surveys until it has answered again. */
    void markDown(UUID publisher, ViceroyException cause) {
        if (cause.kind() != Kind.TIMEOUT || !isLate()) {
            descriptions.markDown(publisher, cause);
        }
        lookAgainSoon();
    }

    /** Has {@link #next} wait for no announcement, as the last survey has proved out of date. */
    void lookAgainSoon() {
        isShaky = true;
    }
}
