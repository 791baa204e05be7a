package io.viceroy.internal.mesh.tls;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.typesafe.config.Config;
import io.viceroy.internal.link.RefusalLog;
import io.viceroy.internal.link.Token;
import io.viceroy.internal.link.Tokens;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.tls.AdmittedPeers.Peer;
import io.viceroy.internal.net.Hosts;
import io.viceroy.internal.net.tls.Identity;
import io.viceroy.internal.net.tls.TlsContexts;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Printable;
import java.io.IOException;
import java.net.Socket;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSession;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.X509ExtendedTrustManager;
import org.apache.pekko.remote.artery.tcp.SSLEngineProvider;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * Gives Artery its TLS engines, and judges each peer's {@link ShownChain}. Each connection has a context of its own, since a
 * shared one would resume sessions, and the JDK does not judge the peer of a resumed session again. Thread-safe.
 */
public final class MeshTls implements SSLEngineProvider {
    /** The key exchange that the JDK names to a trust manager under TLS 1.3. */
    private static final String AUTH_TYPE = "UNKNOWN";

    /** Asks the site's trust store about a chain. */
    private interface SiteCheck {
        /** Every process is a server. Beside a token, its certificate need not allow more than that. */
        SiteCheck AS_SERVER = (trust, chain) -> trust.checkServerTrusted(chain, AUTH_TYPE);

        SiteCheck AS_CLIENT = (trust, chain) -> trust.checkClientTrusted(chain, AUTH_TYPE);

        void check(X509ExtendedTrustManager trust, X509Certificate[] chain) throws CertificateException;
    }

    /** @param objection why this process would refuse the other */
    record Handshake(SSLSocket socket, ShownChain peer, Optional<String> objection) {}

    /** The tokens as they were last read, and the identity that proves them. */
    private record Credentials(List<Token> tokens, Identity identity) {}

    private final Tokens tokens;
    private final @Nullable SiteCertificates site;
    private final Identity own;
    private final String name;
    private final RefusalLog refusals = new RefusalLog(System::nanoTime);
    private final AdmittedPeers admitted;
    private final Map<Address, Integer> rejections = new ConcurrentHashMap<>();

    /** Why each dialed process was last refused. Artery dials it again every second, and one line says enough. */
    private final Map<Address, String> loggedReasons = new ConcurrentHashMap<>();

    private volatile @Nullable String lastRefusedCaller;

    /** Handshakes run on Artery's threads, which must not wait for a token file on a slow mount. */
    private volatile Credentials credentials;

    /** Makes the user's secret if that is the token, and throws if this process could admit nobody. */
    public MeshTls(MeshConfig config) {
        tokens = config.tokens();
        tokens.prepareToListen(Hosts.toBind(config.listen()).isLoopbackAddress());
        List<Token> current = tokens.current();
        if (!tokens.areOptional() && ShownChain.writers(current).findAny().isEmpty()) {
            throw misuse("a mesh needs a token that may write, and "
                    + (current.isEmpty() ? "this process has no token" : "this process's tokens are all read-only"));
        }
        Config tls = config.settings().getConfig("viceroy.tls");
        site = tls.getBoolean("enabled") ? SiteCertificates.load(tls) : null;
        name = "process " + ProcessHandle.current().pid() + " at "
                + config.advertise().host();
        own = site != null ? site.identity() : Identity.generate();
        credentials = new Credentials(current, ShownChain.withProofs(own, name, current));
        admitted = new AdmittedPeers(
                address -> TlsProbe.admittedChain(this, address),
                peer -> reject(peer, "its token has been removed, or made read-only"));
        // Now, as the JDK opens files for its first context, and a burst of peers may leave it no descriptor.
        var _ = TlsContexts.of(credentials.identity, TlsContexts.Trust.CHECKED_AFTERWARDS)
                .createSSLEngine();
    }

    /** Reads the tokens again, which blocks. */
    private synchronized Credentials refresh() {
        List<Token> current = tokens.current();
        if (!current.equals(credentials.tokens)) {
            credentials = new Credentials(current, ShownChain.withProofs(own, name, current));
        }
        return credentials;
    }

    @Override
    public SSLEngine createServerSSLEngine(String host, int port) {
        return engine(null);
    }

    @Override
    public SSLEngine createClientSSLEngine(String host, int port) {
        return engine(Address.parse(host + ":" + port));
    }

    /** @param dialed null for a connection that this process has accepted */
    private SSLEngine engine(@Nullable Address dialed) {
        CompletableFuture<SSLEngine> made = new CompletableFuture<>();
        SSLContext context =
                TlsContexts.of(credentials.identity, chain -> admit(new ShownChain(chain), made.join(), dialed));
        SSLEngine engine =
                dialed == null ? context.createSSLEngine() : context.createSSLEngine(dialed.host(), dialed.port());
        engine.setUseClientMode(dialed != null);
        engine.setSSLParameters(restrict(engine.getSSLParameters(), dialed != null));
        made.complete(engine);
        return engine;
    }

    private SSLParameters restrict(SSLParameters parameters, boolean dials) {
        parameters.setProtocols(new String[] {TlsContexts.PROTOCOL});
        parameters.setNeedClientAuth(!dials);
        if (dials && hasOnlyCertificates()) {
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
        }
        return parameters;
    }

    /** A token says more about a peer than its certificate's host names and usages do. */
    private boolean hasOnlyCertificates() {
        return site != null && tokens.areOptional();
    }

    private void admit(ShownChain peer, SSLEngine engine, @Nullable Address dialed) throws CertificateException {
        List<Token> current = credentials.tokens;
        SiteCheck strict = dialed == null
                ? SiteCheck.AS_CLIENT
                : (trust, chain) -> trust.checkServerTrusted(chain, AUTH_TYPE, engine);
        Optional<String> objection = objection(peer, current, hasOnlyCertificates() ? strict : SiteCheck.AS_SERVER);
        if (objection.isPresent()) {
            reject(new Peer(peer, dialed), objection.get());
            throw new CertificateException(objection.get());
        }
        if (dialed != null) {
            loggedReasons.remove(dialed);
        }
        if (!tokens.areOptional()) {
            admitted.add(engine, new Peer(peer, dialed), current);
        }
    }

    /** Artery does not say from which address a connection has come. */
    private void reject(Peer peer, String reason) {
        Address dialed = peer.dialed();
        if (dialed == null) {
            String caller =
                    "a peer of the mesh that calls itself " + peer.chain().claimedName();
            lastRefusedCaller = Printable.of(caller + ", as " + reason);
            refusals.refused(caller, reason);
        } else {
            rejections.merge(dialed, 1, Integer::sum);
            if (!reason.equals(loggedReasons.put(dialed, reason))) {
                refusals.refused("the mesh's peer at " + dialed, reason);
            }
        }
    }

    private Optional<String> objection(ShownChain peer, List<Token> current, SiteCheck siteCheck) {
        if (site != null) {
            try {
                siteCheck.check(site.trust(), peer.sitesPart());
            } catch (CertificateException e) {
                return Optional.of(
                        "it shows no certificate that viceroy.tls.trust-store vouches for: " + Failures.words(e));
            }
        }
        if (tokens.areOptional() || peer.provesOneOf(current)) {
            return Optional.empty();
        }
        return Optional.of((peer.hasProofCertificate()
                        ? "it proves none of this process's tokens that may write. "
                        : "it proves no token, so it is of an older release, which needs an upgrade, or is no process of a mesh. ")
                + tokens.advice());
    }

    /**
     * Shakes hands outside Artery. It shows this process's certificates even to a peer that it refuses, so that the peer too
     * can say whom it refuses.
     */
    Handshake shakeHands(Socket plain, Address dialed) throws IOException {
        CompletableFuture<SSLSocket> made = new CompletableFuture<>();
        CompletableFuture<Handshake> handshake = new CompletableFuture<>();
        SiteCheck siteCheck = hasOnlyCertificates()
                ? (trust, chain) -> trust.checkServerTrusted(chain, AUTH_TYPE, made.join())
                : SiteCheck.AS_SERVER;
        Credentials current = refresh();
        SSLContext context = TlsContexts.of(current.identity, chain -> {
            ShownChain peer = new ShownChain(chain);
            handshake.complete(new Handshake(made.join(), peer, objection(peer, current.tokens, siteCheck)));
        });
        SSLSocket socket =
                (SSLSocket) context.getSocketFactory().createSocket(plain, dialed.host(), dialed.port(), true);
        socket.setSSLParameters(restrict(socket.getSSLParameters(), true));
        made.complete(socket);
        socket.startHandshake();
        return handshake.join();
    }

    /** Returns whether a peer proves tokens, but none that would admit it. */
    boolean sharesNoTokenWith(ShownChain peer) {
        return !tokens.areOptional() && peer.hasProofCertificate() && !peer.provesOneOf(credentials.tokens);
    }

    /** Returns which process was last refused when it dialed this one, and why. */
    public Optional<String> lastRefusedCaller() {
        return Optional.ofNullable(lastRefusedCaller);
    }

    String advice() {
        return tokens.advice();
    }

    /** Takes up changed tokens, and ends the connections of peers whose token has been removed or made read-only. Blocks. */
    public void reviewPeers() {
        try {
            admitted.review(refresh().tokens);
        } catch (RuntimeException e) {
            // An exception would end all later reviews.
            Faults.report(e);
        }
    }

    /** Returns how often this process has refused, or ended for its token, a connection that it dialed to an address. */
    public int rejectionsOf(Address process) {
        return rejections.getOrDefault(process, 0);
    }

    @Override
    public Option<Throwable> verifyClientSession(String host, SSLSession session) {
        return Option.empty();
    }

    @Override
    public Option<Throwable> verifyServerSession(String host, SSLSession session) {
        return Option.empty();
    }
}
