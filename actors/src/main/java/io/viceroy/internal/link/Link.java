package io.viceroy.internal.link;

import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.UUID;

/** A control link whose greeting is over. Thread-safe, and never blocks. */
public interface Link {
    /**
     * What the two sides agreed on in the greeting.
     *
     * @param capabilities those that both have
     * @param encryptsData whether the data connections of {@code tcp} are under TLS
     */
    record Terms(int version, List<String> capabilities, boolean encryptsData) {
        public boolean include(String capability) {
            return capabilities.contains(capability);
        }

        /** An address cannot tell: containers of one host have different ones, and loopback may lead into a tunnel. */
        public boolean areOfOneHost() {
            return capabilities.stream().anyMatch(capability -> capability.startsWith(Protocol.HOST_PREFIX));
        }
    }

    /** A link to an owner, and what the owner said of itself. */
    record Dialed(
            Link link,
            Terms terms,
            InetSocketAddress address,
            UUID incarnation,
            Access access,
            List<String> transports,
            boolean isAuthenticated) {}

    /** A link from a client, and the most that its token allows. */
    record Accepted(Link link, Terms terms, String name, Access access) {}

    /** What a link tells its actor. */
    sealed interface Event {
        Link link();
    }

    record Received(Link link, Message message) implements Event {}

    /** Comes once, whichever side or fault ended the link. */
    record Closed(Link link, ViceroyException cause) implements Event {}

    /** Starts to deliver to an actor. */
    void listen(Mailbox<Event> actor);

    /** Says that the actor has come to a received message. A link stops reading while too many wait. */
    void acknowledge();

    /** Sends a message, unless the link has closed. */
    void send(Message message);

    void close(ViceroyException cause);
}
