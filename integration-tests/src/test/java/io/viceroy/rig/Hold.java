package io.viceroy.rig;

import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;

/** Bytes that a {@link Proxy} keeps back. It has taken them from their sender, who cannot call them back. */
public final class Hold implements AutoCloseable {
    private final List<Pump> pumps;

    Hold(List<Pump> pumps) {
        this.pumps = pumps;
    }

    /** Waits until so many bytes are held, which shows that the fault has happened. */
    public void awaitBytes(long bytes) {
        eventually(() -> assertThat(heldBytes()).as("the bytes held").isGreaterThanOrEqualTo(bytes));
    }

    private long heldBytes() {
        return pumps.stream().mapToLong(Pump::heldBytes).sum();
    }

    /** Lets the bytes go on, and waits until their connections have ended: whatever was to land has then landed. */
    public void releaseToTheEnd() {
        close();
        eventually(() -> assertThat(pumps).as("the held connections").allMatch(Pump::hasEnded));
    }

    /** Lets the bytes go on. */
    @Override
    public void close() {
        pumps.forEach(pump -> pump.allow(Long.MAX_VALUE));
    }
}
