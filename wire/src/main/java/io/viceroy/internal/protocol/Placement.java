package io.viceroy.internal.protocol;

import io.viceroy.wire.Layout;

/** A tensor of a versioned set, and where it lies in each slot. */
public record Placement(String name, Layout layout) {
    public Placement {
        Checks.range("the length of name", name.length(), 1, Protocol.MAX_NAME_LENGTH);
    }
}
