package io.viceroy.internal.mesh.tls;

import io.viceroy.internal.net.Connector;
import io.viceroy.internal.net.PolledSocket;
import io.viceroy.internal.net.Sockets;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Optional;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLSocket;

/** Shakes hands with a process of a mesh to learn how that goes. Artery only tries again, and tells nobody why. */
public final class TlsProbe {
    /** What a plain connection to Artery begins with: its magic word, and the number of its control stream. */
    private static final byte[] PLAIN_OPENING = {'A', 'K', 'K', 'A', 1};

    /** A worker that is starting afresh may once hang up and then be silent, as an older release does. */
    private static final int ROUNDS = 2;

    private static final Duration TIME_TO_PROVE_AGAIN = Duration.ofSeconds(4);

    private final MeshTls tls;
    private final Address peer;
    private final Duration patience;

    private TlsProbe(MeshTls tls, Address peer, Duration patience) {
        this.tls = tls;
        this.peer = peer;
        this.patience = patience;
    }

    /**
     * Returns who refuses whom and why, if that is certain. A process that is slow or is restarting has refused nobody.
     *
     * @param role what the peer is called, such as "worker"
     */
    public static Optional<String> refusal(MeshTls tls, String role, Address peer, Duration patience) {
        TlsProbe probe = new TlsProbe(tls, peer, patience);
        for (int round = 0; round < ROUNDS; round++) {
            try {
                return probe.ask(socket -> probe.underTls(socket, role));
            } catch (IOException e) {
                if (e instanceof SocketTimeoutException || !probe.speaksPlainArtery()) {
                    return Optional.empty();
                }
            }
        }
        return Optional.of(("the %s at %s does not speak TLS, so it is of an older release: upgrade it. It then"
                        + " needs this process's token. %s")
                .formatted(role, peer, tls.advice()));
    }

    /** Returns what the process at an address shows now, if it answers and this process would admit it. */
    static Optional<ShownChain> admittedChain(MeshTls tls, Address process) {
        try {
            MeshTls.Handshake handshake = new TlsProbe(tls, process, TIME_TO_PROVE_AGAIN)
                    .ask(socket -> tls.shakeHands(new PolledSocket(socket), process));
            return handshake.objection().isEmpty() ? Optional.of(handshake.peer()) : Optional.empty();
        } catch (IOException | ViceroyException _) {
            return Optional.empty();
        }
    }

    private <T> T ask(Connector.Opening<T> question) throws IOException {
        Connector.Connection<T> connection = new Connector<>(peer, patience, socket -> {
                    socket.socket().setSoTimeout(Math.clamp(patience.toMillis() / 2, 1, Integer.MAX_VALUE));
                    return question.exchange(socket);
                })
                .connect();
        Sockets.close(connection.socket());
        return connection.answer();
    }

    private Optional<String> underTls(SocketChannel socket, String role) throws IOException {
        MeshTls.Handshake handshake;
        try {
            handshake = tls.shakeHands(new PolledSocket(socket), peer);
        } catch (SSLHandshakeException e) {
            if (!isAlert(e)) {
                throw e;
            }
            return Optional.of("the %s at %s takes no TLS 1.3 from this process, so it may be of an older release: %s"
                    .formatted(role, peer, Failures.words(e)));
        }
        boolean refusesUs = refusesUs(handshake.socket());
        // Either of the two may have the wrong token.
        if (tls.sharesNoTokenWith(handshake.peer())) {
            return Optional.of("this process and the %s at %s have no token in common that may write. %s"
                    .formatted(role, peer, tls.advice()));
        }
        if (handshake.objection().isPresent()) {
            return Optional.of("the %s at %s is refused, as %s"
                    .formatted(role, peer, handshake.objection().get()));
        }
        return refusesUs
                ? Optional.of(
                        ("the %s at %s refuses this process, and its log says why. It needs a token in common that may"
                                        + " write, and with viceroy.tls a certificate that it trusts. %s")
                                .formatted(role, peer, tls.advice()))
                : Optional.empty();
    }

    /** Under TLS 1.3 a client finishes first, and hears of a refusal only when it reads. */
    private static boolean refusesUs(SSLSocket socket) {
        try {
            var _ = socket.getInputStream().read();
            return false;
        } catch (IOException e) {
            return isAlert(e);
        }
    }

    /** The JDK gives a cause to a handshake that failed because its connection did, and none to the peer's alert. */
    private static boolean isAlert(IOException failure) {
        return failure instanceof SSLHandshakeException
                && failure.getCause() == null
                && failure.getSuppressed().length == 0;
    }

    /** A proxy with no worker behind it yet hangs up on TLS too, but only plain Artery waits for more after this opening. */
    private boolean speaksPlainArtery() {
        try {
            return ask(socket -> {
                Socket plain = new PolledSocket(socket);
                plain.getOutputStream().write(PLAIN_OPENING);
                try {
                    var _ = plain.getInputStream().read();
                    return false;
                } catch (SocketTimeoutException _) {
                    return true;
                }
            });
        } catch (IOException _) {
            return false;
        }
    }
}
