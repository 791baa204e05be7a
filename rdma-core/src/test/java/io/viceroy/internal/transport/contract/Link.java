package io.viceroy.internal.transport.contract;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Responder;
import java.io.IOException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Both ends of a connected channel. */
public record Link(Driver driver, Responder responder) {
    public RemoteRegion attach(Exposed exposed) throws IOException {
        return driver.channel().importKey(exposed.exposure().keyFor(responder), exposed.length());
    }

    public void fenceAtOwner() {
        await("the responder's fence", responder::fence);
    }

    public static void await(String what, BooleanSupplier condition) {
        long deadline = System.nanoTime() + Driver.PATIENCE.toNanos();
        while (!condition.getAsBoolean()) {
            assertTrue(System.nanoTime() - deadline < 0, "waited in vain for " + what);
            LockSupport.parkNanos(200_000);
        }
    }
}
