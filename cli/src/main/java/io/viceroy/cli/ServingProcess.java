package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.runtime.metrics.Counter;
import java.io.IOException;
import java.io.OutputStream;
import java.util.concurrent.CountDownLatch;
import picocli.CommandLine.ExitCode;

/** The life of a process that publishes tensors until it is told to stop. */
final class ServingProcess {
    static final String READY = "ready ";

    interface Publisher {
        void publish(Viceroy node) throws IOException;
    }

    private ServingProcess() {}

    /** @param work the counter that a drain waits for, until it is zero */
    static int run(
            NodeOptions options, ListenOptions listening, ServiceOptions scheduling, Counter work, Publisher publisher)
            throws IOException, InterruptedException {
        Viceroy.Builder builder = listening.builder(options);
        try (Service service = scheduling.start();
                Viceroy node = builder.start();
                ExitHook _ = new ExitHook(() -> stop(() -> drain(service, node, work)))) {
            service.skipDrainAtCtrlC();
            service.measure(node);
            publisher.publish(node);
            service.setReady(true);
            System.out.println(READY + node.address().orElseThrow());
            if (listening.endWithStdin) {
                // The parent holds the other end of this pipe, which closes however the parent ends.
                System.in.transferTo(OutputStream.nullOutputStream());
            } else {
                new CountDownLatch(1).await();
            }
        }
        return ExitCode.OK;
    }

    private static void drain(Service service, Viceroy node, Counter work) {
        // Closing the node would fail a publisher that is still loading.
        if (service.state() == Service.State.READY) {
            service.drain(() -> Service.has(node, work));
            node.close();
        }
    }

    /** A signal is how an owner is meant to end, so it does not exit with the status of a killed process. */
    static void stop(Runnable close) {
        int status = ExitCode.OK;
        try {
            close.run();
        } catch (RuntimeException e) {
            status = Main.fail(e);
        }
        ExitRecordings.await();
        Runtime.getRuntime().halt(status);
    }
}
