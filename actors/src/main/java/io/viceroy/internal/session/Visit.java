package io.viceroy.internal.session;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.link.Links;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongFunction;

/** A bare control link to a live node, which learns what ways to that node there are to try. For one thread. */
public final class Visit implements AutoCloseable {
    private final Address address;
    private final Environment environment;
    private final Links links;
    private final Link.Dialed owner;
    private final CompletableFuture<Message> closed = new CompletableFuture<>();
    private volatile CompletableFuture<Message> reply = new CompletableFuture<>();
    private long requests;

    public Visit(Settings settings, Links.Policy policy, Address address) {
        this.address = address;
        environment = new Environment(settings, Thread::startVirtualThread);
        links = new Links(environment, policy);
        try {
            owner = Futures.await(links.dial(address));
            if (!owner.terms().include(Protocol.CARDS)) {
                throw new ViceroyException(
                        Kind.REFUSED, "it is of a release that cannot be examined: upgrade it, or use 'viceroy bench'");
            }
        } catch (ViceroyException e) {
            close();
            throw FailureDetails.at(e, address.toString(), null);
        }
        owner.link().listen(this::hear);
    }

    private void hear(Link.Event event) {
        switch (event) {
            case Link.Received received -> {
                event.link().acknowledge();
                reply.complete(received.message());
            }
            case Link.Closed end -> closed.completeExceptionally(end.cause());
        }
    }

    /** Returns the transports that the node offers, in its order of preference. */
    public List<String> transports() {
        return owner.transports();
    }

    public boolean encryptsData() {
        return owner.terms().encryptsData();
    }

    /** Returns the NICs on which the node has a transport. */
    public List<String> cards(String transport) {
        return ask(number -> new Message.ListCards(number, transport), Message.Cards.class)
                .names();
    }

    /** Returns the node's {@link Sample}, which lasts until this closes. */
    public RemoteTensor sample() {
        RemoteTensor handle = ask(Message.GetSample::new, Message.Found.class).handle();
        return PeerClient.asDialed(handle, address.toString());
    }

    private <R extends Message.Reply> R ask(LongFunction<Message.Request> request, Class<R> type) {
        CompletableFuture<Message> answer = new CompletableFuture<>();
        reply = answer;
        Futures.pipe(closed, answer);
        owner.link().send(request.apply(++requests));
        try {
            Settings settings = environment.settings();
            return Calls.expect(Futures.await(answer, settings.timeout(), () -> Calls.noAnswer(settings)), type);
        } catch (ViceroyException e) {
            throw FailureDetails.at(e, address.toString(), null);
        }
    }

    @Override
    public void close() {
        links.close();
        environment.close();
    }
}
