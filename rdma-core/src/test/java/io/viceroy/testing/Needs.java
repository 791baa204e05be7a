package io.viceroy.testing;

import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Skips a test whose tools are missing, and says so. In the lab, where they have been installed, it fails instead. */
public final class Needs {
    private Needs() {}

    public static void that(boolean present, String what) {
        if (present) {
            return;
        }
        if (Boolean.getBoolean("test.lab")) {
            fail("the lab lacks " + what);
        }
        skip(what);
    }

    public static void command(String name) {
        that(
                Arrays.stream(System.getenv("PATH").split(File.pathSeparator))
                        .anyMatch(folder -> Files.isExecutable(Path.of(folder, name))),
                "the command " + name);
    }

    public static void linux() {
        that(System.getProperty("os.name").equals("Linux"), "Linux");
    }

    /** Returns the folder of public sample files, which are not part of the project. */
    public static Path samples() {
        String folder = System.getProperty("test.samples", "");
        if (folder.isEmpty()) {
            skip("the public sample files (set VICEROY_SAMPLES)");
        }
        return Path.of(folder);
    }

    /** Returns the prefix of a conda-forge package that {@code bin/test --lab} installs, such as {@code ucx-1.22}. */
    public static Path condaPackage(String nameAndVersion) {
        String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", System.getProperty("user.home") + "/.cache");
        Path prefix = Path.of(cache, "viceroy", nameAndVersion);
        that(Files.isDirectory(prefix.resolve("lib")), nameAndVersion + " from conda-forge in " + prefix);
        return prefix;
    }

    public static Path projectRoot() {
        return Path.of(System.getProperty("test.root"));
    }

    private static void skip(String what) {
        String group = StackWalker.getInstance()
                .walk(frames -> frames.map(StackWalker.StackFrame::getClassName)
                        .filter(name -> !name.equals(Needs.class.getName()))
                        .findFirst())
                .orElseThrow();
        System.out.println("SKIPPED " + group.substring(group.lastIndexOf('.') + 1) + ": needs " + what);
        abort("needs " + what);
    }
}
