package io.viceroy.internal.protocol;

import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Arrays;

/** A failure as it crosses the network. The kind is text, so that later releases can add kinds. */
public record Problem(String kind, String reason) {
    private static final int MAX_REASON_LENGTH = 2000;

    public Problem {
        reason = reason.substring(0, Math.min(reason.length(), MAX_REASON_LENGTH));
    }

    public static Problem of(ViceroyException failure) {
        return new Problem(failure.kind().name(), failure.reason());
    }

    public ViceroyException toException() {
        Kind known = Arrays.stream(Kind.values())
                .filter(each -> each.name().equals(kind))
                .findFirst()
                .orElse(Kind.REFUSED);
        return new ViceroyException(known, reason);
    }
}
