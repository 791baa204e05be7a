package io.viceroy.benchmark;

import java.math.BigDecimal;
import java.util.function.DoublePredicate;

/** A bound on a figure, or on the ratio of two. */
record Target(String words, DoublePredicate isMetBy) {
    static Target atLeast(double bound) {
        return new Target("≥ " + plain(bound), figure -> figure >= bound);
    }

    static Target atMost(double bound) {
        return new Target("≤ " + plain(bound), figure -> figure <= bound);
    }

    static Target under(double bound) {
        return new Target("< " + plain(bound), figure -> figure < bound);
    }

    private static String plain(double number) {
        return BigDecimal.valueOf(number).stripTrailingZeros().toPlainString();
    }
}
