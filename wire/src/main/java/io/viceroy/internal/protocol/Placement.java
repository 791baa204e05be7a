package io.viceroy.internal.protocol;

import io.viceroy.wire.Layout;

/** A tensor of a versioned set, and where it lies in each slot. */
public record Placement(String name, Layout layout) {
    public Placement {
        Checks.name(name);
    }
}
