package io.viceroy.internal.engine;

import java.util.concurrent.ThreadLocalRandom;

/** Transfers that end at once never park, and a loop of them would starve the control links' virtual threads. */
final class Carrier {
    private static final int BYTES_BETWEEN_YIELDS = 8 << 20;
    private static final long BYTES_A_CALL_IS_WORTH = 1 << 10;

    private Carrier() {}

    /** Has a virtual thread yield now and then. It goes by chance, as a count would be shared or allocated. */
    @SuppressWarnings("ThreadPriorityCheck")
    static void shareAfter(long bytes) {
        if (Thread.currentThread().isVirtual()
                && ThreadLocalRandom.current().nextInt(BYTES_BETWEEN_YIELDS) < BYTES_A_CALL_IS_WORTH + bytes) {
            Thread.yield();
        }
    }
}
