package io.viceroy.internal.transport.verbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.DescriptorPoller;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;

/** Sleeps on the descriptors of completion queues. */
final class VerbsPoller extends DescriptorPoller {
    private final MemorySegment twoPointers = Arena.ofAuto().allocate(JAVA_LONG, 2);
    // A channel may be watched many times before one sleep.
    private final Set<CompletionQueue> known = Collections.newSetFromMap(new IdentityHashMap<>());
    private final List<CompletionQueue> watched = new ArrayList<>();

    VerbsPoller(Teardown teardown) {
        super(teardown);
    }

    @Override
    public void watch(Channel channel) {
        CompletionQueue queue = ((VerbsChannel) channel).watchedBy(this);
        if (!queue.arm()) {
            wake();
        } else if (known.add(queue)) {
            watched.add(queue);
            descriptors.add(queue.descriptor());
        }
    }

    @Override
    public void sleep(long timeoutMillis) {
        descriptors.await(timeoutMillis);
        for (int i = 0; i < watched.size(); i++) {
            if (descriptors.isReady(i)) {
                watched.get(i).takeEvent(twoPointers);
            }
            known.remove(watched.get(i));
        }
        watched.clear();
        descriptors.clear();
    }
}
