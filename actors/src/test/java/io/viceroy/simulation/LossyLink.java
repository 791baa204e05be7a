package io.viceroy.simulation;

import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayDeque;

/**
 * One end of a link that loses, delays, repeats and reorders messages, and whose other end learns late of a close. Once the
 * faults are over it keeps their order, as a real link always does.
 */
final class LossyLink implements Link {
    private final World world;
    private final LossyLink other;
    private final ArrayDeque<Message> inOrder = new ArrayDeque<>();
    private Mailbox<Event> actor;
    private ViceroyException ending;

    LossyLink(World world) {
        this.world = world;
        this.other = new LossyLink(world, this);
    }

    private LossyLink(World world, LossyLink other) {
        this.world = world;
        this.other = other;
    }

    LossyLink other() {
        return other;
    }

    @Override
    public void listen(Mailbox<Event> actor) {
        this.actor = actor;
        if (ending != null) {
            actor.tell(new Closed(this, ending));
        }
    }

    @Override
    public void acknowledge() {}

    @Override
    public void send(Message message) {
        if (ending != null || world.fault("loss")) {
            return;
        }
        if (world.isHealed()) {
            inOrder.addLast(message);
            world.after(world.latency(), () -> other.arrive(inOrder.removeFirst()));
            return;
        }
        world.after(world.transit(), () -> other.arrive(message));
        if (world.fault("duplicate")) {
            world.after(world.upTo(300), () -> other.arrive(message));
        }
    }

    private void arrive(Message message) {
        if (ending == null && actor != null) {
            actor.tell(new Received(this, message));
        }
    }

    void cut() {
        close(new ViceroyException(Kind.PEER_LOST, "cut"));
    }

    @Override
    public void close(ViceroyException cause) {
        if (ending == null) {
            ending = cause;
            if (actor != null) {
                actor.tell(new Closed(this, cause));
            }
            world.after(world.pick(2) == 0 ? world.latency() : world.upTo(1500), other::cut);
        }
    }
}
