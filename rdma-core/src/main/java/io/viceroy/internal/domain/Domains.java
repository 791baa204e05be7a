package io.viceroy.internal.domain;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Spawner;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Place;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Transport;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.stream.Stream;

/** A node's open domains, each with its actor. They are added while the node starts. Thread-safe. */
public final class Domains implements Transport.Opener, AutoCloseable {
    private final Environment environment;
    private final Spawner spawner;
    private final List<DomainRef> actors = new CopyOnWriteArrayList<>();
    private final Map<DomainRef, Long> lastTurns = new HashMap<>();
    private long turns;

    public Domains(Environment environment, Spawner spawner) {
        this.environment = environment;
        this.spawner = spawner;
    }

    @Override
    public Domain open(Function<Environment, Domain> device) {
        DomainRef actor = new DomainRef(environment, spawner, device);
        try {
            Domain domain = actor.opening().join();
            add(actor);
            return domain;
        } catch (CompletionException e) {
            if (e.getCause() instanceof Error error) {
                throw error;
            }
            throw Failures.typed(e, Kind.REFUSED);
        }
    }

    /** Adds an actor that has opened its domain. */
    public void add(DomainRef actor) {
        actors.add(actor);
    }

    public DomainRef actorOf(Domain domain) {
        return actors.stream()
                .filter(actor -> actor.domain().equals(domain))
                .findFirst()
                .orElseThrow();
    }

    /**
     * Returns the domain that should accept a client's channel. Of the fastest NICs that suit the client best it takes each
     * in turn, so that the client's channels end on different ones. May block.
     *
     * @param cards the NICs to choose among, or none for all
     */
    public DomainRef chooseFor(ConnectionInfo client, List<String> cards) {
        Map<DomainRef, Integer> affinities = new LinkedHashMap<>();
        actors.stream()
                .filter(actor -> actor.domain().transport().equals(client.transport()))
                .filter(actor -> cards.isEmpty() || cards.contains(cardOf(actor)))
                .forEach(actor -> affinities.put(actor, actor.domain().affinity(client)));
        synchronized (lastTurns) {
            DomainRef chosen = affinities.keySet().stream()
                    .max(Comparator.<DomainRef>comparingInt(actor -> affinities.getOrDefault(actor, 0))
                            .thenComparingInt(Domains::speedOf)
                            .thenComparingLong(actor -> -lastTurns.getOrDefault(actor, 0L)))
                    .orElseThrow(() -> new ViceroyException(
                            Kind.REFUSED,
                            cards.isEmpty()
                                    ? "the owner does not offer it"
                                    : "viceroy.peer-devices names %s, but the owner has it on %s"
                                            .formatted(cards, cardsOf(client.transport()))));
            lastTurns.put(chosen, ++turns);
            return chosen;
        }
    }

    public List<String> cardsOf(String transport) {
        return Domain.cardNames(domainsOf(transport));
    }

    /** Returns those of a transport's NICs that are nearest to a place, unless that is all of them. */
    public List<String> cardsNear(Place place, String transport) {
        List<Adapter> cards = domainsOf(transport)
                .flatMap(domain -> Stream.ofNullable(domain.adapter()))
                .toList();
        List<String> near = Adapter.nearestTo(place, cards);
        return near.size() == cards.size() ? List.of() : near;
    }

    private Stream<Domain> domainsOf(String transport) {
        return actors.stream()
                .map(DomainRef::domain)
                .filter(domain -> domain.transport().equals(transport));
    }

    private static String cardOf(DomainRef actor) {
        Adapter nic = actor.domain().adapter();
        return nic == null ? "" : nic.device();
    }

    private static int speedOf(DomainRef actor) {
        Adapter nic = actor.domain().adapter();
        return nic == null ? 0 : nic.gigabitsPerSecond();
    }

    /** Closes every domain. If this throws, a peer may still reach the node's memory. */
    @Override
    public void close() {
        closeFrom(actors.size() - 1);
    }

    private void closeFrom(int last) {
        if (last >= 0) {
            try {
                actors.get(last).close();
            } finally {
                closeFrom(last - 1);
            }
        }
    }
}
