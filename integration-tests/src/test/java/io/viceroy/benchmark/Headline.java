package io.viceroy.benchmark;

import static java.util.Comparator.comparingDouble;

import io.viceroy.benchmark.Rounds.Result;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** One of the dozen rows that a user cares most about: the medians of Viceroy and of its peers, without the floors. */
record Headline(String title, Scale scale, Figure ours, List<Figure> peers) {
    /** Selects these rows on the command line. */
    static final String NAME = "headline";

    static final List<String> ROWS = List.of(
            "tcp-latency",
            "tcp-read",
            "tcp-write",
            "tcp-pages",
            "tcp-notify",
            "shm-latency",
            "shm-read",
            "shm-write",
            "shm-wrapped",
            "shm-notify",
            "call-2",
            "call-8");

    private static final String VICEROY = "Viceroy";
    private static final List<String> PEERS = List.of("UCX", "NIXL", "Mooncake", "Monarch", "Gloo");

    record Figure(String name, double median) {}

    /** Returns those that were measured. */
    static List<Headline> among(List<Result> results) {
        return results.stream()
                .filter(result -> ROWS.contains(result.row().name()))
                .filter(result -> !result.of(result.row().subject()).isEmpty())
                .map(Headline::of)
                .toList();
    }

    static List<String> table(List<Headline> headlines) {
        List<String> columns = new ArrayList<>(List.of("Work", VICEROY));
        columns.addAll(PEERS);
        columns.add("Viceroy's speed, to the best peer's");
        return Stream.concat(
                        Report.heading(columns).stream(), headlines.stream().map(Headline::line))
                .toList();
    }

    private static Headline of(Result result) {
        Row row = result.row();
        List<Figure> peers = PEERS.stream()
                .flatMap(peer -> row.contenders()
                        // A name may go on with a version.
                        .filter(each ->
                                each.name().startsWith(peer) && !result.of(each).isEmpty())
                        .map(each -> new Figure(peer, result.of(each).median())))
                .toList();
        Figure ours = new Figure(VICEROY, result.of(row.subject()).median());
        return new Headline(row.group() + ": " + row.work(), row.scale(), ours, peers);
    }

    /** Returns a number that is greater for the faster, whether the figures are rates or times. */
    double speed(Figure figure) {
        return scale.isRate() ? figure.median() : 1 / figure.median();
    }

    String text(Figure figure) {
        return Report.number(figure.median()) + " " + scale.unit();
    }

    private String line() {
        List<String> cells = new ArrayList<>(List.of(title, text(ours)));
        PEERS.forEach(name -> cells.add(peer(name).map(this::text).orElse("")));
        cells.add(peers.stream()
                .max(comparingDouble(this::speed))
                .map(best -> Report.number(speed(ours) / speed(best)))
                .orElse(""));
        return Report.line(cells);
    }

    private Optional<Figure> peer(String name) {
        return peers.stream().filter(each -> each.name().equals(name)).findAny();
    }
}
