package io.viceroy.benchmark;

import java.util.Collections;
import java.util.NavigableMap;
import java.util.Set;
import java.util.stream.Collectors;

/** Draws the seconds until all readers have a version, against their number. */
final class Chart {
    private static final int LEFT = 56;
    private static final int RIGHT = 470;
    private static final int TOP = 48;
    private static final int BOTTOM = 230;
    private static final int TICKS = 4;

    private final int mostReaders;
    private final double topSeconds;
    private final StringBuilder shapes = new StringBuilder();

    private Chart(NavigableMap<Integer, Double> highest) {
        mostReaders = highest.lastKey();
        topSeconds = Math.ceil(Collections.max(highest.values()) / (5 * TICKS)) * 5 * TICKS;
    }

    static String of(
            String title,
            NavigableMap<Integer, Double> relayed,
            NavigableMap<Integer, Double> direct,
            NavigableMap<Integer, Double> gloo) {
        Chart chart = new Chart(direct);
        chart.text(LEFT, 24, "start", "#222", title);
        chart.axes(direct.keySet());
        chart.curve(direct, "#b35806", "pulling directly");
        if (!gloo.isEmpty()) {
            chart.curve(gloo, "#666", "Gloo's broadcast");
        }
        chart.curve(relayed, "#2166ac", "with relays");
        return """
                <svg xmlns="http://www.w3.org/2000/svg" width="640" height="280" font-family="sans-serif" font-size="13">
                <rect width="640" height="280" fill="#fff"/>
                %s</svg>
                """.formatted(chart.shapes);
    }

    private void axes(Set<Integer> counts) {
        for (int tick = 0; tick <= TICKS; tick++) {
            double seconds = topSeconds * tick / TICKS;
            shapes.append("<path d=\"M%d %dH%d\" stroke=\"#ddd\"/>\n".formatted(LEFT, y(seconds), RIGHT));
            text(LEFT - 8, y(seconds) + 4, "end", "#555", Math.round(seconds) + " s");
        }
        counts.forEach(count -> text(x(count), BOTTOM + 18, "middle", "#555", count.toString()));
        text((LEFT + RIGHT) / 2, BOTTOM + 38, "middle", "#555", "readers");
    }

    private void curve(NavigableMap<Integer, Double> seconds, String colour, String label) {
        String points = seconds.entrySet().stream()
                .map(each -> x(each.getKey()) + "," + y(each.getValue()))
                .collect(Collectors.joining(" "));
        shapes.append(
                "<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>\n".formatted(points, colour));
        seconds.forEach((count, time) -> shapes.append(
                "<circle cx=\"%d\" cy=\"%d\" r=\"3\" fill=\"%s\"/>\n".formatted(x(count), y(time), colour)));
        double last = seconds.lastEntry().getValue();
        text(RIGHT + 10, y(last) + 4, "start", colour, label + ", " + Report.number(last) + " s");
    }

    private void text(int x, int y, String anchor, String colour, String words) {
        shapes.append("<text x=\"%d\" y=\"%d\" text-anchor=\"%s\" fill=\"%s\">%s</text>\n"
                .formatted(x, y, anchor, colour, words));
    }

    private int x(int readers) {
        return LEFT + (RIGHT - LEFT) * readers / mostReaders;
    }

    private int y(double seconds) {
        return BOTTOM - (int) Math.round((BOTTOM - TOP) * seconds / topSeconds);
    }
}
