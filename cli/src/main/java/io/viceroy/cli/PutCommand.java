package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.file.Checkpoint;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "put",
        description = "Writes the tensor in a file into an owner's writable tensor.",
        footer = "%nExample: viceroy put 127.0.0.1:7400 'w[0:128, 4:]' w.npy")
final class PutCommand extends ClientCommand {
    @Parameters(
            index = "1",
            paramLabel = "NAME[SLICE]",
            description = "The name of the tensor to write, with an optional NumPy slice.")
    String selector = "";

    @Parameters(index = "2", paramLabel = "FILE", description = "A file with one tensor of the same dtype and shape.")
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    Path file;

    @Override
    void run(Viceroy node) throws IOException {
        RemoteTensor target = new NamedTensors(node, owner).select(selector).getValue();
        try (Checkpoint checkpoint = Checkpoint.read(node, file)) {
            if (!checkpoint.skipped().isEmpty() && !checkpoint.tensors().isEmpty()) {
                throw new IOException(file + ": part of it was skipped, and put takes one tensor and nothing else");
            }
            if (checkpoint.tensors().size() != 1) {
                throw new IOException(
                        file + ": it holds " + checkpoint.tensors().size() + " tensors, and put takes one");
            }
            Tensor source = checkpoint.tensors().values().iterator().next();
            // The library would take one dimension of U8 for a plain buffer, which matches any dtype.
            if (source.dtype() != target.dtype() || !Arrays.equals(source.shape(), target.shape())) {
                throw new IOException(
                        "%s: the dtype and shape %s are not those of %s".formatted(file, source.layout(), target));
            }
            try (ProgressBar _ = new ProgressBar(node, Counter.BYTES_WRITTEN, source.byteSize())) {
                node.write(source, target);
            }
        }
    }
}
