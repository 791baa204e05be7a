package io.viceroy.internal.directory;

import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.text.Address;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** A node's ways to directories. Thread-safe, and never blocks. */
public interface Directories {
    Environment environment();

    boolean isNodeClosed();

    /** Returns the node's own directory, unless those who ask there are sent to another. */
    Optional<Directory> own();

    /** Returns the address of the directory to which the node reports its sets, which may be the node's own. */
    Address homeAddress();

    /** Has the sets that are opened from now on reported to a directory, unless the node's settings name one. */
    void defaultTo(Address directory);

    Directory at(Address address);

    /** Tells a relay that this node reads from it until a future has ended, so that its drain waits. */
    void readRelay(Address relay, CompletableFuture<?> end);

    /** Asks as a {@link Message.Locate} does. The answer is a {@link Message.Located} or a {@link Message.Referred}. */
    CompletableFuture<Message.Reply> locate(
            Address directory, String name, long known, int waitMillis, boolean referred);
}
