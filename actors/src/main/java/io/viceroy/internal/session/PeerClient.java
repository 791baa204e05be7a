package io.viceroy.internal.session;

import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.Roster;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.actor.Machine;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.session.PeerRequest.Describe;
import io.viceroy.internal.session.PeerRequest.GetRun;
import io.viceroy.internal.session.PeerRequest.GetStats;
import io.viceroy.internal.session.PeerRequest.ListTensors;
import io.viceroy.internal.session.PeerRequest.ListVersions;
import io.viceroy.internal.session.PeerRequest.Lookup;
import io.viceroy.internal.session.PeerRequest.Pin;
import io.viceroy.internal.session.PeerRequest.Resolve;
import io.viceroy.internal.session.PeerRequest.Send;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongFunction;
import java.util.function.Supplier;

/** The actor that asks one address for all that a node needs of it. A failure in it costs that link and the open requests. */
public final class PeerClient implements Machine<ClientCommand> {
    /** What a client needs of its node. */
    public record Setup(
            String address,
            Environment environment,
            Engine engine,
            Candidates candidates,
            Supplier<CompletableFuture<Link.Dialed>> dial) {}

    /** Whoever sends the requests. It is called on the actor's thread. */
    public interface Parent {
        /** Hears how many requests have come, whenever the actor could stop if no other is on its way. */
        void idle(long requestsSeen);

        /** Returns the replies to the requests that are open now. */
        List<CompletableFuture<?>> openReplies();
    }

    private final String address;
    private final Parent parent;
    private final Loop loop;
    private final Redialer links;
    private long requestsSeen;

    public PeerClient(Setup setup, Mailbox<ClientCommand> self, Parent parent) {
        this.address = setup.address();
        this.parent = parent;
        this.loop = new Loop(setup.environment(), self, this::fromLink);
        this.links = new Redialer(loop, setup);
    }

    private void fromLink(Link.Event event) {
        if (event instanceof Link.Received) {
            event.link().acknowledge();
        }
        links.deliver(event);
    }

    @Override
    public void receive(ClientCommand command) {
        switch (command) {
            case LinkActorEvent event -> loop.handle(event);
            case PeerRequest<?> request -> {
                requestsSeen++;
                serve(request);
            }
        }
        reportIfIdle();
    }

    private void serve(PeerRequest<?> request) {
        switch (request) {
            case Lookup(String name, var reply) -> answer(reply, () -> lookup(name));
            case ListTensors(var reply) -> answer(reply, () -> listAfter("", new ArrayList<>()));
            case GetStats(var reply) ->
                answer(
                        reply,
                        () -> ask(Message.GetStats::new, Message.Stats.class).thenApply(Message.Stats::values));
            case Resolve(int rail, var handles, var reply) ->
                answer(reply, () -> links.withSession(open -> open.resolve(rail, handles)));
            case Send(Signal signal, var reply) -> answer(reply, () -> send(signal));
            case Describe(String name, int from, var reply) ->
                answer(reply, () -> ask(number -> new Message.Describe(number, name, from), Message.Description.class));
            case ListVersions(UUID set, var reply) -> answer(reply, () -> versions(set));
            case PeerRequest.GetDeltas(Message.GetDeltas question, var reply) -> answer(reply, () -> deltas(question));
            case GetRun(UUID set, Roster roster, var reply) -> answer(reply, () -> run(set, roster));
            case PeerRequest.Report report -> answer(report.reply(), () -> report(report));
            case PeerRequest.Withdraw(UUID entry, var reply) -> {
                links.standing().ifPresent(open -> open.directory().withdraw(entry));
                reply.complete(true);
            }
            case PeerRequest.ReadRelay(var end, var reply) -> {
                links.standing().ifPresent(open -> readRelay(open.owner().link(), end));
                reply.complete(true);
            }
            case PeerRequest.Locate locate ->
                answer(
                        locate.reply(),
                        () -> links.withSession(open -> open.directory().locate(locate, address)));
            case PeerRequest.ListSets(String after, var reply) ->
                answer(
                        reply,
                        () -> withinTimeout(
                                links.withSession(open -> open.directory().listSets(after))));
            case Pin pin -> answer(pin.reply(), () -> links.throughLostLinks(open -> pinOn(open, pin), pin.unpinned()));
        }
    }

    private static <T> void answer(CompletableFuture<T> reply, Supplier<CompletableFuture<T>> work) {
        if (!reply.isDone()) {
            Futures.pipe(CompletableFuture.completedFuture(work).thenCompose(Supplier::get), reply);
        }
    }

    private CompletableFuture<RemoteTensor> lookup(String name) {
        return ask(number -> new Message.Lookup(number, name), Message.Found.class)
                .thenApply(found -> asDialed(found.handle(), address));
    }

    private CompletableFuture<List<RemoteTensor>> listAfter(String name, List<RemoteTensor> handles) {
        return ask(number -> new Message.ListNames(number, name), Message.Listing.class)
                .thenCompose(page -> {
                    page.handles().forEach(handle -> handles.add(asDialed(handle, address)));
                    // A page that does not advance would be asked for without end.
                    return page.more() && handles.getLast().name().compareTo(name) > 0
                            ? listAfter(handles.getLast().name(), handles)
                            : CompletableFuture.completedFuture(List.copyOf(handles));
                });
    }

    private CompletableFuture<Long> send(Signal signal) {
        Futures.onEnd(links.withSession(open -> open.signals().prepare(signal.handle())), (channel, failure) -> {
            if (failure != null) {
                signal.fail(Failures.typed(failure, Kind.PEER_LOST));
            } else if (channel.isOpen()) {
                channel.send(signal);
            } else if (!signal.outcome().isDone()) {
                CompletableFuture<Long> _ = send(signal);
            }
        });
        return signal.outcome();
    }

    private CompletableFuture<List<Long>> versions(UUID set) {
        return ask(number -> new Message.ListVersions(number, set), Message.Versions.class)
                .thenApply(Message.Versions::numbers);
    }

    private CompletableFuture<Optional<Message.Run>> run(UUID set, Roster roster) {
        return withinTimeout(links.withSession(open -> open.owner().terms().include(Protocol.RUNS)
                ? open.calls()
                        .call(number -> new Message.GetRun(number, set, roster), Message.Run.class)
                        .thenApply(Optional::of)
                : CompletableFuture.completedFuture(Optional.empty())));
    }

    private CompletableFuture<Optional<RemoteTensor>> deltas(Message.GetDeltas question) {
        return withinTimeout(links.withSession(open -> open.owner().terms().include(Protocol.DELTAS)
                ? open.calls()
                        .call(question::numbered, Message.Deltas.class)
                        .thenApply(found -> Optional.ofNullable(found.log()))
                : CompletableFuture.completedFuture(Optional.empty())));
    }

    /** It has no deadline but those of its dial and its call, as an entry must not be filed after its report has failed. */
    private CompletableFuture<List<Relay>> report(PeerRequest.Report report) {
        return links.withSession(open -> open.directory().report(report.entry(), report.recheck()));
    }

    private static CompletableFuture<Message.Pinned> pinOn(ClientSession open, Pin pin) {
        long number = open.calls().reserve();
        CompletableFuture<Message.Reply> reply =
                open.calls().sendAtOnce(new Message.Pin(number, pin.set(), pin.least(), pin.most(), pin.waits()));
        Link link = open.owner().link();
        Futures.onEnd(pin.unpinned(), (_, _) -> link.send(new Message.Unpin(number)));
        return reply.thenApply(answer -> Calls.expect(answer, Message.Pinned.class));
    }

    private static void readRelay(Link link, CompletableFuture<?> end) {
        link.send(new Message.RelayRead(false));
        Futures.onEnd(end, (_, _) -> link.send(new Message.RelayRead(true)));
    }

    /** The address that led here works through a proxy or a port-forward, where the advertised one may not. */
    static RemoteTensor asDialed(RemoteTensor handle, String address) {
        return new RemoteTensor(
                address,
                handle.incarnation(),
                handle.id(),
                handle.name(),
                handle.exportByteSize(),
                handle.access(),
                handle.layout());
    }

    private <R extends Message.Reply> CompletableFuture<R> ask(LongFunction<Message.Request> request, Class<R> type) {
        return withinTimeout(links.withSession(open -> open.calls().call(request, type)));
    }

    private <T> CompletableFuture<T> withinTimeout(CompletableFuture<T> reply) {
        Settings settings = loop.environment().settings();
        Alarm deadline = loop.after(settings.timeout(), () -> reply.completeExceptionally(Calls.noAnswer(settings)));
        Futures.onEnd(reply, (_, _) -> deadline.cancel());
        return reply;
    }

    @Override
    public void recover(ClientCommand command, Throwable failure) {
        // The actor may have lost track of any of these. A request from whoever sees the link end is not among them.
        List<CompletableFuture<?>> open = parent.openReplies();
        try {
            links.hangUp(Loop.linkGivenUp(failure));
        } finally {
            ViceroyException cause = Failures.typed(failure, Kind.PEER_LOST);
            open.forEach(reply -> reply.completeExceptionally(cause));
        }
        reportIfIdle();
    }

    /** Returns whether there is nothing here that a new actor would lack. */
    public boolean isIdle() {
        return !links.isConnected() && loop.isQuiet();
    }

    private void reportIfIdle() {
        if (isIdle()) {
            parent.idle(requestsSeen);
        }
    }
}
