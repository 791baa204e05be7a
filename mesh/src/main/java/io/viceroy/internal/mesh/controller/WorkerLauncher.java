package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.jvm.ChildJvm;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Starts a worker's process on this host, with the controller's settings and console. */
public final class WorkerLauncher {
    /** Precedes the address that a forked worker prints when it listens. */
    public static final String READY = "viceroy worker is ready at ";

    /** By name, as the worker's package depends on this one. */
    private static final String MAIN = "io.viceroy.internal.mesh.worker.ForkedWorker";

    /** Unbuffered, so that an actor's lines show at once, and none is lost with its process. */
    private static final List<String> PYTHON_ARGUMENTS = List.of("-u", "-m", "viceroy._worker");

    private WorkerLauncher() {}

    /** Writes a line of any worker's output to this process's console. */
    static void print(String label, Envelope.Line line) {
        (line.isError() ? System.err : System.out).println("[" + label + "] " + line.text());
    }

    static ChildJvm fork(MeshConfig config, Origin.Forked origin, String label) throws IOException {
        Map<String, String> environment = origin.environment();
        ChildJvm.Output output = new ChildJvm.Output(
                READY,
                line -> print(label, new Envelope.Line(line, false)),
                line -> print(label, new Envelope.Line(line, true)));
        List<String> arguments = new ArrayList<>(config.jvmOptions());
        arguments.add(MAIN);
        ChildJvm child = origin.python() == null
                ? new ChildJvm(arguments, environment, output)
                : ChildJvm.hostedBy(origin.python(), PYTHON_ARGUMENTS, environment, output);
        // The settings hold secrets, which a command line would show to all users.
        child.send(config.forChild(environment));
        return child;
    }
}
