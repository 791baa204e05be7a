package io.viceroy.internal.session;

import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.engine.Route;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.session.Attachments.Refusal;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Protection;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds, for each export of one owner, the first domain that connects and can reach its memory, and keeps why. */
final class TransportChoice {
    /** Each costs seconds, so after so many a transfer takes the next transport, and the rest are tried meanwhile. */
    private static final int MOST_CARDS_FAILED = 2;

    private record Obstacle(Domain domain, ViceroyException why) {}

    private final ClientSession session;
    private final Candidates candidates;
    private final List<String> offered;
    private final CardPairs pairs;
    private final CardRecovery recovery;
    private final Fallbacks fallbacks;

    /** Domains that could not connect. NICs leave when they recover, and all do when nothing else works either. */
    private final Map<Domain, ViceroyException> unusable = new HashMap<>();

    private final Set<Domain> proven = new HashSet<>();

    TransportChoice(ClientSession session, Candidates candidates, CardPairs pairs) {
        this.session = session;
        this.candidates = candidates;
        this.offered = session.owner().transports();
        this.pairs = pairs;
        this.recovery = new CardRecovery(session.loop(), pairs::probe, this::recovered);
        InetSocketAddress owner = session.owner().address();
        this.fallbacks = new Fallbacks(
                session.loop().environment().counters(),
                new Address(owner.getHostString(), owner.getPort()).toString());
    }

    private void failed(Domain domain, ViceroyException cause) {
        unusable.put(domain, cause);
        proven.remove(domain);
        // With nothing else to try, the transfer's own error says it.
        if (domain.adapter() != null
                && recovery.add(domain)
                && candidates.domains().size() > 1) {
            fallbacks.cardFailed(domain, cause);
        }
    }

    private void recovered(Domain card) {
        unusable.remove(card);
        proven.add(card);
        fallbacks.cardRecovered(card);
        session.engine().routeAnew(session.owner().incarnation());
    }

    void end() {
        recovery.end();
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
        private final Set<Domain> failedOnPath = new HashSet<>();
        private final Set<Domain> pairedAnew = new HashSet<>();
        private @Nullable Obstacle fastestMissed;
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
            if (isLeftForLater(domain)) {
                unusable.put(
                        domain, new ViceroyException(Kind.REFUSED, "it has yet to be tried, as other NICs failed"));
                recovery.addUntried(domain);
            }
            ViceroyException known = offered.contains(domain.transport()) || domain.isFileFallback()
                    ? unusable.get(domain)
                    : new ViceroyException(Kind.REFUSED, "the owner offers only " + String.join(", ", offered));
            if (known != null) {
                passOver(domain, known);
                return tryFrom(index + 1, ids);
            }
            OutboundChannel channel = session.channel(domain, rail);
            CompletableFuture<Map<UUID, Refusal>> refusals = channel.attach(ids, reason(domain));
            return refusals.handle((_, failure) -> Optional.ofNullable(failure))
                    .thenCompose(failure -> failure.isPresent()
                            ? tryAfterFailure(index, ids, channel, Failures.typed(failure.get(), Kind.PEER_LOST))
                            : tryFrom(index + 1, sort(domain, channel, ids, refusals.resultNow())));
        }

        private boolean isLeftForLater(Domain domain) {
            long failures = failedOnPath.stream()
                    .filter(card -> card.transport().equals(domain.transport()))
                    .count();
            return failures >= MOST_CARDS_FAILED
                    && !candidates.named()
                    && !offered.getLast().equals(domain.transport())
                    && !proven.contains(domain)
                    && !unusable.containsKey(domain);
        }

        private CompletableFuture<@Nullable Void> tryAfterFailure(
                int index, List<UUID> ids, OutboundChannel channel, ViceroyException cause) {
            if (!channel.failedToConnect()) {
                throw cause;
            }
            Domain domain = order.get(index);
            // A shortage may have passed by the next export.
            boolean lasts = cause.kind() != Kind.OUT_OF_RESOURCES;
            boolean isOfPath = lasts && domain.adapter() != null && channel.wasOffered();
            // Where a pair has worked, the fault is likely the link's, and the search is left to the recovery.
            CompletableFuture<Boolean> paired = isOfPath && !proven.contains(domain) && pairedAnew.add(domain)
                    ? pairs.search(domain)
                    : CompletableFuture.completedFuture(false);
            return paired.thenCompose(hasOtherPair -> {
                if (hasOtherPair || session.hasEnded()) {
                    return tryFrom(index, ids);
                }
                if (lasts) {
                    failed(domain, cause);
                }
                if (isOfPath) {
                    failedOnPath.add(domain);
                }
                passOver(domain, cause);
                return tryFrom(index + 1, ids);
            });
        }

        /** Files each answer, and returns the exports that need another transport. */
        private List<UUID> sort(Domain domain, OutboundChannel channel, List<UUID> ids, Map<UUID, Refusal> refusals) {
            proven.add(domain);
            List<UUID> left = new ArrayList<>();
            for (UUID id : ids) {
                Route route = channel.route(id);
                Refusal refusal =
                        route == null || needed == null || route.can(needed) ? refusals.get(id) : inability(needed);
                if (refusal != null && refusal.isFinal()) {
                    resolution.failures().put(id, refusal.cause());
                } else if (refusal != null) {
                    if (left.isEmpty()) {
                        miss(domain, refusal.cause());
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
            if (needed == null
                    && fastestMissed != null
                    && !fastestMissed.domain.transport().equals(domain.transport())
                    && ids.stream().anyMatch(resolution.routes()::containsKey)) {
                fallbacks.fell(fastestMissed.domain, domain, fastestMissed.why);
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
            if (why.kind() == Kind.OUT_OF_RESOURCES) {
                fallbacks.lacksResources(domain, why);
            }
            boolean isOutOfRange = domain.protection() == Protection.SAME_USER
                    && !session.owner().terms().areOfOneHost();
            if (offered.contains(domain.transport()) && !isOutOfRange) {
                miss(domain, why);
            }
        }

        private void miss(Domain domain, ViceroyException why) {
            if (fastestMissed == null) {
                fastestMissed = new Obstacle(domain, why);
            }
        }

        private String reason(Domain chosen) {
            String choice = chosen.description()
                    + (candidates.named() ? " was asked for by name" : " is the first that both sides can use");
            return String.join(
                    "; ",
                    Stream.of(List.of(choice, session.protection(chosen)), passedOver, candidates.unavailable())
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
