package io.viceroy.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.PrimitiveIterator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The arithmetic between the contenders' costs and the table. Nothing here is timed. */
class ReportTest {
    private final Report report = new Report();
    private final Row row = new Row(Row.Group.TCP, "read", "12 B", Scale.bandwidth(12), costing("Viceroy", 2, 12, 3));

    @Test
    void holdsTheRatioOfMediansAgainstEachTarget() {
        assertThat(measure(row.against(costing("slow", 6, 6, 4), Target.atLeast(2))
                        .against(costing("fast", 1, 2, 3), Target.atLeast(0.9))))
                .containsExactly(
                        "| read | 12 B | 4.0 GB/s (1.0-6.0) | slow | 2.0 GB/s (2.0-3.0) | 2.0 | ≥ 2 | met |",
                        "|  |  |  | fast | 6.0 GB/s (4.0-12.0) | 0.667 | ≥ 0.9 | **missed** |");
        assertThat(report.hasFailure()).isFalse();
    }

    @Test
    void holdsTheMedianItselfAgainstALimit() {
        assertThat(measure(row.limitedTo(Target.under(4))))
                .singleElement()
                .asString()
                .endsWith("| < 4 GB/s | **missed** |");
    }

    @Test
    void givesNoVerdictAgainstAMissingPeer() {
        Contender missing = Contender.other("absent", Optional.of("install it"), () -> 1.0);
        assertThat(measure(row.against(missing, Target.atLeast(0))))
                .singleElement()
                .asString()
                .endsWith("| absent | not measured |  | ≥ 0 | not measured |");
        assertThat(report.hasFailure()).isFalse();
    }

    @Test
    void discardsEveryRoundOfAContenderThatFailedInOne() {
        assertThat(measure(row.against(costing("broken", 6, 6), Target.atLeast(0))))
                .singleElement()
                .asString()
                .endsWith("| broken | **failed** |  | ≥ 0 | not measured |");
        assertThat(report.hasFailure()).isTrue();
    }

    @Test
    void holdsAHeadlineAgainstItsFastestPeerForRatesAndTimesAlike() {
        List<Row> rows = Stream.of(Scale.bandwidth(12), Scale.each("ns", 1))
                .map(scale -> new Row(Row.Group.TCP, "tcp-read", "12 B", scale, costing("Viceroy", 2))
                        .beside(costing("Gloo", 6))
                        .beside(costing("UCX 1.22", 4))
                        .beside(costing("NIXL"))
                        .beside(costing("memcpy", 1)))
                .toList();
        List<Headline> headlines = Headline.among(Rounds.measure(rows, 1));
        assertThat(Headline.table(headlines))
                .endsWith(
                        "| tcp: 12 B | 6.0 GB/s | 3.0 GB/s |  |  |  | 2.0 GB/s | 2.0 |",
                        "| tcp: 12 B | 2.0 ns | 4.0 ns |  |  |  | 6.0 ns | 2.0 |");
        assertThat(Pattern.compile("width=\"(\\d+)\" height=\"12\"")
                        .matcher(BarChart.of(headlines))
                        .results())
                .extracting(bar -> bar.group(1))
                .containsExactly("240", "120", "80", "240", "120", "80");
    }

    private List<String> measure(Row measured) {
        Rounds.measure(List.of(measured), 3).forEach(report::add);
        return report.table().stream().skip(2).toList();
    }

    private static Contender costing(String name, double... nanos) {
        PrimitiveIterator.OfDouble costs = Arrays.stream(nanos).iterator();
        return Contender.other(name, Optional.empty(), () -> {
            if (!costs.hasNext()) {
                throw new IOException("no more rounds");
            }
            return costs.next();
        });
    }
}
