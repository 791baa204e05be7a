package io.viceroy.internal.transport.ucx;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.PosixHandlers;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.contract.Link;
import io.viceroy.internal.transport.contract.Rig;
import io.viceroy.testing.NullChecks;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What UCX must not do to its process. Runs first in a JVM of its own for each version. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class LibraryCases {
    static final String VERSION_VARIABLE = "EXPECTED_UCX_VERSION";

    private static final DeviceScope LOOPBACK = new DeviceScope(List.of(new Resource("tcp", "lo")), false, _ -> true);
    private static final String LISTENING = "0A";

    private static Rig rig(Transport transport) throws IOException {
        return new Rig(transport, TestSettings::environment, true);
    }

    @Test
    @Order(0)
    void theJvmKeepsItsSignals() throws IOException {
        List<Long> handlers = PosixHandlers.handlers();
        assertThat(Files.readString(Path.of("/proc/self/maps"))).doesNotContain("libucp");

        try (Rig rig = rig(new UcxTransport())) {
            rig.assertStillWorks();

            assertThat(rig.owner().domain().description()).startsWith("ucx " + System.getenv(VERSION_VARIABLE));
            assertThat(PosixHandlers.handlers()).isEqualTo(handlers);
            NullChecks.survive();
            rig.assertStillWorks();
        }
    }

    @Test
    void aRegistrationIsCountedAsFreeOnlyWhereItIsPassedAlong() throws NativeException {
        SymbolLookup _ = Ucp.load();

        long value = NativeFunction.libc(
                        "getenv", NativeFunction.Failure.NEVER, FunctionDescriptor.of(ADDRESS, ADDRESS))
                .call("UCX_IB_MEM_REG_OVERHEAD");

        assertThat(NativeFunction.text(value))
                .isEqualTo(System.getenv(VERSION_VARIABLE).equals("1.13") ? "" : "0us");
    }

    @Test
    void aContextHasOnlyWhatItsScopeAllows() {
        Ucp ucp = new Ucp(Ucp.LIBRARY.load());

        assertThat(Context.survey(ucp)).containsAll(LOOPBACK.resources()).anyMatch(resource -> !resource.isTcp());
        try (Context context = Context.open(ucp, LOOPBACK)) {
            assertThat(context.resources()).isEqualTo(LOOPBACK.resources());
        }
    }

    @Test
    void bothEndsListenOnLoopbackAloneAndOnlyWhileTheChannelLives() throws IOException {
        try (Rig rig = rig(new UcxTransport())) {
            List<String> nodesOwn = listeners();
            Link link = rig.connect();

            List<String> added = listeners();
            added.removeAll(nodesOwn);
            assertThat(added).hasSize(2).allMatch(address -> address.startsWith("0100007F:"));

            link.driver().stop();
            link.fenceAtOwner();
            assertThat(listeners()).isEqualTo(nodesOwn);
        }
    }

    /** Returns this process's listening sockets, as the kernel writes their addresses. */
    private static List<String> listeners() throws IOException {
        Set<String> own = new HashSet<>();
        for (File descriptor : new File("/proc/self/fd").listFiles()) {
            try {
                own.add(Files.readSymbolicLink(descriptor.toPath()).toString());
            } catch (NoSuchFileException ignored) {
                // The listing's own.
            }
        }
        List<String> addresses = new ArrayList<>();
        for (File table : new File("/proc/self/net").listFiles((_, name) -> name.matches("tcp6?"))) {
            Files.readAllLines(table.toPath()).stream()
                    .map(line -> line.strip().split(" +", -1))
                    .filter(words -> words[3].equals(LISTENING) && own.contains("socket:[" + words[9] + "]"))
                    .forEach(words -> addresses.add(words[1]));
        }
        return addresses;
    }

    @Test
    void connectingToAWorkerThatNobodyDrivesEndsAtTheTimeout() {
        try (Context context = Context.open(new Ucp(Ucp.LIBRARY.load()), LOOPBACK);
                Teardown teardown = Teardown.make("two workers", made -> made)) {
            ConnectionInfo info = infoOf(new Worker(context, teardown));
            Channel channel = new UcxChannel(context, UUID.randomUUID(), "", Duration.ofMillis(100), teardown);

            assertThatThrownBy(() -> channel.connect(info)).hasMessageContaining("no answer within 100 ms");
        }
    }

    private static ConnectionInfo.Ucx infoOf(Worker worker) {
        return new ConnectionInfo.Ucx(UUID.randomUUID(), false, "", worker.address());
    }

    /** Which side wins UCX's simultaneous connect is random, so each point is tried several times. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void eitherEndMayVanishAtAnyPointOfTheHandshake(boolean ownerGoesFirst) throws IOException {
        try (Context context = Context.open(new Ucp(Ucp.LIBRARY.load()), LOOPBACK)) {
            for (int round = 0; round < 48; round++) {
                try (Teardown atClient = Teardown.make("a client", made -> made);
                        Teardown atOwner = Teardown.make("an owner", made -> made)) {
                    Worker client = new Worker(context, atClient);
                    UcxResponder owner =
                            new UcxResponder(context, UUID.randomUUID(), infoOf(client), new StagedExports(), atOwner);
                    Endpoint endpoint = new Endpoint(context, client, ((ConnectionInfo.Ucx) owner.info()).worker());
                    MessageOperations questions = new MessageOperations(endpoint);
                    questions.probe();
                    for (int turn = 0; turn < round % 24; turn++) {
                        (turn % 2 == 0 ? client : owner.worker()).progress();
                        questions.reap();
                    }

                    (ownerGoesFirst ? atOwner : atClient).close();

                    Worker survivor = ownerGoesFirst ? client : owner.worker();
                    Link.await("the survivor to rest", () -> !survivor.progress() && survivor.arm());
                    assertThat(owner.fence()).isTrue();
                }
            }
        }
    }

    /** Its socket is full, a message is half sent, and another has arrived. UCX's zero-copy sends abort on that. */
    @Test
    void anOwnerOutlivesAClientThatLeavesItsAnswersUnread() throws IOException {
        try (Arena arena = Arena.ofConfined();
                Context context = Context.open(new Ucp(Ucp.LIBRARY.load()), LOOPBACK);
                Teardown atOwner = Teardown.make("an owner", made -> made);
                Teardown atClient = Teardown.make("a client", made -> made)) {
            long address = arena.allocate(Messages.MAX_PAYLOAD_BYTES).address();
            Worker client = new Worker(context, atClient);
            UcxResponder owner =
                    new UcxResponder(context, UUID.randomUUID(), infoOf(client), new StagedExports(), atOwner);
            Endpoint endpoint = new Endpoint(context, client, ((ConnectionInfo.Ucx) owner.info()).worker());
            AtomicInteger answers = new AtomicInteger();
            Messages messages = new Messages(endpoint, (_, _, _, _, _) -> answers.incrementAndGet());
            messages.send(0, address, 0, 0, 0);
            Link.await("the first answer", () -> {
                client.progress();
                owner.worker().progress();
                return answers.get() == 1;
            });

            for (int operation = 1; operation < Operations.DEPTH; operation++) {
                owner.worker().progress();
                messages.send(operation, address, Messages.MAX_PAYLOAD_BYTES, 0, 0);
            }
            atClient.close();

            Link.await(
                    "the owner to rest",
                    () -> !owner.worker().progress() && owner.worker().arm());
        }
    }

    @Test
    void aFailureAtAnyStepIsTheOneReportedAndLeaksNothing() {
        Tap tap = new Tap();
        Set<String> failedSteps = new HashSet<>(failEachStep(tap, new UcxTransport(() -> tap)));
        failedSteps.addAll(failEachStep(tap, new Emulated(tap, "tcp", "lo")));

        assertThat(failedSteps).isEqualTo(Tap.steps());
    }

    private static Set<String> failEachStep(Tap tap, Transport transport) {
        Set<String> failedSteps = new HashSet<>();
        for (int steps = 0; ; steps++) {
            tap.failAfter(steps);

            Throwable failure = catchThrowable(() -> {
                try (Rig rig = rig(transport)) {
                    rig.assertCopies(rig.connect(), Direction.WRITE, rig.expose(64, Access.READ_WRITE));
                }
            });

            assertThat(tap.alive()).as("left after %s failed", tap.failed()).isEmpty();
            if (tap.failed() == null) {
                assertThat(failure).isNull();
                return failedSteps;
            }
            assertThat(failure).hasMessageContaining(tap.failed() + ": Out of memory");
            failedSteps.add(tap.failed());
        }
    }
}
