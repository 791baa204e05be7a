package io.viceroy.internal.session;

import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Alarm;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** All that a node asks of one address. It dials at first need, and again whenever the link has been lost. */
public final class Dialer {
    private final String address;
    private final Loop loop;
    private final Engine engine;
    private final Candidates candidates;
    private final Supplier<CompletableFuture<Link.Dialed>> dial;
    private @Nullable CompletableFuture<Session> dialing;
    private @Nullable Session session;

    public Dialer(
            String address,
            Loop loop,
            Engine engine,
            Candidates candidates,
            Supplier<CompletableFuture<Link.Dialed>> dial) {
        this.address = address;
        this.loop = loop;
        this.engine = engine;
        this.candidates = candidates;
        this.dial = dial;
    }

    public CompletableFuture<RemoteTensor> lookup(String name) {
        return ask(number -> new Message.Lookup(number, name), Message.Found.class)
                .thenApply(found -> asDialed(found.handle()));
    }

    public CompletableFuture<List<RemoteTensor>> list() {
        return listAfter("", new ArrayList<>());
    }

    private CompletableFuture<List<RemoteTensor>> listAfter(String name, List<RemoteTensor> handles) {
        return ask(number -> new Message.ListNames(number, name), Message.Listing.class)
                .thenCompose(page -> {
                    page.handles().forEach(handle -> handles.add(asDialed(handle)));
                    // A page that does not advance would be asked for without end.
                    return page.more() && handles.getLast().name().compareTo(name) > 0
                            ? listAfter(handles.getLast().name(), handles)
                            : CompletableFuture.completedFuture(List.copyOf(handles));
                });
    }

    public CompletableFuture<Map<String, Long>> stats() {
        return ask(Message.GetStats::new, Message.Stats.class).thenApply(Message.Stats::values);
    }

    public CompletableFuture<Resolution> resolve(int rail, List<RemoteTensor> handles) {
        return withSession(open -> open.resolve(rail, handles));
    }

    /** Sends a signal, at most once. Returns its outcome. */
    public CompletableFuture<Long> send(Signal signal) {
        Futures.onEnd(withSession(open -> open.signals().prepare(signal.handle())), (line, failure) -> {
            if (failure != null) {
                signal.fail(Failures.typed(failure, Kind.PEER_LOST));
            } else if (line.isOpen()) {
                line.send(signal);
            } else if (!signal.outcome().isDone()) {
                CompletableFuture<Long> _ = send(signal);
            }
        });
        return signal.outcome();
    }

    /** Returns one page of the description of a versioned set. */
    public CompletableFuture<Message.Described> describe(String name, int from) {
        return ask(number -> new Message.Describe(number, name, from), Message.Described.class);
    }

    public CompletableFuture<List<Long>> versions(UUID set) {
        return ask(number -> new Message.ListVersions(number, set), Message.Versions.class)
                .thenApply(Message.Versions::numbers);
    }

    /**
     * Pins a version. This has no deadline.
     *
     * @param unpinned what the caller completes to end the pin, or the wait for it
     */
    public CompletableFuture<Message.Pinned> pin(LongFunction<Message.Pin> pin, CompletableFuture<?> unpinned) {
        return withSession(open -> {
            long number = open.calls().reserve();
            CompletableFuture<Message.Reply> reply = open.calls().sendAtOnce(pin.apply(number));
            Link link = open.owner().link();
            Futures.onEnd(unpinned, (_, _) -> link.send(new Message.Unpin(number)));
            return reply.thenApply(answer -> Calls.expect(answer, Message.Pinned.class));
        });
    }

    /** The address that led here works through a proxy or a port-forward, where the advertised one may not. */
    private RemoteTensor asDialed(RemoteTensor handle) {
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
        CompletableFuture<R> reply = withSession(open -> open.calls().call(request, type));
        Settings settings = loop.environment().settings();
        Alarm deadline = loop.after(settings.timeout(), () -> reply.completeExceptionally(Calls.noAnswer(settings)));
        Futures.onEnd(reply, (_, _) -> deadline.cancel());
        return reply;
    }

    /** A link that has died shows it only when used, so work that ends with its link gets one more try on a new one. */
    private <T> CompletableFuture<T> withSession(Function<Session, CompletableFuture<T>> work) {
        return session()
                .thenCompose(first -> work.apply(first)
                        .exceptionallyCompose(failure -> first.hasEnded()
                                ? session().thenCompose(work)
                                : CompletableFuture.failedFuture(failure)));
    }

    private CompletableFuture<Session> session() {
        if (session != null && !session.hasEnded()) {
            return CompletableFuture.completedFuture(session);
        }
        if (dialing == null || dialing.isDone()) {
            dialing = loop.receive(dial.get()).thenApply(this::begin);
        }
        return dialing;
    }

    private Session begin(Link.Dialed dialed) {
        Session begun = new Session(loop, engine, candidates, dialed);
        session = begun;
        dialed.link().listen(loop.mailbox(), begun);
        return begun;
    }

    /** Returns whether there is nothing here that a new dialer would lack. */
    public boolean isIdle() {
        return (session == null || session.hasEnded()) && loop.isQuiet();
    }

    /** Ends the link, and all that rests on it. The next request dials again. */
    public void hangUp(ViceroyException cause) {
        if (session != null) {
            session.closed(cause);
        }
    }
}
