package io.viceroy.internal.node;

import io.viceroy.internal.delta.Deltas;
import io.viceroy.internal.device.Devices;
import io.viceroy.internal.directory.Directory;
import io.viceroy.internal.directory.DirectoryCommand;
import io.viceroy.internal.directory.DirectoryMachine;
import io.viceroy.internal.directory.OwnDirectory;
import io.viceroy.internal.domain.Domains;
import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.engine.ProgressThreads;
import io.viceroy.internal.engine.Resolver;
import io.viceroy.internal.export.Exported;
import io.viceroy.internal.export.Exporter;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.link.Links;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.actor.Spawner;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.session.Candidates;
import io.viceroy.internal.session.LinkActorEvent;
import io.viceroy.internal.session.OwnerSession;
import io.viceroy.internal.session.PeerClient;
import io.viceroy.internal.session.Sample;
import io.viceroy.internal.snapshot.TakenVersions;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Transport;
import io.viceroy.wire.Access;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The parts of one node, put together and taken apart in order. Both of these block. */
public final class Node implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(Node.class);

    private final Environment environment;
    private final @Nullable Listening listening;
    private final Candidates candidates;
    private final Memory memory;
    private final Devices devices;
    private final Engine engine;
    private final Domains domains;
    private final Exporter exporter;
    private final Links links;
    private final Mailbox<DirectoryCommand> directory;
    private final OwnDirectory ownDirectory;
    private final AtomicReference<@Nullable Address> namedDirectory;
    private final StampBuffers stampBuffers;
    private final Sample sample;
    private final Deltas deltas;
    private final TakenVersions takenVersions = new TakenVersions();
    private boolean closed;

    public Node(NodeConfig config, List<Transport> transports, Executor blocking, Spawner spawner, Resolver resolver) {
        Preloading.run();
        namedDirectory = new AtomicReference<>(config.directory());
        environment = new Environment(config.settings(), blocking);
        listening = config.listen() == null ? null : Listening.open(environment, config, config.listen());
        domains = new Domains(environment, spawner);
        memory = new Memory(environment);
        try {
            candidates = Transports.open(
                    transports,
                    config.settings(),
                    config.links().encryption(),
                    listening == null ? null : listening.port(),
                    domains);
            exporter = new Exporter(environment, memory, spawner);
            directory = spawner.spawn(
                    "directory",
                    self -> new DirectoryMachine(environment, self, () -> Objects.toString(namedDirectory(), null)));
        } catch (RuntimeException | Error e) {
            close(domains);
            close(memory);
            if (listening != null) {
                listening.port().close();
            }
            environment.close();
            throw e;
        }
        devices = new Devices(memory, config.accelerators());
        engine = new Engine(
                environment,
                memory,
                resolver,
                new ProgressThreads(domain -> domains.actorOf(domain).environment()),
                domains::actorOf);
        engine.checkOverlapsWith(exporter::memoryOf);
        engine.traceFrom(config.slowTransfer());
        links = new Links(environment, config.links());
        ownDirectory = new OwnDirectory(directory);
        stampBuffers = new StampBuffers(memory);
        sample = new Sample(memory, this::exportForSet);
        deltas = new Deltas(
                config.deltas(),
                memory,
                environment.counters(),
                log -> exportForSet(log).handle());
        // Starts the clock's thread now, so that deadlines pass even when no more threads can be made.
        environment.after(Duration.ZERO, () -> {});
    }

    /** Starts to admit peers, if the node listens. */
    public void serve(Consumer<Link.Accepted> clients) {
        if (listening != null) {
            links.serve(listening.port(), new Links.Host(exporter.incarnation(), candidates::offered, clients));
            listening.port().start();
        }
    }

    public @Nullable String address() {
        return listening == null ? null : listening.advertised().toString();
    }

    /** Returns the address for an export's handle. */
    public String listeningAddress() {
        String address = address();
        if (address == null) {
            throw Failures.misuse("this node does not listen, so no peer could reach an export: set viceroy.listen");
        }
        return address;
    }

    /** Exports a part of a set's memory for reading. It belongs to the set, and so to no actor's scope. */
    public Exported exportForSet(LocalTensor tensor) {
        return environment.reclaimers().retrying(() -> exporter.export(listeningAddress(), null, tensor, Access.READ));
    }

    /** Returns the names of the transports that are open. */
    public List<String> transports() {
        return candidates.domains().stream().map(Domain::transport).distinct().toList();
    }

    public Deltas deltas() {
        return deltas;
    }

    public Environment environment() {
        return environment;
    }

    public Memory memory() {
        return memory;
    }

    public Devices devices() {
        return devices;
    }

    public Engine engine() {
        return engine;
    }

    public Exporter exporter() {
        return exporter;
    }

    public Directory ownDirectory() {
        return ownDirectory;
    }

    /** Returns the address of the directory to which the node reports its sets, unless that is its own. */
    public @Nullable Address namedDirectory() {
        return namedDirectory.get();
    }

    /** Has the sets that are opened from now on reported to a directory, unless the settings name one. */
    public void defaultToDirectory(Address address) {
        namedDirectory.compareAndSet(null, address);
    }

    public StampBuffers stampBuffers() {
        return stampBuffers;
    }

    public TakenVersions takenVersions() {
        return takenVersions;
    }

    public PeerClient.Setup clientSetup(Address owner) {
        return new PeerClient.Setup(owner.toString(), environment, engine, candidates, () -> {
            Faults.requireHeap();
            return links.dial(owner);
        });
    }

    public OwnerSession newSession(Link.Accepted client, Mailbox<LinkActorEvent> self) {
        return new OwnerSession(environment, self, exporter, domains, sample, directory, client);
    }

    /** Memory is freed only after all that could touch it has stopped: own transfers first, then the peers'. */
    @Override
    public synchronized void close() {
        if (closed) {
            return;
        }
        closed = true;
        if (listening != null) {
            close(listening.port());
        }
        close(engine);
        close(links);
        if (close(domains)) {
            close(exporter);
            close(memory);
        } else {
            exporter.abandon();
        }
        environment.close();
    }

    private static boolean close(AutoCloseable part) {
        try {
            part.close();
            return true;
        } catch (Exception | Error e) {
            log.error("Closing goes on, although {} failed", part.getClass().getSimpleName(), e);
            return false;
        }
    }
}
