package io.viceroy.shard;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.internal.directory.SourceLost;
import io.viceroy.internal.protocol.Commit;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.Roster;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.internal.protocol.Whereabouts;
import io.viceroy.internal.snapshot.Metadata;
import io.viceroy.shard.Geometry.Source;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Picks the newest version that a reader wishes for and that the holders of a set can give it whole. Only the boxes that
 * the reader takes count, so a dead replica, or a rank that has none of them, fails nothing. For one thread at a time.
 */
final class Chooser {
    private static final Duration QUESTION_LIMIT = Duration.ofSeconds(3);

    /** Why no version can be chosen from a survey. */
    static final class NoChoice extends Exception {
        private static final long serialVersionUID = 1;

        /** Whether all is well, and the version has just not been committed yet. */
        final boolean isOnlyEarly;

        NoChoice(String reason, boolean isOnlyEarly) {
            super(reason, null, false, false);
            this.isOnlyEarly = isOnlyEarly;
        }

        String reason() {
            return String.valueOf(getMessage());
        }
    }

    private final Viceroy node;
    private final Surveyor surveyor;
    private final Geometry geometry;
    private @Nullable Runs runs;

    /** The ranks of the last model that was whole, and its number of tensors. */
    private Set<UUID> modelRanks = Set.of();

    private int modelTensors;

    Chooser(Viceroy node, Surveyor surveyor, Geometry geometry) {
        this.node = node;
        this.surveyor = surveyor;
        this.geometry = geometry;
    }

    /**
     * @throws ViceroyException of the kind {@code MISUSE} if the reader's tensors differ from the set's, or {@code OVERTAKEN}
     *     if the one version that is wished for is gone
     */
    Choice choose(Survey survey, Want want, Wish wish) throws NoChoice {
        Optional<UUID> run = Optional.empty();
        NoChoice reason;
        Sharding wanted = null;
        try {
            wanted = wantedFromRanks(survey, want);
            for (long number : numbersOf(survey.ranks())) {
                Optional<Choice> whole = fromRanks(survey, wanted, number, wish.last());
                if (whole.filter(wish::admits).isPresent()) {
                    return whole.get();
                }
                run = run.or(() -> whole.map(choice -> choice.id().run()));
                if (whole.isPresent() && number < wish.least()) {
                    break;
                }
            }
            reason = whyNot(survey, wish);
        } catch (NoChoice e) {
            reason = e;
            wanted = null;
        }
        for (Whereabouts.Relayed relayed : survey.relayed()) {
            Optional<Choice> choice =
                    isCurrent(relayed, run, survey) ? fromRelays(survey, relayed, want, wish) : Optional.empty();
            if (choice.isPresent()) {
                return choice.get();
            }
        }
        if (wanted != null && wish.isExact()) {
            refuseIfGone(survey, wanted, wish);
        }
        throw reason;
    }

    /** Returns what the reader takes of the set, if its ranks or else its relays have all of that. */
    Sharding wanted(Survey survey, Want want) throws NoChoice {
        try {
            return wantedFromRanks(survey, want);
        } catch (NoChoice reason) {
            return survey.relayed().stream()
                    .flatMap(relayed -> fromRelays(survey, relayed, want, Wish.latest(null)).stream())
                    .findFirst()
                    .orElseThrow(() -> reason)
                    .wanted();
        }
    }

    private Sharding wantedFromRanks(Survey survey, Want want) throws NoChoice {
        if (survey.ranks().isEmpty()) {
            throw new NoChoice(
                    explained(survey, survey.listed().isEmpty() ? surveyor.unpublished() : "no publisher answers"),
                    false);
        }
        List<Source> sources = Source.of(survey.ranks());
        Sharding wanted =
                apply(want, geometry.wholeOf(sources), missingTensors(survey).map(why -> lacking(survey, why)));
        Optional<String> gap = geometry.gap(sources, wanted);
        if (gap.isPresent()) {
            throw new NoChoice(lacking(survey, gap.get()), false);
        }
        return wanted;
    }

    private static Sharding apply(Want want, Sharding model, Optional<String> missing) throws NoChoice {
        if (want.needsWholeModel() && missing.isPresent()) {
            throw new NoChoice(missing.get(), false);
        }
        return want.of(model);
    }

    private Optional<String> missingTensors(Survey survey) {
        Sharding model = geometry.wholeOf(Source.of(survey.ranks()));
        if (model.tensorCount() < model.modelTensorCount()) {
            return Optional.of(
                    ("the ranks that are there hold %d of the model's %d tensors. If no rank is missing, give each its sharding as partOf"
                                    + " the tensors that are published")
                            .formatted(model.tensorCount(), model.modelTensorCount()));
        }
        // A directory that has just restarted knows only some ranks, and of none that has left.
        boolean hasShrunk = model.tensorCount() < modelTensors
                && survey.ranks().stream().map(Survey.Rank::id).anyMatch(modelRanks::contains);
        if (hasShrunk || survey.missesTensors()) {
            return Optional.of("a rank is missing that alone has some of the model's tensors");
        }
        modelRanks = Set.copyOf(Survey.ids(survey.ranks()));
        modelTensors = model.tensorCount();
        return Optional.empty();
    }

    private static String lacking(Survey survey, String lack) {
        return survey.trouble().isPresent() ? explained(survey, lack) : lack + " (" + survey.roll() + ")";
    }

    private static String explained(Survey survey, String reason) {
        return reason
                + survey.trouble()
                        .map(trouble -> " (" + trouble.getMessage() + ")")
                        .orElse("");
    }

    private static List<Long> numbersOf(List<Survey.Rank> ranks) {
        return ranks.stream()
                .flatMap(rank -> rank.entry().commits().stream())
                .map(Commit::number)
                .distinct()
                .sorted(Comparator.reverseOrder())
                .toList();
    }

    private Optional<Choice> fromRanks(Survey survey, Sharding wanted, long number, @Nullable LastSync last)
            throws NoChoice {
        if (!cover(survey, holdersAmong(survey.ranks(), number), wanted)) {
            return Optional.empty();
        }
        Set<UUID> restarted = restarted(survey, number, last);
        List<Survey.Rank> pairing = without(restarted, survey.ranks());
        List<Survey.Rank> holders = holdersAmong(pairing, number);
        if (!cover(survey, holders, wanted)) {
            return Optional.empty();
        }
        Sharding model = geometry.wholeOf(Source.of(pairing));
        long ageNanos = holders.stream()
                .flatMap(rank -> rank.commitOf(number).stream())
                .mapToLong(Commit::ageNanos)
                .min()
                .orElseThrow();
        int tensors = Math.max(geometry.wholeOf(Source.of(survey.ranks())).modelTensorCount(), modelTensors);
        // Should this reader relay the version, nobody may take what it has for the whole model.
        int leastTensors = survey.missesTensors() ? tensors + 1 : tensors;
        return Optional.of(new Choice(
                new VersionId(Roster.of(Set.copyOf(Survey.ids(pairing))).id(), number, Blocks.sizeFor(model)),
                wanted,
                wanted.asSentBy(model),
                survey.atNanos() - ageNanos,
                holders,
                survey.listed(),
                restarted,
                leastTensors,
                holders.getFirst().metadata()));
    }

    private static List<Survey.Rank> holdersAmong(List<Survey.Rank> ranks, long number) {
        return ranks.stream().filter(rank -> rank.commitOf(number).isPresent()).toList();
    }

    private static List<Survey.Rank> without(Set<UUID> ids, List<Survey.Rank> ranks) {
        return ranks.stream().filter(rank -> !ids.contains(rank.id())).toList();
    }

    private boolean cover(Survey survey, List<Survey.Rank> ranks, Sharding wanted) {
        return !ranks.isEmpty() && geometry.covers(Set.copyOf(Survey.ids(ranks)), Source.of(survey.ranks()), wanted);
    }

    /** Returns the ranks that have restarted since the others committed a version. */
    private Set<UUID> restarted(Survey survey, long number, @Nullable LastSync last) throws NoChoice {
        List<Survey.Rank> ranks = survey.ranks();
        if (ranks.size() == 1) {
            return Set.of();
        }
        try {
            return Deadline.in(QUESTION_LIMIT).call(() -> runsOf(ranks, last).restarted(number));
        } catch (ViceroyException e) {
            if (!SourceLost.isOfASource(e)) {
                throw e;
            }
            ranks.stream()
                    .filter(rank -> e.peer()
                            .equals(Optional.of(rank.publisher().versions().owner())))
                    .forEach(rank -> surveyor.markDown(rank.id(), e));
            throw new NoChoice(e.getMessage(), false);
        }
    }

    private Runs runsOf(List<Survey.Rank> ranks, @Nullable LastSync last) {
        if (runs == null || !runs.ids().equals(Set.copyOf(Survey.ids(ranks)))) {
            runs = new Runs(
                    ranks.stream().map(rank -> rank.publisher().versions()).toList(),
                    last,
                    ranks.stream().collect(Collectors.toMap(Survey.Rank::id, Survey.Rank::generation)));
        }
        return runs;
    }

    private NoChoice whyNot(Survey survey, Wish wish) {
        Optional<String> conflict = numbersOf(survey.ranks()).stream()
                .filter(number -> wish.least() <= number && number <= wish.most())
                .flatMap(number -> Stream.ofNullable(runs).flatMap(known -> known.knownConflict(number).stream()))
                .findFirst();
        return new NoChoice(
                explained(survey, conflict.orElse("it has not been committed by all ranks that hold a part of it")),
                conflict.isEmpty() && survey.trouble().isEmpty());
    }

    private void refuseIfGone(Survey survey, Sharding wanted, Wish wish) throws NoChoice {
        long number = wish.least();
        List<Survey.Rank> holders = holdersAmong(survey.ranks(), number);
        List<Survey.Rank> pairing =
                holders.isEmpty() ? holders : without(restarted(survey, number, wish.last()), holders);
        List<Survey.Rank> hopeful = survey.ranks().stream()
                .filter(rank -> rank.entry().newest() < number || pairing.contains(rank))
                .toList();
        if (survey.ranks().size() == survey.listed().size() && !cover(survey, hopeful, wanted)) {
            throw new ViceroyException(
                    Kind.OVERTAKEN,
                    Optional.ofNullable(runs)
                            .flatMap(known -> known.knownConflict(number))
                            .orElse("the ranks are past version %d, and hold %s"
                                    .formatted(number, numbersOf(survey.ranks()).reversed())));
        }
    }

    /**
     * Relays may still hold what an earlier job committed under the very numbers that a new job is about to use.
     *
     * @param run that of the versions which the publishers can give, if they can give any
     */
    private static boolean isCurrent(Whereabouts.Relayed relayed, Optional<UUID> run, Survey survey) {
        return run.map(relayed.version().run()::equals).orElseGet(() -> relayed.mayBeOfJob(survey.listed()));
    }

    private Optional<Choice> fromRelays(Survey survey, Whereabouts.Relayed relayed, Want want, Wish wish) {
        long committedNanos = survey.atNanos() - relayed.ageNanos();
        Relay first = relayed.relays().getFirst();
        Sharding nothing = Sharding.of(Map.of());
        if (!wish.admits(new Choice(
                relayed.version(),
                nothing,
                nothing,
                committedNanos,
                List.of(),
                survey.listed(),
                Set.of(),
                0,
                Metadata.NONE))) {
            return Optional.empty();
        }
        try {
            List<Source> sources = Deadline.in(QUESTION_LIMIT).call(() -> AllRanks.ask(relayed.relays(), geometry::of));
            Sharding model = geometry.wholeOf(sources);
            if (want.needsWholeModel() && model.tensorCount() < first.modelTensors()) {
                return Optional.empty();
            }
            Sharding wanted = want.of(model);
            return geometry.gap(sources, wanted).isPresent()
                    ? Optional.empty()
                    : Optional.of(new Choice(
                            relayed.version(),
                            wanted,
                            wanted.asSentBy(model),
                            committedNanos,
                            List.of(),
                            survey.listed(),
                            Set.of(),
                            first.modelTensors(),
                            Deadline.in(QUESTION_LIMIT).call(() -> Manifests.metadata(node, first.metadata()))));
        } catch (ViceroyException e) {
            if (!SourceLost.isOfASource(e)) {
                throw e;
            }
            surveyor.lookAgainSoon();
            return Optional.empty();
        }
    }
}
