package io.viceroy.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The distribution's launcher, on a mock of Java that prints its options. {@link LauncherTest} makes a real cache. */
class ClassCacheTest {
    private static final String USES_CACHE = "-XX:AOTCache=";
    private static final String JAVA = """
            #!/bin/sh
            case $* in
            *Rehearsal) echo "secret=$VICEROY_TOKEN" >>"${0%/*}/rehearsals" && echo >classes.aot ;;
            *) echo "$@" ;;
            esac
            """;

    @TempDir
    private Path folder;

    private Path caches;

    @BeforeEach
    void install() throws IOException {
        Needs.command("bash");
        caches = folder.resolve("a home/.cache/viceroy/classes");
        for (String script : List.of("bin/lib/jdk.sh", "bin/lib/java.sh", "bin/lib/class-cache.sh")) {
            write(script, Files.readString(Needs.projectRoot().resolve(script)));
        }
        write("bin/viceroy", Files.readString(Needs.projectRoot().resolve("cli/src/distribution/viceroy")));
        write("lib/viceroy-cli.jar", "");
        write("jdk/release", "JAVA_VERSION=\"25\"");
        write("jdk/lib/modules", "");
        write("jdk/bin/java", JAVA);
    }

    @Test
    void firstRunsMakeOneCacheWhichIsUsedOnlyWhereItIsSafe() throws Exception {
        try (Run first = start("ls", "VICEROY_TOKEN=mine");
                Run second = start("ls", "VICEROY_TOKEN=mine")) {
            assertThat(first.finish(0)).doesNotContain(USES_CACHE);
            second.finish(0);
        }
        Path cache = awaitCache();
        assertThat(folder.resolve("jdk/bin/rehearsals")).hasContent("secret=");
        assertThat(options()).contains(USES_CACHE + caches);

        assertThat(options("VICEROY_CLASS_CACHE=off")).doesNotContain(USES_CACHE);
        assertThat(options("JAVA_TOOL_OPTIONS=-Xshare:off")).doesNotContain(USES_CACHE);
        for (Path exposed : List.of(caches, cache)) {
            permit(exposed, "rwx----w-");
            assertThat(options()).doesNotContain(USES_CACHE);
            permit(exposed, "rwx------");
        }
        assertThat(options()).contains(USES_CACHE);
        write("jdk/lib/modules", "another runtime");
        assertThat(options()).doesNotContain(USES_CACHE);
    }

    @Test
    void makingACacheRemovesOnlyCachesThatNobodyUses() throws Exception {
        List<String> others = List.of("cli-notes.md", "viceroy-cli-0.1.0.tar.gz", "viceroy-cli-tools");
        for (String name : Stream.concat(others.stream(), Stream.of("viceroy-cli-17.tried"))
                .toList()) {
            write(caches.resolve(name).toString(), "");
            Files.setLastModifiedTime(caches.resolve(name), FileTime.fromMillis(0));
        }
        permit(caches, "rwx------");

        try (Run run = start("ls")) {
            run.finish(0);
        }
        awaitCache();

        assertThat(others).allMatch(name -> Files.exists(caches.resolve(name)));
        assertThat(caches.resolve("viceroy-cli-17.tried")).doesNotExist();
    }

    @Test
    void aFolderThatCannotBeMadeCostsOnlyTheCache() throws Exception {
        write("a home", "");
        try (Run run = start("ls")) {
            assertThat(run.finish(0)).endsWith("Main ls");
            assertThat(run.errors()).isEmpty();
        }
    }

    private Path awaitCache() throws Exception {
        for (int tries = 0; tries < 1200; tries++) {
            Thread.sleep(50);
            try (Stream<Path> files = Files.isDirectory(caches) ? Files.list(caches) : Stream.empty()) {
                List<Path> made =
                        files.filter(file -> file.toString().contains(".aot")).toList();
                if (made.size() == 1 && made.getFirst().toString().endsWith(".aot")) {
                    return made.getFirst();
                }
            }
        }
        throw new AssertionError("no cache was made");
    }

    /** This command uses a cache, and makes none. */
    private String options(String... variables) throws Exception {
        try (Run run = start("serve", variables)) {
            String options = run.finish(0);
            assertThat(run.errors()).isEmpty();
            return options;
        }
    }

    private Run start(String command, String... variables) throws IOException {
        List<String> words = new ArrayList<>(List.of(
                "env",
                "-i",
                "PATH=" + System.getenv("PATH"),
                "HOME=" + folder.resolve("a home"),
                "JAVA_HOME=" + folder.resolve("jdk")));
        words.addAll(List.of(variables));
        words.addAll(List.of("bash", "bin/viceroy", command));
        return new Run(folder, words);
    }

    private void write(String name, String text) throws IOException {
        Path file = folder.resolve(name);
        Files.createDirectories(file.getParent());
        permit(Files.writeString(file, text), "rwx------");
    }

    private static void permit(Path file, String permissions) throws IOException {
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString(permissions));
    }
}
