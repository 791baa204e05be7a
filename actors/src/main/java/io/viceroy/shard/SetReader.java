package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.internal.directory.Pace;
import io.viceroy.internal.directory.SourceLost;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Finds, chooses and fetches versions of one set through a directory. For one thread at a time. */
final class SetReader {
    private record Prepared(Geometry.Source twin, Recent<Integer, Blocks> blocks) {}

    /** What a failed fetch has left in a destination. */
    private record Remains(VersionId version, int filled) {}

    private final Viceroy node;
    private final String name;
    private final Surveyor surveyor;
    private final Geometry geometry;
    private final Chooser chooser;
    private final Pace pace = new Pace();
    private final Recent<Sharding, Prepared> prepared = new Recent<>(1);
    private @Nullable Remains remains;

    SetReader(Viceroy node, String name, String address) {
        this.node = node;
        this.name = name;
        this.surveyor = new Surveyor(node, name, address);
        this.geometry = new Geometry(node);
        this.chooser = new Chooser(node, surveyor, geometry);
    }

    String name() {
        return name;
    }

    Surveyor surveyor() {
        return surveyor;
    }

    Chooser chooser() {
        return chooser;
    }

    /** Returns what a reader takes of the set as it is published now, which need not have a version yet. */
    Sharding plan(Want want) {
        Survey survey = surveyor.now();
        while (true) {
            try {
                return chooser.wanted(survey, want);
            } catch (Chooser.NoChoice e) {
                if (survey.isSettled()) {
                    boolean isAbsent = survey.listed().isEmpty() || want.needsWholeModel();
                    throw failure(
                            survey.trouble()
                                    .map(ViceroyException::kind)
                                    .orElse(isAbsent ? Kind.NOT_FOUND : Kind.MISUSE),
                            e.reason());
                }
                survey = awaitSlowPublishers(e.reason());
            }
        }
    }

    private Survey awaitSlowPublishers(String lack) {
        try {
            return surveyor.next();
        } catch (ViceroyException e) {
            throw Surveyor.isLate()
                    ? failure(Kind.TIMEOUT, "some publishers have not answered in time, and without them " + lack)
                    : e;
        }
    }

    /**
     * Chooses a version and reads it, again and again until a read succeeds or the thread's deadline passes.
     *
     * @param needsACommit whether to fail, and not to wait, if the set has never had a version
     */
    Choice untilDone(Want want, Wish wish, boolean needsACommit, Consumer<Choice> read) {
        Deadline deadline = Deadline.current().orElseThrow();
        String obstacle = "";
        for (boolean isFirst = true; isFirst || deadline.remaining().isPositive(); isFirst = false) {
            Survey survey;
            try {
                survey = isFirst ? surveyor.now() : surveyor.next();
            } catch (ViceroyException e) {
                obstacle = passing(e, obstacle);
                continue;
            }
            Choice choice;
            try {
                choice = chooser.choose(survey, want, wish);
            } catch (Chooser.NoChoice e) {
                if (needsACommit && e.isOnlyEarly && survey.listed().stream().allMatch(rank -> rank.newest() < 0)) {
                    throw failure(Kind.NOT_FOUND, "no version has been committed yet");
                }
                obstacle = latest(obstacle, e.reason());
                continue;
            } catch (ViceroyException e) {
                throw e.peer().isPresent() ? e : failure(e.kind(), e.reason());
            }
            try {
                read.accept(choice);
                return choice;
            } catch (ViceroyException e) {
                obstacle = passing(e, "");
            }
        }
        throw failure(Kind.TIMEOUT, "received no %s within %s: %s".formatted(wish, deadline, obstacle));
    }

    /** Returns what now stands in the way, or throws a failure that no other try would fix. */
    private static String passing(ViceroyException failure, String obstacle) {
        if (!SourceLost.isOfASource(failure) || failure.kind() == Kind.REFUSED) {
            throw failure;
        }
        return latest(obstacle, failure.getMessage());
    }

    /** A step that the deadline has cut short says less than the one before. */
    private static String latest(String earlier, String later) {
        return !earlier.isEmpty() && Surveyor.isLate() ? earlier : later;
    }

    /** Lets no fetch go on from what an earlier one has left, as the destination may have been changed since. */
    void startAfresh() {
        remains = null;
    }

    /**
     * Fills a destination, going on from where the last fetch failed if that was of the same version. Returns how many bytes
     * deltas have saved.
     */
    long fetch(Choice choice, LocalShards destination, Catchup.@Nullable Base base) {
        boolean casts = choice.casts();
        if (casts) {
            destination.retract();
        }
        // Fill marks count blocks of the version's own dtypes.
        Sharding sharding = casts ? choice.sent() : destination.sharding();
        Prepared ready = prepared.get(sharding, () -> new Prepared(Offer.asSource(sharding), new Recent<>(1)));
        int blockBytes = choice.id().blockBytes();
        Blocks blocks = ready.blocks.get(blockBytes, () -> new Blocks(sharding, blockBytes));
        int filled = remains != null && remains.version.equals(choice.id()) ? remains.filled : 0;
        remains = null;
        Offer offer = casts ? null : destination.offer();
        Catchup catchup = new Catchup(choice.id(), sharding, destination, base, offer);
        Fetch fetch = new Fetch(
                name,
                new PlannedFeed.Job(node, geometry, choice, destination.holding(), blocks, ready.twin),
                catchup,
                surveyor.directory(),
                offer,
                filled);
        // Otherwise each fetch would wait for a frozen directory's advice.
        surveyor.directoryFailure().ifPresent(fetch::failed);
        try {
            fetch.run(pace);
            return catchup.finish();
        } catch (ViceroyException e) {
            remains = new Remains(choice.id(), fetch.filled());
            surveyor.lookAgainSoon();
            throw e;
        } finally {
            fetch.losses().forEach((source, cause) -> {
                if (cause.kind() != Kind.OVERTAKEN) {
                    surveyor.markDown(source, cause);
                }
            });
        }
    }

    ViceroyException failure(Kind kind, String reason) {
        return FailureDetails.at(
                new ViceroyException(kind, reason), surveyor.directory().toString(), name);
    }
}
