package io.viceroy.internal.python;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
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
    private final Map<Long, Thread> running = new ConcurrentHashMap<>();
    private final BlockingQueue<Outcome> outcomes = new LinkedBlockingQueue<>();

    public BackgroundCalls(NodeCalls calls) {
        this.calls = calls;
    }

    /** Starts the method of that name. Unless this throws, there will be one outcome with the id. */
    public void start(long id, String name, @Nullable Object[] arguments) {
        Method method = requireNonNull(METHODS.get(name), name);
        Thread thread = Thread.ofVirtual().name("viceroy-python-call").unstarted(() -> {
            Outcome outcome = outcome(id, method, arguments);
            running.remove(id);
            outcomes.add(outcome);
        });
        running.put(id, thread);
        thread.start();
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
    public void cancel(long id) {
        Thread thread = running.get(id);
        if (thread != null) {
            thread.interrupt();
        }
    }

    /** Gives the taker an outcome of no call, with the id 0. */
    public void wake() {
        outcomes.add(new Outcome(0, null, null));
    }

    public Outcome take() throws InterruptedException {
        return outcomes.take();
    }
}
