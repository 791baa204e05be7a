package io.viceroy.internal.mesh;

import org.jspecify.annotations.Nullable;

/** How one recipient's part of a call ended. */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
public record Outcome(int position, byte[] value, @Nullable Problem problem) {
    static final byte[] NOTHING = {};

    static Outcome failed(int position, Problem problem) {
        return new Outcome(position, NOTHING, problem);
    }
}
