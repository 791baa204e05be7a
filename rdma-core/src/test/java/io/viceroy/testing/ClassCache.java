package io.viceroy.testing;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/**
 * While this is open, the JVMs of {@link Command#java} and their own children start from an ahead-of-time cache. On an
 * emulated processor, loading and linking classes is otherwise most of a short JVM's life.
 */
public final class ClassCache implements AutoCloseable {
    private static final String CACHE = "test.classCache";
    private static final String CLASS_PATH = "test.classPath";

    /** Adapters are machine code for this processor, which a guest's is not. */
    private static final List<String> NO_CODE = List.of("-XX:+UnlockDiagnosticVMOptions", "-XX:-AOTAdapterCaching");

    private final Path folder = Files.createTempDirectory(
            "viceroy-classes", PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwxr-xr-x")));

    /** Caches what a main class loads. */
    public ClassCache(Class<?> rehearsal) throws IOException {
        try {
            System.setProperty(CLASS_PATH, jars());
            Path cache = folder.resolve("classes.aot");
            List<String> flags = new ArrayList<>(Command.JVM_FLAGS);
            flags.addAll(NO_CODE);
            flags.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:AOTCacheOutput=" + cache));
            Command.java(flags, rehearsal).run();
            System.setProperty(CACHE, cache.toString());
        } catch (RuntimeException | AssertionError e) {
            close();
            throw e;
        }
    }

    /** Returns the options that give a JVM with those flags its classes. */
    static List<String> options(List<String> flags) {
        List<String> options = new ArrayList<>();
        String cache = System.getProperty(CACHE);
        // The JVM refuses a cache that was made with other access to modules.
        if (cache != null && flags.containsAll(Command.JVM_FLAGS)) {
            options.addAll(NO_CODE);
            options.addAll(List.of("-XX:AOTCache=" + cache, "-D" + CACHE + "=" + cache));
        }
        options.addAll(List.of("-cp", System.getProperty(CLASS_PATH, System.getProperty("java.class.path"))));
        return options;
    }

    /** Only classes in jars can be cached. */
    private String jars() {
        List<String> jars = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            Path path = Path.of(entry);
            if (Files.isRegularFile(path)) {
                jars.add(entry);
            } else if (!entry.isEmpty() && Files.isDirectory(path)) {
                String jar = folder.resolve(jars.size() + ".jar").toString();
                if (ToolProvider.findFirst("jar")
                                .orElseThrow()
                                .run(System.out, System.err, "-c0Mf", jar, "-C", entry, ".")
                        != 0) {
                    throw new AssertionError("cannot make a jar of " + entry);
                }
                jars.add(jar);
            }
        }
        return String.join(File.pathSeparator, jars);
    }

    @Override
    public void close() throws IOException {
        System.clearProperty(CACHE);
        System.clearProperty(CLASS_PATH);
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.toList()) {
                Files.delete(file);
            }
        }
        Files.delete(folder);
    }
}
