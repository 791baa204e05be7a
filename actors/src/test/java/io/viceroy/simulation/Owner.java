package io.viceroy.simulation;

import io.viceroy.internal.domain.DomainRef;
import io.viceroy.internal.domain.Domains;
import io.viceroy.internal.export.Exporter;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.session.LinkActorEvent;
import io.viceroy.internal.session.OwnerSession;
import io.viceroy.wire.Access;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;

/** One incarnation of the owner: its memory, and the real actors for its domain and its exports. */
final class Owner {
    static final String ADDRESS = "owner:1";

    final Environment environment;
    final Memory memory;
    final Exporter exporter;
    private final World world;
    private final Domains domains;

    Owner(World world, Fabric fabric) {
        this.world = world;
        environment = world.newEnvironment();
        memory = new Memory(environment);
        exporter = new Exporter(environment, memory, world);
        domains = new Domains(environment, world);
        DomainRef domain = new DomainRef(environment, world, _ -> fabric);
        Futures.onEnd(domain.opening(), (_, _) -> domains.add(domain));
    }

    /** Returns the client's end of a new link. */
    Link.Dialed admit(LossyLink link) {
        Link.Terms terms = new Link.Terms(Protocol.NEWEST_VERSION, List.of(), false);
        Link.Accepted accepted = new Link.Accepted(link.other(), terms, "the client", Access.READ_WRITE);
        Mailbox<LinkActorEvent> _ = world.spawn(
                "session", self -> new OwnerSession(environment, self, exporter, domains, null, _ -> {}, accepted));
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 1);
        return new Link.Dialed(link, terms, address, exporter.incarnation(), Access.READ_WRITE, List.of("tcp"), true);
    }

    void close() {
        exporter.close();
        memory.close();
    }
}
