package io.viceroy.benchmark;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * One piece of work, and what Viceroy's figure for it is held against.
 *
 * @param limit a bound on the figure itself
 */
record Row(
        Group group,
        String name,
        String work,
        Scale scale,
        Contender subject,
        Optional<Target> limit,
        List<Comparison> comparisons) {
    enum Group {
        TCP,
        TLS,
        SHM,
        PIECES,
        ALSO,
        SYNC,
        CAST,
        FABRIC,
        UCX,
        MESH,
        VERBS;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** @param target a bound on Viceroy's figure divided by the rival's */
    record Comparison(Contender rival, Optional<Target> target) {}

    Row(Group group, String name, String work, Scale scale, Contender subject) {
        this(group, name, work, scale, subject, Optional.empty(), List.of());
    }

    Row limitedTo(Target target) {
        return new Row(group, name, work, scale, subject, Optional.of(target), comparisons);
    }

    Row against(Contender rival, Target target) {
        return againstEach(Stream.of(rival), target);
    }

    Row againstEach(Stream<Contender> rivals, Target target) {
        return with(Stream.concat(comparisons.stream(), rivals.map(each -> new Comparison(each, Optional.of(target)))));
    }

    Row besideEach(Stream<Contender> rivals) {
        return with(Stream.concat(comparisons.stream(), rivals.map(each -> new Comparison(each, Optional.empty()))));
    }

    Row beside(Contender rival) {
        return besideEach(Stream.of(rival));
    }

    Row withoutOthers() {
        return with(comparisons.stream().filter(each -> each.rival().isViceroy()));
    }

    boolean answersTo(String word) {
        return word.equals(name)
                || word.equals(group.toString())
                || (word.equals(Headline.NAME) && Headline.ROWS.contains(name));
    }

    Stream<Contender> contenders() {
        return Stream.concat(Stream.of(subject), comparisons.stream().map(Comparison::rival));
    }

    Stream<String> lacks() {
        return contenders().flatMap(each -> each.lack().stream());
    }

    private Row with(Stream<Comparison> others) {
        return new Row(group, name, work, scale, subject, limit, others.toList());
    }
}
