package io.viceroy.benchmark;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Where {@code --install} puts what it fetches. The folders are named as {@code bin/lib/lab.sh} names them. */
final class Cache {
    private Cache() {}

    static Path folder(String name) {
        String home = System.getenv().getOrDefault("XDG_CACHE_HOME", System.getProperty("user.home") + "/.cache");
        return Path.of(home, "viceroy", name);
    }

    /** Installs packages of conda-forge unless the first is there, and returns the folder that is named after it. */
    static Path installConda(String... packages) throws IOException {
        String name = packages[0].replace('=', '-');
        Path prefix = folder(name);
        if (hasRecord(prefix.resolve("conda-meta"), name)) {
            return prefix;
        }
        Path micromamba = Programs.find("micromamba")
                .orElseThrow(() -> new IOException("--install needs micromamba: see https://mamba.readthedocs.io"));
        System.err.printf("Fetching %s from conda-forge into %s...%n", packages[0], prefix);
        List<String> words = new ArrayList<>(List.of(
                micromamba.toString(),
                "create",
                "--yes",
                "--quiet",
                "--prefix=" + prefix,
                "--override-channels",
                "--channel=conda-forge"));
        words.addAll(List.of(packages));
        Programs.run(words, Map.of());
        return prefix;
    }

    /** A package's record is written once its files are in place. */
    private static boolean hasRecord(Path records, String name) throws IOException {
        if (!Files.isDirectory(records)) {
            return false;
        }
        try (DirectoryStream<Path> found = Files.newDirectoryStream(records, name + "*.json")) {
            return found.iterator().hasNext();
        }
    }
}
