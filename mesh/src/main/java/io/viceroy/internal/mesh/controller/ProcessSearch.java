package io.viceroy.internal.mesh.controller;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.link.ProgramAtPort;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.tls.TlsProbe;
import io.viceroy.internal.net.Connector;
import io.viceroy.internal.net.Sockets;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/** Looks for the worker or controller at an address that a user gave, however it is spelled, and says why none is found. */
public final class ProcessSearch {
    public static final Duration ATTEMPT = Duration.ofSeconds(2);

    private static final Duration LEAST_PATIENCE = Duration.ofMillis(250);

    private final MeshSystem meshSystem;
    private final String role;
    private final String advice;
    private final Address given;
    private final Set<Address> dialed = ConcurrentHashMap.newKeySet();
    private volatile CompletableFuture<ActorRef<Envelope>> found = new CompletableFuture<>();
    private volatile @Nullable Address advertised;
    private volatile @Nullable String obstacle;

    private ProcessSearch(MeshSystem meshSystem, Address given, String role, String advice) {
        this.meshSystem = meshSystem;
        this.given = given;
        this.role = role;
        this.advice = advice;
    }

    static ProcessSearch forWorker(MeshSystem meshSystem, Address given) {
        return new ProcessSearch(meshSystem, given, "worker", "Attach to the address that `viceroy worker` printed");
    }

    public static ProcessSearch forController(MeshSystem meshSystem, Address given) {
        return new ProcessSearch(meshSystem, given, "controller", "Join the address that Controller.address() returns");
    }

    /** Makes one attempt, whose result stays incomplete unless the process answers. */
    public CompletableFuture<ActorRef<Envelope>> attempt() {
        found = new CompletableFuture<>();
        for (Address spelling : spellings()) {
            dialed.add(spelling);
            ask(spelling);
        }
        return found;
    }

    public void heard(Envelope.Alias alias) {
        if (dialed.contains(alias.dialed())) {
            advertised = alias.advertised();
            ask(alias.advertised());
        }
    }

    private void ask(Address spelling) {
        Futures.onEnd(meshSystem.find(spelling, ATTEMPT), (inbox, failure) -> {
            if (failure == null) {
                found.complete(inbox);
            }
        });
    }

    /** Artery dials only one address of a name, so each of the others is dialed as an IP address. */
    private List<Address> spellings() {
        try {
            InetAddress[] all = InetAddress.getAllByName(given.host());
            return all.length == 1
                    ? List.of(given)
                    : Stream.concat(
                                    Stream.of(given),
                                    Arrays.stream(all).map(each -> new Address(each.getHostAddress(), given.port())))
                            .toList();
        } catch (UnknownHostException _) {
            // A scheduler may add the name only when the process has started.
            return List.of();
        }
    }

    /** Finds out why an attempt has failed, and throws if waiting cannot help. */
    public void investigate() {
        Duration patience = Timeouts.forCaller(ATTEMPT);
        // In less time it would only seem that nothing answers.
        if (patience.compareTo(LEAST_PATIENCE) < 0) {
            return;
        }
        try {
            Connector.Connection<ProgramAtPort> connection = new Connector<>(
                            given, patience, socket -> ProgramAtPort.of(socket, patience.dividedBy(2)))
                    .connect();
            Sockets.close(connection.socket());
            obstacle = switch (connection.answer()) {
                case NODE -> throw misuse(given + " is the port of a node, which serves tensors. " + advice);
                case OTHER_PROGRAM ->
                    throw misuse("a program that is not a " + role + " answers at " + given + ": check the port");
                case UNKNOWN -> "the port is open";
            };
        } catch (IOException e) {
            obstacle = Failures.words(e);
            return;
        }
        // A shorter wait could take a worker that is slow to hang up for one that speaks no TLS.
        if (Timeouts.forCaller(ATTEMPT).equals(ATTEMPT)) {
            TlsProbe.refusal(meshSystem.tls(), role, given, ATTEMPT).ifPresent(refusal -> {
                throw new ViceroyException(Kind.REFUSED, refusal);
            });
        }
    }

    public MeshProblem failure() {
        Address other = advertised;
        return MeshProblem.of(
                Kind.TIMEOUT,
                other != null
                        ? "the %s at %s advertises %s, where it does not answer: give it another --advertise"
                                .formatted(role, given, other)
                        : "no %s answers at %s%s. It must be running and able to dial %s"
                                .formatted(
                                        role,
                                        given,
                                        obstacle == null ? "" : " (" + obstacle + ")",
                                        meshSystem.address()));
    }
}
