package io.viceroy.internal.link;

import static io.viceroy.internal.link.Greeting.expect;
import static io.viceroy.internal.link.Greeting.refused;

import io.viceroy.internal.net.PolledSocket;
import io.viceroy.internal.net.Port;
import io.viceroy.internal.net.Purpose;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Message.Challenge;
import io.viceroy.internal.protocol.Message.Hello;
import io.viceroy.internal.protocol.Message.Proof;
import io.viceroy.internal.protocol.Message.Welcome;
import io.viceroy.internal.protocol.Problem;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.channels.SocketChannel;
import java.util.Optional;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** The owner's side of each greeting, which has a virtual thread to itself. Thread-safe. */
final class Admission {
    static final String NO_TOKEN = "the owner needs a token";
    static final String WRONG_TOKEN = "the owner does not accept the token";

    private final Links.Policy policy;
    private final Links links;
    private final Links.Host host;
    private final Greeting greeting;
    private final RefusalLog refusals;
    private final RightsWatch rights;

    Admission(Environment environment, Links.Policy policy, Links links, Links.Host host) {
        this.policy = policy;
        this.links = links;
        this.host = host;
        this.greeting = Greeting.of(policy);
        this.refusals = new RefusalLog(environment::nanoTime);
        this.rights = new RightsWatch(environment, policy.tokens());
    }

    void serve(Port port) {
        if (policy.demandsTlsOf(port.address().getAddress())) {
            // Now, as the JDK opens files for its first context, and a burst of clients may leave it no descriptor.
            policy.tls().forAccepting();
        }
        port.route(Purpose.CONTROL, this::admitPlain);
        port.route(Purpose.TLS_CONTROL, this::admitUnderTls);
    }

    private void admitPlain(SocketChannel socket) throws IOException {
        admit(socket, Frames.over(new PolledSocket(socket)), null);
    }

    private void admitUnderTls(SocketChannel socket) throws IOException {
        String from = socket.socket().getInetAddress().getHostAddress();
        Tls.Secured secured;
        try {
            secured = policy.tls().accept(new PolledSocket(socket));
        } catch (SSLException e) {
            refusals.refused(from, "TLS failed: " + Failures.words(e));
            throw e;
        }
        admit(socket, Frames.over(secured.socket()), secured.binding());
    }

    /** @param certificate the fingerprint of this node's, if the link is under TLS */
    private void admit(SocketChannel socket, Frames frames, @Nullable String certificate) throws IOException {
        InetAddress from = socket.socket().getInetAddress();
        String name = from.getHostAddress();
        boolean isWorthLogging = true;
        try {
            Hello hello = expect(Hello.class, frames.hear());
            name = hello.process() + " at " + name;
            if (certificate == null && policy.demandsTlsOf(from)) {
                // A client that can will now try TLS.
                isWorthLogging = !hello.capabilities().contains(Protocol.TLS_DATA);
                throw refused(
                        policy.tls().isOfSite()
                                ? "the owner needs TLS: set viceroy.tls.enabled"
                                : "the owner needs encryption: upgrade this node, or on a trusted network set viceroy.encryption=off on the owner");
            }
            Challenge challenge = greeting.challenge(hello);
            Link.Terms terms = greeting.terms(challenge, certificate != null);
            frames.say(challenge);
            Optional<String> binding = certificate != null ? Optional.of(certificate) : plainBinding(socket, challenge);
            Greeting.Claim claim = new Greeting.Claim(hello, challenge, expect(Proof.class, frames.hear()), binding);
            Greeting.Match match = judge(claim);
            SocketLink link = links.open(socket, frames, hello.silenceMillis());
            link.send(new Welcome(
                    match.ownersProof(),
                    host.incarnation(),
                    match.access(),
                    host.transports().get()));
            Link.Accepted accepted = new Link.Accepted(link, terms, name, match.access());
            rights.watch(accepted, claim, link.ending());
            host.clients().accept(accepted);
        } catch (ViceroyException refusal) {
            if (isWorthLogging) {
                boolean mayBeProxied = certificate == null && refusal.reason().equals(WRONG_TOKEN);
                refusals.refused(
                        name,
                        refusal.reason()
                                + (mayBeProxied ? " on a plain link. If a proxy is the cause, TLS comes next" : ""));
            }
            frames.say(new Message.Goodbye(Problem.of(refusal)));
            throw refusal;
        }
    }

    private Optional<String> plainBinding(SocketChannel socket, Challenge challenge) throws IOException {
        return greeting.mayBeUnbound(challenge)
                ? Optional.of("")
                : DirectConnection.name(socket.getRemoteAddress(), socket.getLocalAddress());
    }

    private Greeting.Match judge(Greeting.Claim claim) {
        return claim.match(policy.tokens().current()).orElseGet(() -> {
            if (!policy.tokens().areOptional()) {
                if (claim.proof().proofs().isEmpty()) {
                    throw refused(NO_TOKEN);
                }
                boolean isTooOld = !claim.hello().capabilities().contains(Protocol.TLS_DATA)
                        && policy.encryption() != Encryption.OFF;
                throw refused(
                        isTooOld
                                ? WRONG_TOKEN + " of a client of this release, unless it has viceroy.encryption=off"
                                : WRONG_TOKEN);
            }
            return new Greeting.Match(Access.READ_WRITE, "");
        });
    }
}
