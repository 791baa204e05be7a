package io.viceroy.internal.session;

import io.viceroy.internal.transport.Domain;
import java.util.List;

/**
 * What a node can move bytes with.
 *
 * @param domains in the order of preference
 * @param unavailable why each other transport could not be opened
 * @param named whether the settings name the one transport, which then never falls back
 */
public record Candidates(List<Domain> domains, List<String> unavailable, boolean named) {
    public List<String> transports() {
        return domains.stream().map(Domain::transport).distinct().toList();
    }
}
