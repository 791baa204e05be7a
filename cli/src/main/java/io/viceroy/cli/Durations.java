package io.viceroy.cli;

import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads durations such as {@code 500ms} and {@code 1.5s}. A bare number is seconds. */
final class Durations {
    private static final Pattern FORM = Pattern.compile("([0-9]{1,12}(?:\\.[0-9]+)?) ?(ms|s|m|h|)");

    private Durations() {}

    static Duration parse(String text) {
        Matcher form = FORM.matcher(text);
        if (!form.matches()) {
            throw new IllegalArgumentException("'" + text + "' is not a duration such as 500ms, 5s or 2m");
        }
        double unitMillis = switch (form.group(2)) {
            case "ms" -> 1;
            case "m" -> 60_000;
            case "h" -> 3_600_000;
            default -> 1000;
        };
        double millis = Double.parseDouble(form.group(1)) * unitMillis;
        if (millis > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("'" + text + "' is longer than 24 days");
        }
        return Duration.ofMillis(Math.round(millis));
    }
}
