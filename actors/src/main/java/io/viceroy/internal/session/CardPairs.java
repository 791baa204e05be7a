package io.viceroy.internal.session;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Domain;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * Which of an owner's NICs each of this node's connects to. The owner chooses, but where rails are separate networks it
 * may choose one that cannot be reached.
 */
final class CardPairs {
    /** Each trial counts against the owner's limit on channels. */
    private static final int MOST_TRIALS_AT_ONCE = 8;

    private final ClientSession session;
    private final List<String> allowed;
    private final Map<Domain, String> found = new HashMap<>();
    private final Map<Domain, CompletableFuture<Boolean>> searches = new HashMap<>();

    /** Searches take turns, or an outage of many NICs would flood the owner with trials. */
    private CompletableFuture<?> lastSearch = completedFuture(false);

    CardPairs(ClientSession session) {
        this.session = session;
        this.allowed = session.loop().environment().settings().peerDevices();
    }

    /** Returns the NICs among which the owner is to choose, or none for all. */
    List<String> choicesFor(Domain domain) {
        String known = found.get(domain);
        return known != null ? List.of(known) : domain.adapter() != null ? allowed : List.of();
    }

    /** Returns whether a NIC reaches the owner's own choice, or else another. */
    CompletableFuture<Boolean> probe(Domain card) {
        found.remove(card);
        return connects(card, allowed).thenCompose(works -> works ? completedFuture(true) : search(card));
    }

    /** Tries a NIC with several of the owner's side by side, keeps the first that answers, and returns whether one did. */
    CompletableFuture<Boolean> search(Domain card) {
        CompletableFuture<Boolean> search = searches.get(card);
        if (search == null || search.isDone()) {
            search = lastSearch
                    .thenCompose(_ -> ownersCards(card))
                    .thenCompose(names -> race(card, names))
                    .exceptionally(_ -> false);
            searches.put(card, search);
            lastSearch = search;
        }
        return search;
    }

    private CompletableFuture<List<String>> ownersCards(Domain card) {
        if (!session.owner().terms().include(Protocol.CARDS)) {
            return completedFuture(List.of());
        }
        return session.calls()
                .call(number -> new Message.ListCards(number, card.transport()), Message.Cards.class)
                .thenApply(cards -> cards.names().stream()
                        .filter(name -> allowed.isEmpty() || allowed.contains(name))
                        .toList());
    }

    private CompletableFuture<Boolean> race(Domain card, List<String> names) {
        if (names.size() < 2 || session.hasEnded()) {
            return completedFuture(false);
        }
        // At random, so that later searches come to those that this one leaves out.
        List<String> drawn = new ArrayList<>(names);
        Collections.shuffle(drawn);
        CompletableFuture<Boolean> answered = new CompletableFuture<>();
        CompletableFuture<?>[] trials = drawn.stream()
                .limit(MOST_TRIALS_AT_ONCE)
                .map(name -> connects(card, List.of(name)).thenAccept(works -> {
                    if (works && !answered.isDone()) {
                        found.put(card, name);
                        answered.complete(true);
                    }
                }))
                .toArray(CompletableFuture<?>[]::new);
        Futures.onEnd(CompletableFuture.allOf(trials), (_, _) -> answered.complete(false));
        return answered;
    }

    private CompletableFuture<Boolean> connects(Domain card, List<String> choices) {
        OutboundChannel trial = new OutboundChannel(session, card, Rails.ONE, choices);
        return trial.ready().handle((_, failure) -> {
            trial.end(new ViceroyException(Kind.CANCELLED, "the channel was only a trial"));
            return failure == null;
        });
    }
}
