package io.viceroy.internal.session;

import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.engine.Route;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.session.Attachments.Refusal;
import io.viceroy.internal.text.Printable;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Domain;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds, for each export of one owner, the first domain that connects and can reach its memory, and keeps why. */
final class TransportChoice {
    private static final Logger log = LoggerFactory.getLogger(TransportChoice.class);

    private final Candidates candidates;
    private final List<String> offered;
    private final BiFunction<Domain, Integer, OutboundChannel> channels;
    private final Function<Domain, String> protection;

    /** Domains that could not connect. They are tried again on the next link, or when nothing else works either. */
    private final Map<Domain, ViceroyException> unusable = new HashMap<>();

    private final Set<Domain> warnedOf = new HashSet<>();

    TransportChoice(
            Candidates candidates,
            List<String> offered,
            BiFunction<Domain, Integer, OutboundChannel> channels,
            Function<Domain, String> protection) {
        this.protection = protection;
        this.candidates = candidates;
        this.offered = offered;
        this.channels = channels;
    }

    CompletableFuture<@Nullable Void> attach(List<UUID> ids, int rail, Resolution resolution) {
        return new Search(rail, resolution).tryFrom(0, ids);
    }

    private final class Search {
        private final int rail;
        private final @Nullable Ability needed;
        private final List<Domain> order;
        private final Resolution resolution;
        private final List<String> passedOver = new ArrayList<>();
        private Kind lastKind = Kind.REFUSED;

        Search(int rail, Resolution resolution) {
            this.rail = rail;
            this.needed = Ability.ofRail(rail);
            this.order = candidates.forRail(rail);
            this.resolution = resolution;
        }

        CompletableFuture<@Nullable Void> tryFrom(int index, List<UUID> ids) {
            if (ids.isEmpty()) {
                return CompletableFuture.completedFuture(null);
            }
            if (index == order.size()) {
                return giveUp(ids);
            }
            Domain domain = order.get(index);
            ViceroyException known = offered.contains(domain.transport()) || domain.isFileFallback()
                    ? unusable.get(domain)
                    : new ViceroyException(Kind.REFUSED, "the owner offers only " + String.join(", ", offered));
            if (known != null) {
                passOver(domain, known);
                return tryFrom(index + 1, ids);
            }
            OutboundChannel channel = channels.apply(domain, rail);
            return channel.attach(ids, reason(domain))
                    .thenApply(refusals -> sort(domain, channel, ids, refusals))
                    .exceptionally(failure -> {
                        ViceroyException cause = Failures.typed(failure, Kind.PEER_LOST);
                        if (!channel.failedToConnect()) {
                            throw cause;
                        }
                        // A shortage may have passed by the next export.
                        if (cause.kind() != Kind.OUT_OF_RESOURCES) {
                            unusable.put(domain, cause);
                        }
                        passOver(domain, cause);
                        return ids;
                    })
                    .thenCompose(left -> tryFrom(index + 1, left));
        }

        /** Files each answer, and returns the exports that need another transport. */
        private List<UUID> sort(Domain domain, OutboundChannel channel, List<UUID> ids, Map<UUID, Refusal> refusals) {
            List<UUID> left = new ArrayList<>();
            for (UUID id : ids) {
                Route route = channel.route(id);
                Refusal refusal =
                        route == null || needed == null || route.can(needed) ? refusals.get(id) : inability(needed);
                if (refusal != null && refusal.isFinal()) {
                    resolution.failures().put(id, refusal.cause());
                } else if (refusal != null) {
                    if (left.isEmpty()) {
                        passOver(domain, refusal.cause());
                        candidates.domains().stream()
                                .filter(each -> each.isFileFallback() && !order.contains(each))
                                .forEach(order::add);
                    }
                    left.add(id);
                } else if (route != null) {
                    resolution.routes().put(id, route);
                }
            }
            return left;
        }

        private static Refusal inability(Ability ability) {
            String work = ability.name().toLowerCase(Locale.ROOT);
            return new Refusal(new ViceroyException(Kind.REFUSED, "it carries no " + work + " to that memory"), false);
        }

        private void passOver(Domain domain, ViceroyException why) {
            passedOver.add("not " + domain.description() + ": " + why.reason());
            // A shortage is what the user can mend, so a later refusal does not hide it.
            if (lastKind != Kind.OUT_OF_RESOURCES || why.kind() != Kind.REFUSED) {
                lastKind = why.kind();
            }
            if (why.kind() == Kind.OUT_OF_RESOURCES && warnedOf.add(domain)) {
                log.warn("{} is passed over: {}", domain.description(), Printable.of(why.reason()));
            }
        }

        private String reason(Domain chosen) {
            String choice = chosen.description()
                    + (candidates.named() ? " was asked for by name" : " is the first that both sides can use");
            return String.join(
                    "; ",
                    Stream.of(List.of(choice, protection.apply(chosen)), passedOver, candidates.unavailable())
                            .flatMap(List::stream)
                            .toList());
        }

        private CompletableFuture<@Nullable Void> giveUp(List<UUID> ids) {
            // Signals have another way, and would otherwise try a broken transport again at each call.
            if (needed == null || needed == Ability.WRITES) {
                unusable.clear();
            }
            ViceroyException failure = new ViceroyException(lastKind, "no transport reaches it; " + whyNot());
            ids.forEach(id -> resolution.failures().put(id, failure));
            return CompletableFuture.completedFuture(null);
        }

        private String whyNot() {
            List<String> own = candidates.transports();
            return Collections.disjoint(own, offered)
                    ? "this node uses only %s, and the owner offers only %s: name the same one on both (--transport, viceroy.transport)"
                            .formatted(String.join(", ", own), String.join(", ", offered))
                    : String.join("; ", passedOver);
        }
    }
}
