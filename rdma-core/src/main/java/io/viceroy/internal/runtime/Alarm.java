package io.viceroy.internal.runtime;

/** A task that is to run later. */
public interface Alarm {
    Alarm NONE = () -> {};

    void cancel();
}
