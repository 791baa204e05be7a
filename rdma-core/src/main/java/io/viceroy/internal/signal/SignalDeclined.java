package io.viceroy.internal.signal;

/** Says that a signal had no effect on the data path. It goes on by the control link, which applies it or says why not. */
public final class SignalDeclined extends Exception {
    private static final long serialVersionUID = 1;

    public SignalDeclined() {
        super(null, null, false, false);
    }
}
