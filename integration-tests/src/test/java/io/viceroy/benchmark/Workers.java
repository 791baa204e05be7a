package io.viceroy.benchmark;

import io.viceroy.testing.Command;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Supplier;

/** The programs of a run. Each starts when it is first needed, and then stays, warm and idle, until they are closed. */
final class Workers implements AutoCloseable {
    private final SequencedMap<String, Worker> started = new LinkedHashMap<>();

    Worker single(Class<?> main) throws IOException {
        return get(main.getSimpleName(), main, List.of(), Map.of());
    }

    /** Returns the client of a program that is a server when given a size, and its client when given its port too. */
    Worker pair(Class<?> main, List<String> jvmOptions, long bytes) throws IOException {
        Worker server = get(main.getSimpleName() + " server", main, jvmOptions, Map.of(), "" + bytes);
        return get(main.getSimpleName() + " client", main, jvmOptions, Map.of(), "" + bytes, server.greeting());
    }

    Worker get(
            String name, Class<?> main, List<String> jvmOptions, Map<String, String> environment, String... arguments)
            throws IOException {
        return get(name, () -> {
            List<String> options = new ArrayList<>(Command.JVM_FLAGS);
            options.add("-Dio.viceroy.trackLeaks=false");
            options.add("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
            options.addAll(jvmOptions);
            return Programs.builder(Command.java(options, main, arguments).words(), environment);
        });
    }

    Worker get(String name, Supplier<ProcessBuilder> program) throws IOException {
        if (!started.containsKey(name)) {
            started.put(name, new Worker(name, program.get()));
        }
        return started.get(name);
    }

    /** Ends each client before its server. One that is needed again starts anew. */
    @Override
    public void close() {
        started.sequencedValues().reversed().forEach(Worker::close);
        started.clear();
    }
}
