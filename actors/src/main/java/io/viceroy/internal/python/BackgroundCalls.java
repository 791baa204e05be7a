package io.viceroy.internal.python;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.runtime.failure.Failures;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs {@link NodeCalls} on virtual threads, for asyncio. A thread of Python's takes their outcomes, so that no thread of
 * Java's ever waits for the GIL. Thread-safe.
 */
public final class BackgroundCalls {
    /** A call that has ended, and so touches the caller's memory no more. */
    public record Outcome(
            long id, @Nullable Object result, @Nullable Throwable failure) {}

    private static final Map<String, Method> METHODS = Stream.of(NodeCalls.class.getDeclaredMethods())
            .filter(method -> Modifier.isPublic(method.getModifiers()))
            .collect(Collectors.toMap(Method::getName, method -> method));

    private final NodeCalls calls;
    private final Map<Long, Thread> running = new HashMap<>();
    private final Queue<Outcome> outcomes = new ArrayDeque<>();
    private boolean isClosed;

    public BackgroundCalls(NodeCalls calls) {
        this.calls = calls;
    }

    /** Starts the method of that name. Unless this throws, there will be one outcome with the id. */
    public synchronized void start(long id, String name, @Nullable Object[] arguments) {
        if (isClosed) {
            throw Failures.nodeClosed();
        }
        Method method = requireNonNull(METHODS.get(name), name);
        running.put(
                id, Thread.ofVirtual().name("viceroy-python-call").start(() -> end(outcome(id, method, arguments))));
    }

    private synchronized void end(Outcome outcome) {
        running.remove(outcome.id());
        outcomes.add(outcome);
        notifyAll();
    }

    private Outcome outcome(long id, Method method, @Nullable Object[] arguments) {
        try {
            return new Outcome(id, method.invoke(calls, arguments), null);
        } catch (InvocationTargetException e) {
            return new Outcome(id, null, e.getCause());
        } catch (IllegalAccessException | RuntimeException | Error e) {
            return new Outcome(id, null, e);
        }
    }

    /** Asks a call to stop. It still has an outcome, which may be success. */
    public synchronized void cancel(long id) {
        Thread thread = running.get(id);
        if (thread != null) {
            thread.interrupt();
        }
    }

    /** Cancels a call, if there is one with the id, and waits for its end. */
    public synchronized void abort(long id) throws InterruptedException {
        cancel(id);
        while (running.containsKey(id)) {
            wait();
        }
    }

    /** Refuses further calls. */
    public synchronized void close() {
        isClosed = true;
        notifyAll();
    }

    /** Waits for an outcome. Returns null once this is closed and all have been taken. */
    public synchronized @Nullable Outcome take() throws InterruptedException {
        while (outcomes.isEmpty() && !(isClosed && running.isEmpty())) {
            wait();
        }
        return outcomes.poll();
    }
}
