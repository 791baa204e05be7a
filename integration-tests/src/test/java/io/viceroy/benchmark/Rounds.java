package io.viceroy.benchmark;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Gives every contender of every row one turn a round, so that a slow spell of the machine falls on all alike. */
final class Rounds {
    record Result(Row row, Map<Contender, Samples> samples) {
        Samples of(Contender contender) {
            return samples.computeIfAbsent(contender, _ -> new Samples());
        }
    }

    private Rounds() {}

    static List<Result> measure(List<Row> rows, int rounds) {
        List<Result> results =
                rows.stream().map(row -> new Result(row, new HashMap<>())).toList();
        for (int round = 1; round <= rounds; round++) {
            for (Result result : results) {
                if (result.row().subject().lack().isEmpty()) {
                    takeTurns(result, round);
                }
            }
        }
        return results;
    }

    private static void takeTurns(Result result, int round) {
        Row row = result.row();
        List<Contender> order = new ArrayList<>(row.contenders().toList());
        // Whoever comes first finds the caches as another row left them.
        Collections.rotate(order, 1 - round);
        for (Contender contender : order) {
            Samples samples = result.of(contender);
            if (contender.lack().isPresent() || samples.hasFailed()) {
                continue;
            }
            String outcome;
            try {
                double figure =
                        row.scale().fromCost().applyAsDouble(contender.cost().call());
                samples.add(figure);
                outcome = Report.number(figure) + " " + row.scale().unit();
            } catch (Exception e) {
                samples.fail();
                outcome = "failed: " + e.getMessage();
            }
            System.err.printf("round %d  %-20s %-20s %s%n", round, row.name(), contender.name(), outcome);
        }
    }
}
