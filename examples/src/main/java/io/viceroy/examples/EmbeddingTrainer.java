package io.viceroy.examples;

import io.viceroy.Draft;
import io.viceroy.SetInfo;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.wire.DType;
import java.io.BufferedReader;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A trainer in a process of its own, which rewrites its whole table for each step number that it is sent. */
final class EmbeddingTrainer implements AutoCloseable {
    static final int ROWS = 16_384;
    static final int WIDTH = 128;

    /** A prime, so that neighbouring rows differ. */
    private static final int PERIOD = 1021;

    private static final String READY = "ready";

    private final Process process;

    /**
     * Starts the process, and waits until it has reached the directory. It opens its versions at its first step.
     *
     * @param launch tells this trainer's versions from an earlier trainer's under the same numbers
     */
    EmbeddingTrainer(String directory, int launch) throws IOException {
        process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "--sun-misc-unsafe-memory-access=allow",
                        "-XX:+UseSerialGC",
                        "-XX:TieredStopAtLevel=1",
                        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                        "-cp",
                        System.getProperty("java.class.path"),
                        EmbeddingTrainer.class.getName(),
                        directory,
                        Integer.toString(launch))
                .redirectError(Redirect.INHERIT)
                .start();
        BufferedReader output = process.inputReader();
        for (String line = output.readLine(); !READY.equals(line); line = output.readLine()) {
            if (line == null) {
                throw new IOException("the trainer has ended before it was ready");
            }
            System.out.println(line);
        }
    }

    public static void main(String[] arguments) {
        String directory = arguments[0];
        try (Viceroy node = Viceroy.builder()
                .listen("127.0.0.1:0")
                .set("directory", directory)
                .start()) {
            List<SetInfo> _ = node.peer(directory).sets();
            IO.println(READY);
            train(node, Long.parseLong(arguments[1]), IO.readln());
        }
    }

    private static void train(Viceroy node, long launch, String firstStep) {
        try (Versions embeddings = node.versions("embeddings")
                .tensor("table", DType.F32, ROWS, WIDTH)
                .metadata(Map.of("launch", Long.toString(launch)))
                .open()) {
            for (String step = firstStep; step != null; step = IO.readln()) {
                try (Draft draft = embeddings.begin(Long.parseLong(step))) {
                    fill(draft.tensor("table").byteBuffer(), launch, draft.number());
                    draft.commit();
                }
            }
        }
    }

    /** Stands in for a step on an accelerator, and so takes little processor time: it repeats one period of weights. */
    private static void fill(ByteBuffer table, long launch, long step) {
        int periodBytes = PERIOD * Float.BYTES;
        for (int element = 0; element < PERIOD; element++) {
            table.putFloat(weight(launch, step, element));
        }
        for (int at = periodBytes; at < table.capacity(); at += periodBytes) {
            table.put(at, table, 0, Math.min(periodBytes, table.capacity() - at));
        }
    }

    /** Each weight tells its launch, its step and, up to the period, its place. */
    static float weight(long launch, long step, long element) {
        return launch * 1000 + step + element % PERIOD / 1024f;
    }

    /** Has the trainer commit a step, and returns at once. */
    void step(long number) throws IOException {
        process.getOutputStream().write((number + "\n").getBytes(StandardCharsets.US_ASCII));
        process.getOutputStream().flush();
    }

    /** Kills the process, which gets no chance to say goodbye. */
    @Override
    public void close() {
        process.toHandle().destroyForcibly();
        process.onExit().join();
    }
}
