package io.viceroy.internal.signal;

/** A signal that travels on a data channel, and its answer. It is mutable so that warm calls can reuse it. */
public final class SignalBody {
    private SignalKind kind = SignalKind.NOTIFICATION;
    private long operand;
    private long desired;
    private boolean isApplied;
    private long found;

    public SignalBody set(SignalKind kind, long operand, long desired) {
        this.kind = kind;
        this.operand = operand;
        this.desired = desired;
        isApplied = false;
        return this;
    }

    public SignalKind kind() {
        return kind;
    }

    public long operand() {
        return operand;
    }

    public long desired() {
        return desired;
    }

    /** @param found what an atomic found, or zero */
    public void markApplied(long found) {
        this.found = found;
        isApplied = true;
    }

    public boolean isApplied() {
        return isApplied;
    }

    public long found() {
        return found;
    }
}
