package io.viceroy.internal.node;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.typesafe.config.Config;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.topology.Rails;
import java.time.Duration;
import java.util.OptionalInt;

/** Reads the settings under {@code viceroy.verbs}, which people copy from NCCL's variables and from switches. */
final class VerbsConfig {
    private VerbsConfig() {}

    static Settings.Verbs of(Config section) {
        if (section.getString("verbs.ack-timeout").matches("[\\d.]+")) {
            throw misuse(
                    "viceroy.verbs.ack-timeout needs a unit. NCCL's exponent 18 is 1s, and each step doubles that");
        }
        if (section.getString("verbs.relaxed-ordering").matches("\\d+")) {
            throw misuse("viceroy.verbs.relaxed-ordering must be on or off");
        }
        return new Settings.Verbs(
                number(section, "verbs.traffic-class", 0, 255),
                number(section, "verbs.service-level", 0, 15),
                unlessAuto(section, "verbs.gid-index", 0, 255),
                unlessAuto(section, "verbs.pkey", 1, 0xFFFF).orElse(0),
                section.getBoolean("verbs.relaxed-ordering"),
                NodeConfig.duration(section, "verbs.ack-timeout", Duration.ofMillis(1)),
                number(section, "verbs.retries", 0, 7),
                number(section, "verbs.streams", 0, Rails.MAX_STREAMS));
    }

    private static OptionalInt unlessAuto(Config section, String key, int least, int most) {
        return section.getString(key).equals(Settings.AUTO)
                ? OptionalInt.empty()
                : OptionalInt.of(number(section, key, least, most));
    }

    private static int number(Config section, String key, int least, int most) {
        String text = section.getString(key);
        int value = text.matches("0|[1-9]\\d{0,5}|0[xX]\\p{XDigit}{1,5}") ? Integer.decode(text) : -1;
        if (value < least || value > most) {
            throw misuse(
                    "viceroy.%s must lie between %d and %d, or 0x%x in hexadecimal".formatted(key, least, most, most));
        }
        return value;
    }
}
