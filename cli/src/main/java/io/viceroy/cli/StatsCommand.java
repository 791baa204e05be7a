package io.viceroy.cli;

import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "stats", description = "Shows a node's counters.", footer = "%nExample: viceroy stats 127.0.0.1:7400")
final class StatsCommand extends ClientCommand {
    private static final Duration PAUSE = Duration.ofSeconds(1);
    private static final String CLEAR_SCREEN = "\033[H\033[J";

    @Option(names = "--json", description = "Print one JSON object, or with --watch one on each line.")
    boolean json;

    @Option(names = "--watch", description = "Show the counters, their rates and the sets every second, until stopped.")
    boolean watch;

    @Override
    void run(Viceroy node) throws IOException, InterruptedException {
        Peer peer = node.peer(owner.toString());
        Map<String, Long> stats = peer.stats();
        if (watch) {
            watch(peer, stats);
        } else if (json) {
            Output.json(stats);
        } else {
            Output.table(stats.entrySet().stream()
                    .map(each -> List.of(each.getKey(), StatsScreen.amount(each.getKey(), each.getValue())))
                    .toList());
        }
    }

    private void watch(Peer peer, Map<String, Long> first) throws IOException, InterruptedException {
        try (ExitHook _ = new ExitHook(() -> ServingProcess.stop(() -> {}))) {
            Map<String, Long> before = first;
            long beforeNanos = System.nanoTime();
            while (true) {
                Thread.sleep(PAUSE);
                try {
                    Map<String, Long> now = peer.stats();
                    long nowNanos = System.nanoTime();
                    show(StatsScreen.of(
                            before, now, Duration.ofNanos(nowNanos - beforeNanos), ListCommand.setsIfKnown(peer)));
                    before = now;
                    beforeNanos = nowNanos;
                } catch (ViceroyException e) {
                    if (e.kind() != ViceroyException.Kind.PEER_LOST && e.kind() != ViceroyException.Kind.TIMEOUT) {
                        throw e;
                    }
                    if (!before.isEmpty()) {
                        Main.fail(e);
                    }
                    // The node may be restarting, with new totals.
                    before = Map.of();
                }
            }
        }
    }

    @SuppressWarnings("SystemConsoleNull") // Since Java 25 it is null again where there is no terminal.
    private void show(StatsScreen screen) throws IOException {
        if (json) {
            Output.json(screen);
        } else {
            System.out.print(System.console() == null || "dumb".equals(System.getenv("TERM")) ? "" : CLEAR_SCREEN);
            screen.print();
            System.out.println();
        }
        Output.checkWritten();
    }
}
