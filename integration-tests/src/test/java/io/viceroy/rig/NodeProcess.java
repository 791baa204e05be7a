package io.viceroy.rig;

import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;

/**
 * A node in a child JVM, which runs the lambdas it is given and throws what they throw. They may capture handles and
 * serializable values, but not {@code this}.
 */
public final class NodeProcess implements AutoCloseable {
    public interface Call<T> extends Serializable {
        T on(Host host) throws Exception;
    }

    public interface Task extends Serializable {
        void on(Host host) throws Exception;
    }

    private static final long MOST_MINUTES_FOR_A_CALL = 4;

    /** A JVM takes seconds to start its first node and milliseconds for the next, so those that survive are kept. */
    private static final Queue<ChildJvm> spares = new ConcurrentLinkedQueue<>();

    private final ChildJvm jvm;
    private final boolean isReusable;

    private NodeProcess(ChildJvm jvm, boolean isReusable, Setup setup) {
        this.jvm = jvm;
        this.isReusable = isReusable;
        try {
            await(jvm.submit(() -> {
                Host.start(setup);
                return null;
            }));
        } catch (RuntimeException | Error e) {
            jvm.close();
            throw e;
        }
    }

    public static NodeProcess start(Setup setup) {
        ChildJvm spare = spares.poll();
        return new NodeProcess(spare != null ? spare : new ChildJvm(List.of(), List.of()), true, setup);
    }

    /** Starts a node in a JVM of the caller's making, which ends with it. */
    public static NodeProcess startIn(ChildJvm jvm, Setup setup) {
        return new NodeProcess(jvm, false, setup);
    }

    /** Waits for a result, and throws its failure as it is. */
    public static <T> T await(CompletableFuture<T> result) {
        try {
            return result.orTimeout(MOST_MINUTES_FOR_A_CALL, TimeUnit.MINUTES).join();
        } catch (CompletionException e) {
            switch (e.getCause()) {
                case RuntimeException failure -> throw failure;
                case Error failure -> throw failure;
                default -> throw e;
            }
        }
    }

    /** Returns the process, which takes signals. */
    public ChildJvm jvm() {
        return jvm;
    }

    public <T> CompletableFuture<T> submit(Call<T> call) {
        return jvm.submit(() -> call.on(Host.current()));
    }

    public <T> T call(Call<T> call) {
        return await(submit(call));
    }

    public void run(Task task) {
        call(host -> {
            task.on(host);
            return null;
        });
    }

    /** Returns the address that the node advertises. */
    public String address() {
        return call(host -> host.node().address().orElseThrow());
    }

    public Map<String, Long> stats() {
        return call(host -> Map.copyOf(host.node().stats()));
    }

    /** Publishes a new, writable buffer. */
    public RemoteTensor publish(String name, long bytes, Payload payload) {
        return call(host -> host.publish(name, payload.fill(host.node().allocate(bytes)), Access.READ_WRITE));
    }

    public void drop(String name) {
        run(host -> host.export(name).drop());
    }

    /** Drops an export, and fills its memory with the marker the moment that the drop is complete. */
    public void dropAndMark(String name) {
        run(host -> {
            host.export(name).drop();
            Payload.mark(host.tensor(name));
        });
    }

    public void assertHolds(String name, Payload payload) {
        run(host -> payload.assertIn(host.tensor(name)));
    }

    public void assertMarked(String name) {
        run(host -> Payload.assertMarked(host.tensor(name)));
    }

    @Override
    public void close() {
        if (!isReusable || !jvm.isAlive()) {
            jvm.close();
            return;
        }
        try {
            jvm.thaw();
            run(host -> host.node().close());
        } catch (RuntimeException | Error e) {
            jvm.close();
            throw e;
        }
        spares.add(jvm);
    }
}
