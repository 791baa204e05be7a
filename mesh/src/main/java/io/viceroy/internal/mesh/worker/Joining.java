package io.viceroy.internal.mesh.worker;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.Deadline;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.net.Hosts;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Printable;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** The controller that a worker dials, and the rank that it asks for. */
public record Joining(Address controller, int rank) {
    /** torchrun, Slurm and an indexed Kubernetes job set these. Where they are nested, the innermost comes first. */
    private static final List<String> RANK_VARIABLES = List.of("RANK", "SLURM_PROCID", "JOB_COMPLETION_INDEX");

    private static final Duration RETRY_PAUSE = Duration.ofSeconds(1);

    public Joining {
        MeshConfig.dialable(controller);
        if (rank < 0) {
            throw misuse("a rank counts from 0, and cannot be " + rank);
        }
    }

    public static int rankIn(Map<String, String> environment) {
        String name = RANK_VARIABLES.stream()
                .filter(each -> !environment.getOrDefault(each, "").isEmpty())
                .findFirst()
                .orElseThrow(() ->
                        misuse("--join needs --rank, or one of the variables " + String.join(", ", RANK_VARIABLES)));
        try {
            return Integer.parseInt(environment.get(name));
        } catch (NumberFormatException _) {
            throw misuse("the variable %s is '%s', which is no rank"
                    .formatted(name, Printable.of(environment.getOrDefault(name, ""))));
        }
    }

    /** Returns any port of the interface that leads to the controller. A scheduler may add the controller's name late. */
    public Address listenAddress(Duration patience) {
        Deadline limit = Deadline.in(patience);
        while (true) {
            try {
                InetAddress peer = InetAddress.getByName(controller.host());
                // On the controller's own host its name may mean loopback, where the other hosts could not reach this
                // worker.
                return new Address(
                        Hosts.hidesLoopback(controller.host(), peer)
                                ? "0.0.0.0"
                                : Hosts.sourceFor(peer).getHostAddress(),
                        0);
            } catch (IOException e) {
                if (limit.remaining().isZero()) {
                    throw new ViceroyException(
                            Kind.TIMEOUT,
                            "no way leads to the controller at " + controller + ": " + Failures.words(e),
                            e);
                }
                LockSupport.parkNanos(RETRY_PAUSE.toNanos());
            }
        }
    }
}
