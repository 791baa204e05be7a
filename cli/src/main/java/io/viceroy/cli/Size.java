package io.viceroy.cli;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A number of bytes, as people write it: {@code 8B}, {@code 256MiB}, {@code 1.5GB}. */
record Size(long bytes) {
    private static final String PREFIXES = "KMGT";
    private static final Pattern FORM = Pattern.compile("([0-9]+(?:\\.[0-9]+)?) ?(?:B?|([KMGT])(I?)B)");
    private static final long MAX_BYTES = 1L << 50;

    static Size parse(String text) {
        Matcher form = FORM.matcher(text.toUpperCase(Locale.ROOT));
        if (!form.matches()) {
            throw new IllegalArgumentException("'" + text + "' is not a size such as 8B, 4KiB or 256MiB");
        }
        BigDecimal bytes = new BigDecimal(form.group(1));
        if (form.group(2) != null) {
            BigDecimal base = BigDecimal.valueOf(form.group(3).isEmpty() ? 1000 : 1024);
            bytes = bytes.multiply(base.pow(PREFIXES.indexOf(form.group(2)) + 1));
        }
        if (bytes.compareTo(BigDecimal.ONE) < 0 || bytes.compareTo(BigDecimal.valueOf(MAX_BYTES)) > 0) {
            throw new IllegalArgumentException("'" + text + "' is not within 1 B and " + new Size(MAX_BYTES));
        }
        return new Size(bytes.longValue());
    }

    @Override
    public String toString() {
        if (bytes < 1024) {
            return bytes + " B";
        }
        int power = Math.min((Long.SIZE - 1 - Long.numberOfLeadingZeros(bytes)) / 10, PREFIXES.length());
        String number = String.format(Locale.ROOT, "%.1f", Math.scalb((double) bytes, -10 * power));
        return number.replace(".0", "") + " " + PREFIXES.charAt(power - 1) + "iB";
    }
}
