package io.viceroy.endtoend;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Installs a clone of the last commit into a Maven repository of its own, and uses it from outside, as a stranger would. */
@Tag("lab")
class InstallationLabTest {
    private static final String VERSION = System.getProperty("test.version");

    @TempDir
    private static Path folder;

    private static Path repository;

    @BeforeAll
    static void install() throws IOException {
        Needs.command("git");
        Needs.command("mvn");
        repository = folder.resolve("repository");
        borrowAllButViceroy(Path.of(System.getProperty("test.repository")));
        Path clone = folder.resolve("clone");
        Command.of("git", "clone", "--quiet", Needs.projectRoot().toUri().toString(), clone.toString())
                .run();
        maven(clone, "install", "-Dmaven.test.skip", "-P!lint,!format", "-pl", "bom,cli,spring-boot-starter", "-am");
        Command.of("tar", "-xf", clone + "/cli/target/viceroy-" + VERSION + ".tar.gz", "-C", folder.toString())
                .run();
        Command.of("rm", "-rf", clone.toString()).run();
    }

    @Test
    void theJarsComeWithSourcesAndJavadocOfTheApiAlone() throws IOException {
        assertThat(entries("sources")).contains("io/viceroy/Viceroy.java");
        assertThat(entries("javadoc")).contains("io/viceroy/Viceroy.html").noneMatch(name -> name.contains("internal"));
    }

    @Test
    void theDistributionRunsThroughALinkInAnotherFolder(@TempDir Path elsewhere) throws IOException {
        Path link = Files.createSymbolicLink(
                elsewhere.resolve("viceroy"), folder.resolve("viceroy-" + VERSION + "/bin/viceroy"));
        Command viceroy = Command.of("env", "-C", elsewhere.toString(), link.toString());

        assertThat(viceroy.with(List.of("--version")).run()).isEqualToIgnoringNewLines("viceroy " + VERSION);
        assertThat(viceroy.with(List.of("demo")).run())
                .startsWith("owner")
                .contains("verified")
                .doesNotContain("WARN");
    }

    @Test
    void aProjectNeedsOneDependencyAndNoConfiguration() throws IOException {
        Path project = build(copy("plain"), "dependency:copy-dependencies");

        String output = java("-cp", project + "/target/classes:" + project + "/target/dependency/*", "Fetch");

        // SLF4J says that the project has chosen no logger.
        assertThat(output.lines().filter(line -> !line.startsWith("SLF4J"))).containsExactly("[0.0, 42.0] by tcp");
    }

    @Test
    void aModuleTakesTheBomAndReadsShardsWithoutTheCluster() throws IOException {
        Path project = build(copy("modular"), "dependency:copy-dependencies");
        assertThat(project.resolve("target/dependency")).isDirectoryNotContaining("glob:**/pekko-cluster*");
        String output = java(
                "--enable-native-access=io.viceroy.core",
                "--module-path=" + project + "/target/classes:" + project + "/target/dependency",
                "--add-modules=ALL-MODULE-PATH,ALL-DEFAULT",
                "--module=org.example.modular/org.example.Reshard");
        assertThat(output.lines().filter(line -> !line.startsWith("SLF4J"))).containsExactly("[0.0, 42.0] by shm");
    }

    @ParameterizedTest
    @ValueSource(strings = {"3.5.16", "4.2.1"})
    void aSpringServiceFollowsAPythonTrainerAndKeepsItsOwnActorsAndJackson(String boot) throws Exception {
        Path project = copy("spring-boot");
        Path pom = project.resolve("pom.xml");
        Files.writeString(pom, Files.readString(pom).replaceFirst("<version>[^<]+", "<version>" + boot));
        build(project);

        try (SpringService service = new SpringService(project)) {
            service.start(python());
            service.awaitOk("/actuator/health/liveness");
            assertThat(service.get("/actuator/health/readiness")).startsWith("503");
            assertThat(service.get("/actuator/health/viceroy"))
                    .startsWith("503")
                    .contains("OUT_OF_SERVICE");

            service.publish(0);
            service.awaitOk("/actuator/health/readiness");
            System.out.printf(
                    "Spring Boot %s answered %d requests through 100 swaps%n", boot, service.swapUnderLoad(100));

            assertThat(service.get("/actuator/health/viceroy"))
                    .startsWith("200")
                    .contains("\"version\":100");
            assertThat(service.get("/actuator/metrics/viceroy.follower.version"))
                    .containsIgnoringCase("\"value\":100.0");
            assertThat(service.get("/actuator/metrics/viceroy.transport.bytes.read?tag=transport:shm"))
                    .containsPattern("(?i)\"value\":[1-9]");
            assertThat(service.log("service")).contains("(v" + boot + ")");
            // A follower rightly warns if the first version takes some seconds to come.
            assertThat(service.log("service").lines().filter(line -> line.matches(".* (WARN|ERROR) .*")))
                    .allMatch(line -> line.contains("gets no new version"));
            assertThat(service.get("/actors")).isEqualTo("200 read [0.0, 42.0] by shm, and my actors still run");
        }
    }

    /** The package's sources on the installed jars. Python's own tests see to its wheel, whose build would take a minute. */
    private static Command python() throws IOException {
        Path python = Needs.condaPackage("safetensors-0.8").resolve("bin/python");
        Path packages = folder.resolve("python");
        if (!Files.exists(packages)) {
            String jpype = Pattern.compile("jpype1[^\"]+")
                    .matcher(Files.readString(Needs.projectRoot().resolve("python/pyproject.toml")))
                    .results()
                    .findFirst()
                    .orElseThrow()
                    .group();
            Command.of(python.toString(), "-m", "pip", "install", "--quiet", "--target", packages.toString(), jpype)
                    .run();
        }
        try (Stream<Path> jars = Files.list(folder.resolve("viceroy-" + VERSION + "/lib"))) {
            return Command.of(
                    "env",
                    "JAVA_HOME=" + System.getProperty("java.home"),
                    "PYTHONPATH=" + Needs.projectRoot().resolve("python/src") + ":" + packages,
                    "VICEROY_CLASS_CACHE=off",
                    "VICEROY_CLASS_PATH=" + jars.map(Path::toString).collect(Collectors.joining(":")),
                    python.toString());
        }
    }

    private static Path copy(String name) throws IOException {
        Path project = Files.createTempDirectory(folder, name).resolve(name);
        Command.of("cp", "-R", Needs.projectRoot() + "/integration-tests/src/projects/" + name, project.toString())
                .run();
        return project;
    }

    private static Path build(Path project, String... goals) {
        maven(
                project,
                Stream.concat(Stream.of("-Dviceroy.version=" + VERSION, "package"), Stream.of(goals))
                        .toArray(String[]::new));
        return project;
    }

    private static void maven(Path project, String... arguments) {
        Command.of(
                        "env",
                        "JAVA_HOME=" + System.getProperty("java.home"),
                        "mvn",
                        "-B",
                        "-q",
                        "-f",
                        project.toString(),
                        "-Dmaven.repo.local=" + repository)
                .with(List.of(arguments))
                .run();
    }

    private static String java(String... arguments) {
        return Command.of(System.getProperty("java.home") + "/bin/java", "--sun-misc-unsafe-memory-access=allow")
                .with(List.of(arguments))
                .run();
    }

    /** Spares the downloads, and keeps what is installed out of the developer's own repository. */
    private static void borrowAllButViceroy(Path own) throws IOException {
        Files.createDirectories(repository.resolve("io/viceroy"));
        try (Stream<Path> groups = Files.walk(own, 2)) {
            for (Path group : groups.map(own::relativize).toList()) {
                if (!Files.exists(repository.resolve(group))) {
                    Files.createSymbolicLink(repository.resolve(group), own.resolve(group));
                }
            }
        }
    }

    private static List<String> entries(String classifier) throws IOException {
        Path jar = repository.resolve(
                "io/viceroy/viceroy-actors/%1$s/viceroy-actors-%1$s-%2$s.jar".formatted(VERSION, classifier));
        try (ZipFile zip = new ZipFile(jar.toFile())) {
            return zip.stream().map(ZipEntry::getName).toList();
        }
    }
}
