package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.tensor.Device;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.nio.file.Path;
import java.time.InstantSource;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "serve",
        description = "Loads files into memory and publishes their tensors.",
        footer = "%nExample: viceroy serve my-model/ --listen 0.0.0.0:7400")
final class ServeCommand implements Callable<Integer> {
    @Parameters(
            arity = "1..*",
            paramLabel = "PATH",
            description = "A .safetensors, .npy or .npz file, a folder of them, or a model's folder.")
    Path[] paths = {};

    @Option(
            names = "--variant",
            paramLabel = "NAME",
            description = "Take this variant from a model's folder, such as fp16.")
    @Nullable
    String variant;

    @Option(names = "--versions", paramLabel = "NAME", description = "Publish the files as version 0 of this set.")
    @Nullable
    String versions;

    @Option(names = "--watch", description = "With --versions, make each replacement of the files the next version.")
    boolean watch;

    @Option(names = "--writable", description = "Let peers write into the tensors. The files never change.")
    boolean writable;

    @Option(
            names = "--map",
            description = "Map the files in place of loading them, so that they may be larger than memory.")
    boolean map;

    @Option(
            names = "--dtype",
            paramLabel = "DTYPE",
            description = "Cast the floating-point tensors to F64, F32, F16, BF16 or an F8 kind such as F8_E4M3.")
    @Nullable
    DType dtype;

    @Option(names = "--device", paramLabel = "cuda:N", description = "Keep the tensors on this GPU (default: host).")
    Device device = Device.HOST;

    @Mixin
    ServiceOptions service = new ServiceOptions();

    @Mixin
    ListenOptions listening = new ListenOptions();

    @Mixin
    NodeOptions options = new NodeOptions();

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (watch && versions == null) {
            throw new ParameterException(spec.commandLine(), "--watch needs --versions NAME");
        }
        if (writable && versions != null) {
            throw new ParameterException(
                    spec.commandLine(), "versions cannot be written: leave out --versions or --writable");
        }
        if (dtype != null) {
            checkCanCast();
        }
        if (map && device.equals(Device.HOST)) {
            if (writable) {
                throw new ParameterException(
                        spec.commandLine(), "mapped files cannot be written: leave out --map or --writable");
            }
            // A NIC would pin every page that was ever read.
            options.preferTransport("tcp");
        }
        ModelFiles model = new ModelFiles(List.of(paths), variant);
        Access access = writable ? Access.READ_WRITE : Access.READ;
        // An owner cannot see one-sided transfers. But a reader of versions holds a snapshot while it reads.
        Counter work = versions != null ? Counter.OPEN_SNAPSHOTS : Counter.INBOUND_CHANNELS;
        return ServingProcess.run(options, listening, service, work, node -> {
            String name = versions;
            if (name != null) {
                NamedTensors.whileLoading(node, _ -> publishVersions(node, name, model));
            } else {
                // The node closes the checkpoint's tensors.
                // A cast reads from a mapping, so that memory holds only its result.
                NamedTensors.publish(
                        node, () -> map || dtype != null ? model.map(node) : model.load(node), device, dtype, access);
            }
        });
    }

    private void checkCanCast() {
        if (map && device.equals(Device.HOST) && versions == null) {
            throw new ParameterException(
                    spec.commandLine(),
                    "mapped files are served as they are: leave out --map or --dtype, or add --versions");
        }
    }

    private void publishVersions(Viceroy node, String name, ModelFiles model) throws IOException {
        ServedSet set = new ServedSet(
                node, name, new ServedSet.Memory(map && device.equals(Device.HOST), device, dtype, watch));
        if (!watch) {
            set.publish(Save.of(model));
            return;
        }
        Watcher watcher = new Watcher(model, set, Watcher::warn, InstantSource.system());
        watcher.publishFirst();
        Thread.ofPlatform()
                .daemon()
                .name("viceroy-watch")
                // An owner that has stopped watching would serve an old version for ever.
                .uncaughtExceptionHandler((_, failure) -> Runtime.getRuntime().halt(Main.fail(failure)))
                .start(watcher::watch);
    }
}
