package io.viceroy.internal.session;

import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Domain;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;

/**
 * What a node can move bytes with.
 *
 * @param domains in the order of preference
 * @param unavailable why each other transport could not be opened
 * @param named whether the settings name the one transport, which then never falls back
 */
public record Candidates(List<Domain> domains, List<String> unavailable, boolean named) {
    public List<String> transports() {
        return domains.stream()
                .filter(domain -> !domain.isFileFallback())
                .map(Domain::transport)
                .distinct()
                .toList();
    }

    /** Returns the transports that a new client is told of. It would try a port without a cable for ever. */
    public List<String> offered() {
        return transports().stream()
                .filter(transport -> !domainsOf(transport).allMatch(Domain::awaitsLink))
                .toList();
    }

    /** Returns the domains in the order in which a rail tries them: for each transport, the rail's own card first. */
    List<Domain> forRail(int rail) {
        Set<Domain> order = new LinkedHashSet<>();
        for (String transport : transports()) {
            List<Domain> cards = new ArrayList<>(cardsOf(transport));
            Collections.rotate(cards, -rail);
            order.addAll(cards);
            domainsOf(transport).forEach(order::add);
        }
        Ability needed = Ability.ofRail(rail);
        order.removeIf(domain -> needed != null && !domain.can(needed));
        return new ArrayList<>(order);
    }

    /** Returns the NICs that a transport's rails leave this host by. */
    List<Adapter> nicsOf(String transport) {
        return cardsOf(transport).stream().map(Candidates::adapterOf).toList();
    }

    private List<Domain> cardsOf(String transport) {
        return Rails.worthStriping(
                domainsOf(transport).filter(domain -> domain.adapter() != null).toList(), Candidates::adapterOf);
    }

    private Stream<Domain> domainsOf(String transport) {
        return domains.stream().filter(domain -> domain.transport().equals(transport));
    }

    private static Adapter adapterOf(Domain card) {
        return Objects.requireNonNull(card.adapter());
    }
}
