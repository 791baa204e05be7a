package io.viceroy.internal.engine;

import io.viceroy.internal.memory.Region;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.wire.ViceroyException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The operations that no running thread is looking after, so that closing a tensor or the node can find them. They are
 * linked through themselves, as waiting must not allocate. Thread-safe.
 */
final class Pending {
    private @Nullable Operation first;
    private volatile int size;
    private volatile boolean closed;

    int size() {
        return size;
    }

    boolean isClosed() {
        return closed;
    }

    void add(Operation operation) {
        synchronized (this) {
            operation.previous = null;
            operation.next = first;
            if (first != null) {
                first.previous = operation;
            }
            first = operation;
            size = size + 1;
        }
        // These may have closed before the operation could be found.
        if (closed) {
            operation.abort(Failures.nodeClosed());
        } else if (operation.usesClosedMemory()) {
            operation.abort(Region.closedError());
        }
    }

    synchronized void remove(Operation operation) {
        if (operation.previous == null) {
            first = operation.next;
        } else {
            operation.previous.next = operation.next;
        }
        if (operation.next != null) {
            operation.next.previous = operation.previous;
        }
        operation.previous = null;
        operation.next = null;
        size = size - 1;
    }

    void abortUsersOfClosedMemory() {
        abort(Operation::usesClosedMemory, Region.closedError());
    }

    void close() {
        closed = true;
        abort(_ -> true, Failures.nodeClosed());
    }

    private void abort(Predicate<Operation> affected, ViceroyException cause) {
        List<Operation> found = new ArrayList<>();
        synchronized (this) {
            for (Operation operation = first; operation != null; operation = operation.next) {
                if (affected.test(operation)) {
                    operation.share();
                    found.add(operation);
                }
            }
        }
        found.forEach(operation -> operation.abort(cause));
    }
}
