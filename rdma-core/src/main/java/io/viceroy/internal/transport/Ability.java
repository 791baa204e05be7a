package io.viceroy.internal.transport;

import io.viceroy.internal.topology.Rails;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What only some routes can do, beyond reading. Work that its usual route cannot do takes that ability's own rail. */
public enum Ability {
    WRITES,
    ATOMICS,
    NOTIFICATIONS;

    private static final List<Ability> ALL = List.of(values());

    /** The number of rails of all kinds. */
    public static final int RAILS = Rails.BYPASS + 1 + ALL.size();

    @SuppressWarnings("EnumOrdinal") // A rail's number never leaves the node.
    public int rail() {
        return Rails.BYPASS + 1 + ordinal();
    }

    public static @Nullable Ability ofRail(int rail) {
        return rail > Rails.BYPASS ? ALL.get(rail - Rails.BYPASS - 1) : null;
    }
}
