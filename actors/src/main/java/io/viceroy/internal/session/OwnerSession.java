package io.viceroy.internal.session;

import io.viceroy.internal.directory.DirectoryCommand;
import io.viceroy.internal.domain.Domains;
import io.viceroy.internal.export.Exporter;
import io.viceroy.internal.export.ExportsCommand;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Message.Reply;
import io.viceroy.internal.protocol.Problem;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Machine;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Printable;
import io.viceroy.internal.version.VersionCommand;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The actor at the owner's end of one link. It passes a client's requests to the actors that can answer them, and has all
 * that the client held freed when the link ends. A failure in it costs that link, and nothing else.
 */
public final class OwnerSession implements Machine<LinkActorEvent> {
    private static final Logger log = LoggerFactory.getLogger(OwnerSession.class);

    /** A client has fewer under way, unless it has given many up as late. */
    private static final int MAX_REQUESTS = 8 * Calls.WINDOW;

    private final Loop loop;
    private final Mailbox<ExportsCommand> exports;
    private final Mailbox<VersionCommand> versions;
    private final Domains domains;
    private final Sample sample;
    private final Link.Accepted client;
    private final SessionChannels channels;
    private final SessionSignals signals;
    private final SessionPins pins;
    private final SessionDirectory directory;
    private @Nullable CompletableFuture<RemoteTensor> sampleInUse;
    private int requests;
    private boolean ended;

    public OwnerSession(
            Environment environment,
            Mailbox<LinkActorEvent> self,
            Exporter exporter,
            Domains domains,
            Sample sample,
            Mailbox<DirectoryCommand> directory,
            Link.Accepted client) {
        this.loop = new Loop(environment, self, this::fromLink);
        this.exports = exporter.actor();
        this.versions = exporter.versions();
        this.domains = domains;
        this.sample = sample;
        this.client = client;
        this.channels = new SessionChannels(loop, exporter, domains, client);
        this.signals = new SessionSignals(loop, exports, client.access());
        this.pins = new SessionPins(loop, versions, client.name());
        this.directory = new SessionDirectory(loop, directory, client);
        loop.listenTo(client.link());
    }

    @Override
    public void receive(LinkActorEvent event) {
        loop.handle(event);
    }

    @Override
    public void recover(LinkActorEvent event, Throwable failure) {
        close(Loop.linkGivenUp(failure));
    }

    @Override
    public boolean isOver() {
        return ended && loop.isQuiet();
    }

    private void fromLink(Link.Event event) {
        switch (event) {
            case Link.Closed closed -> close(closed.cause());
            case Link.Received _ when ended -> {}
            case Link.Received received -> {
                received(received.message());
                acknowledge(received.message());
            }
        }
    }

    /** No limit counts these, so a client could fill the exports actor's mailbox with them unless its link waited. */
    private void acknowledge(Message message) {
        if (message instanceof Message.Release
                || message instanceof Message.Unpin
                || message instanceof Message.OpenSignals) {
            Futures.onEnd(
                    exports.<Boolean>ask(ExportsCommand.Barrier::new),
                    (_, _) -> client.link().acknowledge());
        } else {
            client.link().acknowledge();
        }
    }

    private void received(Message message) {
        switch (message) {
            // No answer: a refusal would say that it had no effect, which its first copy may have had.
            case Message.Signal signal when !signals.admit(signal) -> {}
            case Message.Request request -> serve(request);
            case Message.Unpin(long pin) -> pins.unpin(pin);
            case Message.RelayRead(boolean hasEnded) -> pins.countRelayRead(hasEnded);
            case Message.Release(UUID channel, List<UUID> ids) -> channels.release(channel, ids);
            default ->
                close(new ViceroyException(
                        Kind.PEER_LOST,
                        "it sent a " + message.getClass().getSimpleName() + ", which is not a client's to send"));
        }
    }

    private void serve(Message.Request request) {
        // Pins, signals and waits at the directory are sent past the client's window, and have a limit of their own.
        int load =
                request instanceof Message.Pin || request instanceof Message.Signal || request instanceof Message.Locate
                        ? 0
                        : 1;
        requests += load;
        CompletableFuture<? extends Reply> answer;
        try {
            if (load > 0 && requests > MAX_REQUESTS) {
                throw new ViceroyException(Kind.OUT_OF_RESOURCES, "a peer has at most " + MAX_REQUESTS + " requests");
            }
            answer = answer(request);
        } catch (ViceroyException e) {
            answer = CompletableFuture.failedFuture(e);
        }
        Futures.onEnd(answer, (reply, failure) -> {
            requests -= load;
            if (failure == null) {
                client.link().send(reply);
            } else {
                refuse(request, failure);
            }
        });
    }

    private void refuse(Message.Request request, Throwable failure) {
        ViceroyException cause = Failures.typed(failure, Kind.REFUSED);
        if (request instanceof Message.Signal && cause.getCause() != null) {
            // It failed unexpectedly, perhaps after taking effect. Only a lost link tells the client that the outcome
            // is unknown.
            close(Loop.linkGivenUp(cause));
        } else {
            client.link().send(new Message.Failed(request.request(), Problem.of(cause)));
        }
    }

    private CompletableFuture<? extends Reply> answer(Message.Request request) {
        return switch (request) {
            case Message.Lookup(long number, String name) ->
                loop.receive(exports.<RemoteTensor>ask(reply -> new ExportsCommand.Lookup(name, reply)))
                        .thenApply(handle -> new Message.Found(number, permitted(handle)));
            case Message.ListNames(long number, String after) ->
                loop.receive(exports.<List<RemoteTensor>>ask(
                                reply -> new ExportsCommand.ListNames(after, Protocol.MAX_ITEMS, reply)))
                        .thenApply(handles -> page(number, handles));
            case Message.GetStats(long number) ->
                CompletableFuture.completedFuture(
                        new Message.Stats(number, loop.environment().counters().snapshot()));
            case Message.ListCards(long number, String transport) ->
                CompletableFuture.completedFuture(new Message.Cards(number, domains.cardsOf(transport)));
            case Message.GetSample(long number) -> useSample().thenApply(handle -> new Message.Found(number, handle));
            case Message.Connect(long number, UUID channel, ConnectionInfo clientsEnd, List<String> cards) ->
                channels.accept(channel, clientsEnd, cards)
                        .thenApply(ownersEnd -> new Message.Connected(number, ownersEnd));
            case Message.Attach(long number, UUID channel, List<UUID> ids) ->
                channels.attach(channel, ids).thenApply(grants -> new Message.Attached(number, grants));
            case Message.Retire(long number, UUID channel) ->
                channels.retire(channel).thenApply(_ -> new Message.Retired(number));
            case Message.Signal signal -> signals.apply(signal);
            case Message.Describe(long number, String name, int from) ->
                loop.receive(versions.<VersionedSet>ask(reply -> new VersionCommand.Find(name, reply)))
                        .thenApply(set -> describe(set, number, from));
            case Message.ListVersions(long number, UUID set) ->
                loop.receive(versions.<List<Long>>ask(reply -> new VersionCommand.ListNumbers(set, reply)))
                        .thenApply(numbers -> new Message.Versions(number, numbers));
            case Message.GetRun question -> {
                require(Protocol.RUNS);
                yield loop.receive(versions.<Message.Run>ask(reply -> new VersionCommand.GetRun(question, reply)));
            }
            case Message.GetDeltas question -> {
                require(Protocol.DELTAS);
                yield loop.receive(versions.<Optional<RemoteTensor>>ask(
                                reply -> new VersionCommand.GetDeltas(question, reply)))
                        .thenApply(log -> new Message.Deltas(question.request(), log.orElse(null)));
            }
            case Message.Pin pin -> pins.pin(pin);
            case Message.OfDirectory question -> {
                require(Protocol.DIRECTORY);
                yield directory.answer(question);
            }
        };
    }

    private CompletableFuture<RemoteTensor> useSample() {
        if (sampleInUse == null) {
            sampleInUse = loop.offload(sample::acquire);
        }
        return sampleInUse;
    }

    private Reply describe(VersionedSet set, long number, int from) {
        if (set.isLent() && !client.terms().include(Protocol.LENDING)) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "these versions are lent, which the reader's release cannot read: upgrade the reader");
        }
        return set.describe(number, from);
    }

    private void require(String capability) {
        if (!client.terms().include(capability)) {
            throw new ViceroyException(
                    Kind.REFUSED, "the greeting did not agree on the capability '" + capability + "'");
        }
    }

    private Reply page(long number, List<RemoteTensor> handles) {
        return new Message.Listing(
                number, handles.stream().map(this::permitted).toList(), handles.size() == Protocol.MAX_ITEMS);
    }

    private RemoteTensor permitted(RemoteTensor handle) {
        return client.access() == Access.READ_WRITE
                ? handle
                : new RemoteTensor(
                        handle.owner(),
                        handle.incarnation(),
                        handle.id(),
                        handle.name(),
                        handle.exportByteSize(),
                        Access.READ,
                        handle.layout());
    }

    private void close(ViceroyException cause) {
        // A call that ran out of memory halfway is repeated, so every step is safe to take again.
        boolean isFirst = !ended;
        ended = true;
        client.link().close(cause);
        signals.close();
        pins.close();
        directory.close();
        channels.close();
        if (sampleInUse != null) {
            CompletableFuture<?> _ =
                    sampleInUse.thenRunAsync(sample::release, loop.environment().blocking());
            sampleInUse = null;
        }
        if (isFirst) {
            log.debug("The link from {} ended: {}", Printable.of(client.name()), cause.getMessage());
        }
    }
}
