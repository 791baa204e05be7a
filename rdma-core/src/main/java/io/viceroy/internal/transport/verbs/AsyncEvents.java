package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_EVENT_CQ_ERR;
import static io.viceroy.internal.transport.verbs.Abi.IBV_EVENT_DEVICE_FATAL;
import static io.viceroy.internal.transport.verbs.Abi.IBV_EVENT_PORT_ACTIVE;
import static io.viceroy.internal.transport.verbs.Abi.IBV_EVENT_PORT_ERR;
import static io.viceroy.internal.transport.verbs.Abi.IBV_EVENT_QP_ACCESS_ERR;
import static io.viceroy.internal.transport.verbs.Abi.IBV_EVENT_QP_FATAL;
import static io.viceroy.internal.transport.verbs.Abi.IBV_EVENT_QP_REQ_ERR;

import io.viceroy.internal.linux.PollSet;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.transport.verbs.Abi.AsyncEvent;
import io.viceroy.internal.transport.verbs.Abi.Context;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A thread that reads a NIC's asynchronous events: failures that belong to no work request. */
final class AsyncEvents {
    private static final Logger log = LoggerFactory.getLogger(AsyncEvents.class);

    private final Nic nic;
    private final Counters counters;
    private final Map<Long, Consumer<String>> listeners = new ConcurrentHashMap<>();
    private final PollSet descriptors = new PollSet();
    private volatile boolean stopped;
    private volatile boolean hasLinkComeUp;

    AsyncEvents(Nic nic, Environment environment, Teardown teardown) {
        this.nic = nic;
        this.counters = environment.counters();
        teardown.add(descriptors::close);
        int descriptor = (int) Context.ASYNC_FD.get(nic.contextStruct());
        PollSet.makeNonBlocking(descriptor);
        descriptors.add(descriptor);
        Thread thread = Threads.supervised(
                "events-" + nic.name(),
                this::listen,
                failure -> failAll("an event of " + nic + " may have been missed: " + Failures.words(failure)),
                environment.supervisor());
        thread.start();
        teardown.add(() -> {
            stopped = true;
            descriptors.wake();
            Threads.join(thread);
        });
    }

    /** Tells a listener why, when a queue pair or a completion queue fails, or the whole NIC does. */
    void onFailure(long object, Consumer<String> listener, Teardown teardown) {
        listeners.put(object, listener);
        teardown.add(() -> listeners.remove(object));
    }

    boolean hasLinkComeUp() {
        return hasLinkComeUp;
    }

    private void listen() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment event = AsyncEvent.STRUCT.allocate(arena);
            while (!stopped) {
                if (!Ibv.getAsyncEvent(nic.context(), event)) {
                    descriptors.await(Long.MAX_VALUE);
                    continue;
                }
                try {
                    handle(event);
                } finally {
                    // The object cannot be destroyed before this acknowledgement, so its address has not been reused.
                    Ibv.ackAsyncEvent(event);
                }
            }
        } catch (ViceroyException e) {
            failAll(nic + " is gone: " + e.getMessage());
        }
    }

    private void handle(MemorySegment event) {
        int type = (int) AsyncEvent.EVENT_TYPE.get(event);
        String words = "%s reports: %s".formatted(nic, Ibv.eventTypeStr(type));
        switch (type) {
            case IBV_EVENT_DEVICE_FATAL -> failAll(words);
            case IBV_EVENT_QP_FATAL, IBV_EVENT_CQ_ERR ->
                listeners.getOrDefault(AsyncEvent.ELEMENT.get(event), log::warn).accept(words);
            case IBV_EVENT_QP_ACCESS_ERR, IBV_EVENT_QP_REQ_ERR -> counters.add(Counter.REQUESTS_REFUSED, 1);
            // Channels are left alone, as they outlast a short flap.
            case IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE -> {
                if (AsyncEvent.PORT_NUM.get(event) == nic.port()) {
                    hasLinkComeUp |= type == IBV_EVENT_PORT_ACTIVE;
                    log.warn("The link of {} is {}", nic, type == IBV_EVENT_PORT_ERR ? "down" : "up again");
                }
            }
            default -> log.debug(words);
        }
    }

    private void failAll(String reason) {
        log.error(reason);
        listeners.values().forEach(listener -> listener.accept(reason));
    }
}
