package io.viceroy.internal.link;

import static io.viceroy.internal.link.Greeting.expect;
import static io.viceroy.internal.link.Greeting.refused;

import io.viceroy.internal.net.Connector;
import io.viceroy.internal.net.PolledSocket;
import io.viceroy.internal.net.Purpose;
import io.viceroy.internal.net.Sockets;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Message.Challenge;
import io.viceroy.internal.protocol.Message.Hello;
import io.viceroy.internal.protocol.Message.Welcome;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The client's side of one greeting, on a virtual thread. It begins under TLS if this node demands that. If it begins plain
 * and is refused, it tries TLS, since the owner may demand that or a proxy may stand between. It never goes the other way.
 */
final class Dial {
    /** The first half of a greeting, which shows that a node has answered. */
    private record Challenged(
            Frames frames,
            Hello hello,
            Challenge challenge,
            @Nullable String certificate) {}

    private final Environment environment;
    private final Links.Policy policy;
    private final Links links;
    private final Address owner;
    private final Greeting greeting;
    private final CompletableFuture<Link.Dialed> dialed = new CompletableFuture<>();
    private final CompletableFuture<ViceroyException> givingUp = new CompletableFuture<>();
    private volatile boolean wasPlain;
    private volatile @Nullable Connector<Challenged> connector;

    Dial(Environment environment, Links.Policy policy, Links links, Address owner) {
        this.environment = environment;
        this.policy = policy;
        this.links = links;
        this.owner = owner;
        this.greeting = Greeting.of(policy);
    }

    CompletableFuture<Link.Dialed> start() {
        Alarm deadline = environment.after(environment.settings().timeout(), () -> givingUp.complete(noAnswer()));
        Futures.onEnd(givingUp, (cause, _) -> dialed.completeExceptionally(cause));
        Futures.onEnd(dialed, (_, _) -> deadline.cancel());
        links.endWithNode(givingUp, dialed);
        Threads.virtual("dialing", this::run, fault -> givingUp.complete(Failures.typed(fault, Kind.PEER_LOST)));
        return dialed;
    }

    private void run() {
        try {
            Link.Dialed greeted = greetAtBest();
            if (!dialed.complete(greeted)) {
                greeted.link().close(noAnswer());
            }
        } catch (SocketTimeoutException e) {
            givingUp.complete(noAnswer());
        } catch (IOException e) {
            givingUp.complete(new ViceroyException(Kind.PEER_LOST, "cannot connect: " + Failures.words(e), e));
        } catch (RuntimeException e) {
            givingUp.complete(withAdvice(Failures.typed(e, Kind.PEER_LOST)));
        }
    }

    private Link.Dialed greetAtBest() throws IOException {
        try {
            return greet(false);
        } catch (ViceroyException refusal) {
            if (!wasPlain || refusal.kind() != Kind.REFUSED) {
                throw refusal;
            }
            try {
                return greet(true);
            } catch (ViceroyException underTls) {
                // An older release hangs up on TLS, and then its first answer says more.
                throw underTls.getCause() instanceof IOException ? refusal : underTls;
            }
        }
    }

    private Link.Dialed greet(boolean insistsOnTls) throws IOException {
        Connector<Challenged> attempt =
                new Connector<>(owner, environment.settings().timeout(), socket -> open(socket, insistsOnTls));
        connector = attempt;
        Futures.onEnd(givingUp, (_, _) -> attempt.abandon());
        Connector.Connection<Challenged> connection = attempt.connect();
        Futures.onEnd(givingUp, (_, _) -> Sockets.close(connection.socket()));
        try {
            return prove(connection);
        } catch (ViceroyException e) {
            Sockets.close(connection.socket());
            throw e;
        }
    }

    private Challenged open(SocketChannel socket, boolean insistsOnTls) throws IOException {
        boolean isUnderTls = insistsOnTls || policy.demandsTlsOf(socket.socket().getInetAddress());
        if (!isUnderTls) {
            wasPlain = true;
        }
        try {
            (isUnderTls ? Purpose.TLS_CONTROL : Purpose.CONTROL).write(socket);
            Tls.Secured secured = isUnderTls ? policy.tls().dial(new PolledSocket(socket), owner) : null;
            Frames frames = Frames.over(secured != null ? secured.socket() : new PolledSocket(socket));
            Hello hello = greeting.hello("process " + ProcessHandle.current().pid());
            frames.say(hello);
            return new Challenged(
                    frames, hello, expect(Challenge.class, frames.hear()), secured == null ? null : secured.binding());
        } catch (ProtocolException e) {
            throw new ViceroyException(
                    Kind.PEER_LOST, "a program that is not a Viceroy node answers there: check the port", e);
        } catch (IOException e) {
            String what = isUnderTls
                    ? "it hung up on TLS, so it is closing, is not a node, or is of a release that cannot encrypt: upgrade it, or on a trusted network set viceroy.encryption=off here. "
                    : "it hung up without a greeting, so it is closing or is not a node. ";
            throw new ViceroyException(Kind.PEER_LOST, what + ProgramAtPort.MESH_PORT_ADVICE, e);
        }
    }

    private String binding(SocketChannel socket, Challenged half) throws IOException {
        if (half.certificate != null) {
            return half.certificate;
        }
        if (greeting.mayBeUnbound(half.challenge)) {
            return "";
        }
        return DirectConnection.name(socket.getLocalAddress(), socket.getRemoteAddress())
                .orElseThrow(
                        () -> refused("this host cannot tell a direct connection from a relayed one, so it needs TLS"));
    }

    private Link.Dialed prove(Connector.Connection<Challenged> connection) throws IOException {
        Challenged half = connection.answer();
        Link.Terms terms = greeting.terms(half.challenge, half.certificate != null);
        String binding = binding(connection.socket(), half);
        List<Token> tokens = policy.tokens().current();
        half.frames.say(Greeting.proof(half.hello, half.challenge, tokens, binding));
        Message answer = half.frames.hear();
        boolean ownerIsTooOld = !terms.include(Protocol.TLS_DATA) && !greeting.mayBeUnbound(half.challenge);
        if (ownerIsTooOld && answer instanceof Message.Goodbye goodbye) {
            throw refused(goodbye.problem().reason()
                    + ". It is of an older release: upgrade it, or set viceroy.encryption=off here");
        }
        Welcome welcome = expect(Welcome.class, answer);
        boolean isProved = Greeting.isOwnerProved(half.hello, half.challenge, welcome, tokens, binding);
        // A site's certificate says who the owner is, so with that only a token that was given must be proved too.
        boolean isKnown =
                isProved || (policy.tls().isOfSite() && !policy.tokens().wereGiven());
        if (!isKnown && !policy.tokens().areOptional()) {
            throw refused(
                    policy.tokens().wereGiven()
                            ? "this node has a token, and the owner did not prove that it has it too"
                            : "the owner did not prove that it has this user's secret, so it could be anyone. To use an owner that has no token, set --insecure (viceroy.insecure) here too");
        }
        Link link = links.open(connection.socket(), half.frames, half.challenge.silenceMillis());
        return new Link.Dialed(
                link,
                terms,
                connection.address(),
                welcome.incarnation(),
                welcome.access(),
                welcome.transports(),
                isKnown);
    }

    private ViceroyException withAdvice(ViceroyException failure) {
        boolean isOfTheToken =
                failure.reason().equals(Admission.NO_TOKEN) || failure.reason().equals(Admission.WRONG_TOKEN);
        return isOfTheToken ? refused(failure.reason() + ". " + policy.tokens().advice()) : failure;
    }

    private ViceroyException noAnswer() {
        String reason =
                "no answer within " + Failures.words(environment.settings().timeout());
        Connector<?> last = connector;
        return new ViceroyException(
                Kind.TIMEOUT,
                last != null && last.wasAccepted()
                        ? reason + ", though the port is open: its process is frozen, or is not a node"
                        : reason);
    }
}
