package io.viceroy;

import io.viceroy.internal.text.Printable;

/** How a node reaches a remote tensor. Immutable. */
public final class Explanation {
    private final String transport;
    private final String reason;

    Explanation(String transport, String reason) {
        this.transport = transport;
        this.reason = Printable.of(reason);
    }

    /** Returns the transport's name, such as {@code verbs}. */
    public String transport() {
        return transport;
    }

    /** Returns why it was chosen, and why the others were not, in words for people. */
    public String reason() {
        return reason;
    }

    @Override
    public String toString() {
        return reason;
    }
}
