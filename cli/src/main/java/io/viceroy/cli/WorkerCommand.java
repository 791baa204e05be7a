package io.viceroy.cli;

import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.worker.Joining;
import io.viceroy.internal.mesh.worker.Subprocesses;
import io.viceroy.internal.mesh.worker.Worker;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

@Command(
        name = "worker",
        description = "Runs a process of a mesh, which joins a controller or waits to be attached.",
        footer = {
            "%nOnly a controller with the same token gets in: by default your own secret, in ~/.viceroy/token.",
            "%nExample: viceroy worker --listen 127.0.0.1:7401 --class-path trainer.jar",
            "         srun viceroy worker --join boss:7400"
        })
final class WorkerCommand implements Callable<Integer> {
    static final CompletableFuture<@Nullable Void> STOP = new CompletableFuture<>();

    @Option(
            names = "--class-path",
            paramLabel = "PATH",
            description =
                    "Jars and folders with the actors' classes, as for 'java -cp'. By default the controller ships its own.")
    String classPath = "";

    @Option(
            names = "--join",
            paramLabel = "HOST:PORT",
            description =
                    "Dial this controller, and end when it is done. By default the worker then listens on a free port.")
    @Nullable
    Address controller;

    @Option(
            names = "--rank",
            paramLabel = "N",
            description = "The rank to join as (default: RANK, SLURM_PROCID or JOB_COMPLETION_INDEX).")
    @Nullable
    Integer rank;

    @Mixin
    ListenOptions listening = new ListenOptions();

    @Mixin
    ServiceOptions scheduling = new ServiceOptions();

    @Mixin
    NodeOptions options = new NodeOptions();

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Override
    public Integer call() throws IOException {
        Joining joining = joining();
        listening.addTo(options, "mesh.");
        try (Service service = scheduling.start();
                URLClassLoader loader = new URLClassLoader(entries(), getClass().getClassLoader())) {
            // The controller's name may take minutes to resolve.
            CompletableFuture<MeshConfig> config = new CompletableFuture<>();
            Futures.completeOn(Thread::startVirtualThread, config, () -> config(options.overrides(), joining, loader));
            Futures.await(CompletableFuture.anyOf(config, STOP));
            if (!STOP.isDone()) {
                serve(service, config.resultNow(), joining);
            }
        }
        return ExitCode.OK;
    }

    private static void serve(Service service, MeshConfig config, @Nullable Joining joining) {
        WorkerReporter reporter = new WorkerReporter(service);
        try (Worker worker = new Worker(config, Subprocesses.ofThisProcess(), joining, reporter);
                ExitHook _ = new ExitHook(() -> ServingProcess.stop(() -> drain(service, worker)))) {
            var _ = STOP.thenRunAsync(() -> drain(service, worker), Thread::startVirtualThread);
            System.out.println(ServingProcess.READY + worker.address());
            reporter.copyOutputTo(worker);
            worker.serve();
        }
    }

    private static void drain(Service service, Worker worker) {
        CompletableFuture<?> idle = worker.drain();
        service.drain(() -> !idle.isDone());
        worker.close();
    }

    private @Nullable Joining joining() {
        if (controller == null) {
            if (rank != null) {
                throw wrongUsage("--rank needs --join: a controller that attaches a worker gives it its rank");
            }
            return null;
        }
        try {
            return new Joining(controller, rank != null ? rank : Joining.rankIn(System.getenv()));
        } catch (ViceroyException e) {
            throw wrongUsage(e.reason());
        }
    }

    private ParameterException wrongUsage(String message) {
        return new ParameterException(spec.commandLine(), message);
    }

    private static MeshConfig config(Map<String, Object> settings, @Nullable Joining joining, ClassLoader loader) {
        if (!settings.containsKey("mesh.listen")) {
            settings.put(
                    "mesh.listen",
                    joining == null
                            ? ListenOptions.DEFAULT_ADDRESS
                            : joining.listenAddress(
                                            MeshConfig.of(settings, loader).startTimeout())
                                    .toString());
        }
        return MeshConfig.of(settings, loader);
    }

    private URL[] entries() throws IOException {
        List<URL> entries = new ArrayList<>();
        for (String entry : classPath.isEmpty() ? new String[0] : classPath.split(File.pathSeparator, -1)) {
            boolean allJars = entry.equals("*") || entry.endsWith(File.separator + "*");
            Path path = Path.of(allJars ? entry.substring(0, entry.length() - 1) : entry);
            if (!Files.exists(path)) {
                throw new IOException("the class path names " + path + ", which does not exist");
            }
            for (Path each : allJars ? jarsIn(path) : List.of(path)) {
                entries.add(each.toUri().toURL());
            }
        }
        return entries.toArray(URL[]::new);
    }

    private static List<Path> jarsIn(Path folder) throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.filter(file -> file.toString().endsWith(".jar"))
                    .sorted()
                    .toList();
        }
    }
}
