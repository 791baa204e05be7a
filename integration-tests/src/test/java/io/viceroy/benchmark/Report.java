package io.viceroy.benchmark;

import io.viceroy.benchmark.Rounds.Result;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The Markdown table: one line for each comparison. */
final class Report {
    private static final String FAILED = "**failed**";
    private static final String NOT_MEASURED = "not measured";
    private static final List<String> COLUMNS =
            List.of("Row", "Work", "Viceroy", "Beside", "Its figure", "Ratio", "Target", "Verdict");

    private final List<String> lines = new ArrayList<>();

    static String number(double figure) {
        return Double.isFinite(figure)
                ? BigDecimal.valueOf(figure).round(new MathContext(3)).toPlainString()
                : String.valueOf(figure);
    }

    void add(Result result) {
        Row row = result.row();
        Samples ours = result.of(row.subject());
        List<String> start = List.of(row.name(), row.work(), figures(ours, row));
        if (row.limit().isPresent() || row.comparisons().isEmpty()) {
            Optional<Double> figure = ours.isEmpty() ? Optional.empty() : Optional.of(ours.median());
            String target = row.limit()
                    .map(limit -> limit.words() + " " + row.scale().unit())
                    .orElse("");
            addLine(start, "", "", "", target, verdict(row.limit(), figure));
            start = List.of("", "", "");
        }
        for (Row.Comparison comparison : row.comparisons()) {
            Samples theirs = result.of(comparison.rival());
            Optional<Double> ratio = ours.isEmpty() || theirs.isEmpty()
                    ? Optional.empty()
                    : Optional.of(ours.median() / theirs.median());
            addLine(
                    start,
                    comparison.rival().name(),
                    figures(theirs, row),
                    ratio.map(Report::number).orElse(""),
                    comparison.target().map(Target::words).orElse(""),
                    verdict(comparison.target(), ratio));
            start = List.of("", "", "");
        }
    }

    /** Takes over a line that another run printed, and returns whether it was part of a table. */
    boolean adopt(String line) {
        boolean inTable = line.startsWith("| ");
        if (inTable && !heading(COLUMNS).contains(line)) {
            lines.add(line);
        }
        return inTable;
    }

    boolean hasFailure() {
        return lines.stream().anyMatch(line -> line.contains(FAILED));
    }

    List<String> table() {
        return Stream.concat(heading(COLUMNS).stream(), lines.stream()).toList();
    }

    static List<String> heading(List<String> columns) {
        return List.of(line(columns), line(columns.stream().map(_ -> "---").toList()));
    }

    private void addLine(List<String> start, String... rest) {
        List<String> cells = new ArrayList<>(start);
        cells.addAll(List.of(rest));
        lines.add(line(cells));
    }

    static String line(List<String> cells) {
        return "| " + String.join(" | ", cells) + " |";
    }

    private static String figures(Samples samples, Row row) {
        if (samples.isEmpty()) {
            return samples.hasFailed() ? FAILED : NOT_MEASURED;
        }
        return "%s %s (%s-%s)"
                .formatted(
                        number(samples.median()),
                        row.scale().unit(),
                        number(samples.lowest()),
                        number(samples.highest()));
    }

    private static String verdict(Optional<Target> target, Optional<Double> figure) {
        return target.map(bound -> figure.map(each -> bound.isMetBy().test(each) ? "met" : "**missed**")
                        .orElse(NOT_MEASURED))
                .orElse("");
    }
}
