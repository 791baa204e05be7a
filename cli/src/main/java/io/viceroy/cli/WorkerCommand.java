package io.viceroy.cli;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.Viceroy;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.worker.Joining;
import io.viceroy.internal.mesh.worker.Subprocesses;
import io.viceroy.internal.mesh.worker.Worker;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.text.Address;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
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
import picocli.CommandLine.Option;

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

    private record Reporter(Service service) implements Worker.Observer {
        @Override
        public void started(Viceroy node) {
            service.measure(node);
        }

        @Override
        public void ready(boolean isReady) {
            service.setReady(isReady);
        }

        @Override
        public void startsAfresh(String why) {
            System.err.println("Starting afresh, as " + why);
        }
    }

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

    @Override
    public Integer call() throws IOException {
        Joining joining = joining();
        try (Service service = scheduling.start();
                URLClassLoader loader = new URLClassLoader(entries(), getClass().getClassLoader())) {
            // The controller's name may take minutes to resolve.
            CompletableFuture<MeshConfig> config = new CompletableFuture<>();
            Futures.completeOn(Thread::startVirtualThread, config, () -> config(joining, loader));
            Futures.await(CompletableFuture.anyOf(config, STOP));
            if (!STOP.isDone()) {
                serve(service, config.resultNow(), joining);
            }
        }
        return ExitCode.OK;
    }

    private static void serve(Service service, MeshConfig config, @Nullable Joining joining) {
        try (Worker worker = new Worker(config, Subprocesses.ofThisProcess(), joining);
                ExitHook _ = new ExitHook(() -> ServingProcess.stop(() -> drain(service, worker)))) {
            var _ = STOP.thenRunAsync(() -> drain(service, worker), Thread::startVirtualThread);
            System.out.println(ServingProcess.READY + worker.address());
            System.setOut(CopiedConsole.of(System.out, line -> worker.echo(line, false)));
            System.setErr(CopiedConsole.of(System.err, line -> worker.echo(line, true)));
            worker.serve(new Reporter(service));
        }
    }

    private static void drain(Service service, Worker worker) {
        CompletableFuture<?> idle = worker.drain();
        service.drain(() -> !idle.isDone());
        worker.close();
    }

    private @Nullable Joining joining() {
        if (controller == null && rank != null) {
            throw misuse("--rank needs --join: a controller that attaches a worker gives it its rank");
        }
        return controller == null
                ? null
                : new Joining(controller, rank != null ? rank : Joining.rankIn(System.getenv()));
    }

    private MeshConfig config(@Nullable Joining joining, ClassLoader loader) {
        Map<String, Object> settings = options.overrides();
        settings.putAll(listening.overrides("mesh."));
        if (joining != null && listening.listen == null) {
            Duration patience = MeshConfig.of(settings, loader).startTimeout();
            settings.put("mesh.listen", joining.listenAddress(patience).toString());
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
