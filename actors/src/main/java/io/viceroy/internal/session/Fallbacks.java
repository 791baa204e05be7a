package io.viceroy.internal.session;

import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.text.Printable;
import io.viceroy.internal.transport.Domain;
import io.viceroy.wire.ViceroyException;
import java.util.HashSet;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** Tells users when transfers to one owner take a slower way than they could. Each cause is logged once while it lasts. */
final class Fallbacks {
    private static final Logger log = LoggerFactory.getLogger(Engine.TRANSFERS_LOGGER);

    private final Counters counters;
    private final String owner;
    private final Set<Domain> lacking = new HashSet<>();
    private final Set<String> leftTransports = new HashSet<>();

    Fallbacks(Counters counters, String owner) {
        this.counters = counters;
        this.owner = owner;
    }

    void lacksResources(Domain domain, ViceroyException why) {
        if (lacking.add(domain)) {
            log.warn("{} is passed over: {}", domain.description(), Printable.of(why.reason()));
        }
    }

    void cardFailed(Domain card, ViceroyException why) {
        log.warn("{} is passed over until it reaches {}: {}", card.description(), owner, Printable.of(why.reason()));
    }

    void cardRecovered(Domain card) {
        leftTransports.remove(card.transport());
        log.info("{} reaches {} again", card.description(), owner);
    }

    void fell(Domain from, Domain to, ViceroyException why) {
        counters.add(Counter.FALLBACKS, 1);
        if (leftTransports.add(from.transport())) {
            // Within one host less is lost, and some memory, users and containers have no other way.
            log.atLevel(from.adapter() != null ? Level.WARN : Level.INFO)
                    .log(
                            "Transfers with {} go by {}, and not by {}: {}",
                            owner,
                            to.transport(),
                            from.transport(),
                            Printable.of(why.reason()));
        }
    }
}
