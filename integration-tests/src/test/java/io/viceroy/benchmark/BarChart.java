package io.viceroy.benchmark;

import io.viceroy.benchmark.Headline.Figure;
import java.util.List;
import java.util.stream.Stream;

/** Draws each {@link Headline} as a panel of bars, in two columns. A bar's length is its speed, also for a time. */
final class BarChart {
    private static final int MARGIN = 16;
    private static final int COLUMN_WIDTH = 410;
    private static final int NAME_WIDTH = 72;
    private static final int LONGEST_BAR = 240;
    private static final int LINE = 17;
    private static final int TOP = 52;

    private final StringBuilder shapes = new StringBuilder();

    private BarChart() {}

    static String of(List<Headline> headlines) {
        BarChart chart = new BarChart();
        chart.text(
                MARGIN,
                24,
                "fill=\"#555\"",
                "Longer is faster. Each panel has its own scale, and each figure is a median.");
        int half = Math.ceilDiv(headlines.size(), 2);
        int height = Math.max(
                chart.column(MARGIN, headlines.subList(0, half)),
                chart.column(MARGIN + COLUMN_WIDTH, headlines.subList(half, headlines.size())));
        return """
                <svg xmlns="http://www.w3.org/2000/svg" width="%1$d" height="%2$d" viewBox="0 0 %1$d %2$d" \
                font-family="sans-serif" font-size="12">
                <rect width="%1$d" height="%2$d" fill="#fff"/>
                %3$s</svg>
                """.formatted(MARGIN + 2 * COLUMN_WIDTH, height, chart.shapes);
    }

    /** Returns where the column ends. */
    private int column(int x, List<Headline> headlines) {
        int y = TOP;
        for (Headline headline : headlines) {
            text(x, y, "font-weight=\"bold\" fill=\"#222\"", headline.title());
            List<Figure> figures = Stream.concat(Stream.of(headline.ours()), headline.peers().stream())
                    .toList();
            double fastest = figures.stream().mapToDouble(headline::speed).max().orElseThrow();
            for (Figure figure : figures) {
                y += LINE;
                int length = (int) Math.max(1, Math.round(LONGEST_BAR * headline.speed(figure) / fastest));
                text(x, y, "fill=\"#222\"", figure.name());
                shapes.append("<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"12\" fill=\"%s\"/>\n"
                        .formatted(
                                x + NAME_WIDTH, y - 10, length, figure.equals(headline.ours()) ? "#2166ac" : "#aaa"));
                text(x + NAME_WIDTH + length + 6, y, "fill=\"#555\"", headline.text(figure));
            }
            y += 2 * LINE;
        }
        return y - LINE;
    }

    private void text(int x, int y, String style, String words) {
        shapes.append("<text x=\"%d\" y=\"%d\" %s>%s</text>\n".formatted(x, y, style, words));
    }
}
