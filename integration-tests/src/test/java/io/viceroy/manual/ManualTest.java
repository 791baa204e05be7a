package io.viceroy.manual;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Holds the manual to the API and the settings, and its links to the pages. */
class ManualTest {
    private static final Pattern SNIPPET = Pattern.compile("(?s)```java\n(.*?)```");
    private static final Pattern LINK = Pattern.compile("]\\((?!https?:)([^)#]*)(?:#([^)]*))?\\)");
    private static final Pattern TIME_ROW = Pattern.compile("(?m)^\\| `([a-z-]+)` \\| (\\d+ [mu]?s) \\|");

    static List<Path> pages() throws IOException {
        try (Stream<Path> docs = Files.list(Needs.projectRoot().resolve("docs"))) {
            return Stream.concat(
                            Stream.of("README.md", "CHANGELOG.md", "CONTRIBUTING.md")
                                    .map(Needs.projectRoot()::resolve),
                            docs.sorted())
                    .toList();
        }
    }

    private static Stream<String> snippets(Path page) throws IOException {
        return SNIPPET.matcher(Files.readString(page)).results().map(snippet -> snippet.group(1));
    }

    private static boolean isImports(String snippet) {
        return snippet.startsWith("import ");
    }

    /** A snippet is a whole class, or else the body of a method that takes its free names from {@link Surroundings}. */
    @ParameterizedTest
    @MethodSource("pages")
    void itsJavaCompiles(Path page, @TempDir Path folder) throws IOException {
        String imports = snippets(Needs.projectRoot().resolve("docs/api.md"))
                .filter(ManualTest::isImports)
                .collect(joining());
        AtomicInteger serials = new AtomicInteger();
        String members = snippets(page)
                .filter(snippet -> !isImports(snippet))
                .map(snippet -> snippet.startsWith("final class ")
                        ? "static " + snippet
                        : "void snippet%d() throws Exception {%n%s}%n".formatted(serials.incrementAndGet(), snippet))
                .collect(joining());
        Path source = Files.writeString(
                folder.resolve("Page.java"),
                "package io.viceroy.manual; %s abstract class Page extends Surroundings {%n%s}"
                        .formatted(imports, members));

        StringWriter errors = new StringWriter();
        int status = ToolProvider.findFirst("javac")
                .orElseThrow()
                .run(
                        new PrintWriter(errors),
                        new PrintWriter(errors),
                        "-proc:none",
                        "-cp",
                        System.getProperty("java.class.path"),
                        source.toString());

        assertThat(status).as(errors.toString()).isZero();
    }

    @ParameterizedTest
    @MethodSource("pages")
    void itsLinksLeadSomewhere(Path page) throws IOException {
        for (MatchResult link : LINK.matcher(Files.readString(page)).results().toList()) {
            Path target = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
            assertThat(target).exists();
            if (link.group(2) != null) {
                assertThat(anchors(target)).as(link.group()).contains(link.group(2));
            }
        }
    }

    /** A type that the manual has no reason to name has no reason to be public. */
    @ParameterizedTest
    @ValueSource(strings = {"wire", "rdma-core", "actors", "mesh"})
    void itNamesEveryPublicType(String module) throws IOException {
        StringBuilder manual = new StringBuilder();
        for (Path page : pages()) {
            if (page.getParent().endsWith("docs")) {
                manual.append(Files.readString(page));
            }
        }

        Set<String> words = Pattern.compile("\\W+").splitAsStream(manual).collect(toSet());

        assertThat(publicTypes(module))
                .isNotEmpty()
                .filteredOn(type -> !words.contains(type))
                .isEmpty();
    }

    private static List<String> publicTypes(String module) throws IOException {
        Path sources = Needs.projectRoot().resolve(module).resolve("src/main/java");
        List<String> types = new ArrayList<>();
        try (Stream<Path> files = Files.walk(sources)) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                if (!sources.relativize(file).toString().contains("/internal/")
                        && Files.readString(file).contains("\npublic ")) {
                    types.add(file.getFileName().toString().replace(".java", ""));
                }
            }
        }
        return types;
    }

    @Test
    void itGivesTheDefaultOfEveryTime() throws IOException {
        Config reference =
                ConfigFactory.parseResources("reference.conf").resolve().getConfig("viceroy");
        Map<String, String> defaults = new HashMap<>();
        reference.root().forEach((key, value) -> defaults.put(key, String.valueOf(value.unwrapped())));
        defaults.values().removeIf(value -> !value.matches("\\d+[mu]?s"));

        Map<String, String> given = TIME_ROW.matcher(
                        Files.readString(Needs.projectRoot().resolve("docs/settings.md")))
                .results()
                .collect(toMap(row -> row.group(1), row -> row.group(2).replace(" ", "")));

        assertThat(given).isNotEmpty().isEqualTo(defaults);
    }

    private static List<String> anchors(Path page) throws IOException {
        return Files.readAllLines(page).stream()
                .filter(line -> line.startsWith("#"))
                .map(line -> line.replaceAll("[^\\w -]", "")
                        .strip()
                        .replace(' ', '-')
                        .toLowerCase(Locale.ROOT))
                .toList();
    }
}
