package io.viceroy.internal.mesh.classes;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Viceroy;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Command;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.ValueLayout;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ShippedClassesTest {
    @TempDir
    private Path folder;

    @Test
    void aClassPathKeepsItsOrderAndWhatItsManifestsName() throws IOException {
        Path classes =
                Files.createDirectories(folder.resolve("my classes/inner")).getParent();
        Files.writeString(classes.resolve("inner/which"), "folder");
        Path library = jar("library.jar", "app.jar");
        Path app = jar("app.jar", "library.jar missing.jar");
        Path text = Files.writeString(folder.resolve("notes.txt"), "no jar");
        List<Path> entries;
        try (URLClassLoader loader = loaderOf(List.of(app, text, classes))) {
            entries = ClassPathArchive.entriesOf(loader).stream()
                    .filter(entry -> entry.startsWith(folder))
                    .toList();
        }
        assertThat(entries).containsExactly(app, library, classes);

        ClassPathArchive.write(entries, folder.resolve("archive"));

        try (URLClassLoader shipped =
                loaderOf(ClassPathArchive.unpack(folder.resolve("archive"), folder.resolve("there")))) {
            List<String> found = new ArrayList<>();
            for (URL resource : Collections.list(shipped.getResources("inner/which"))) {
                try (InputStream in = resource.openStream()) {
                    found.add(new String(in.readAllBytes(), UTF_8));
                }
            }
            assertThat(found).containsExactly("app.jar", "library.jar", "folder");
        }
    }

    @Test
    void aManifestDoesNotLeadOutOfTheWorkersFolder() throws IOException {
        Path beside = Files.createDirectory(folder.resolve("lib"));
        Files.writeString(beside.resolve("stray"), "another user's");
        Path app = jar("app.jar", "../lib/ ../../lib/ ../../../lib/ " + beside.toUri() + " " + beside + "/");
        ClassPathArchive.write(List.of(app), folder.resolve("archive"));

        try (URLClassLoader shipped =
                loaderOf(ClassPathArchive.unpack(folder.resolve("archive"), folder.resolve("there")))) {
            assertThat(shipped.getResource("inner/which")).isNotNull();
            assertThat(shipped.getResource("stray")).isNull();
        }
    }

    @Test
    void aJarThatIsNamedByItsAbsolutePathIsShippedAndTheWorkersFileIsNotRead() throws IOException {
        Path library = jar("library.jar", "");
        Path app = jar("app.jar", library.toString());
        try (URLClassLoader loader = loaderOf(List.of(app))) {
            assertThat(ClassPathArchive.entriesOf(loader)).endsWith(app, library);
        }
        ClassPathArchive.write(List.of(app, library), folder.resolve("archive"));

        Path there = folder.resolve("there");
        try (URLClassLoader shipped = loaderOf(ClassPathArchive.unpack(folder.resolve("archive"), there))) {
            assertThat(Collections.list(shipped.getResources("inner/which")))
                    .hasSize(2)
                    .allMatch(resource -> resource.getPath().contains(there.toString()));
        }
    }

    @Test
    void aSignedJarThatNamesOthersKeepsItsFilesAndItsOtherAttributes() throws IOException {
        Path app = jar("app.jar", "/opt/library.jar");
        Path tools = Path.of(System.getProperty("java.home"), "bin");
        String keys = folder.resolve("keys.p12").toString();
        Command.of(
                        tools + "/keytool",
                        "-genkeypair",
                        "-keyalg",
                        "EC",
                        "-dname",
                        "CN=a",
                        "-keystore",
                        keys,
                        "-storepass",
                        "secret")
                .run();
        Command.of(tools + "/jarsigner", "-keystore", keys, "-storepass", "secret", app.toString(), "mykey")
                .run();
        ClassPathArchive.write(List.of(app), folder.resolve("archive"));

        Path shipped = ClassPathArchive.unpack(folder.resolve("archive"), folder.resolve("there"))
                .getFirst();

        try (JarFile verified = new JarFile(shipped.toFile())) {
            assertThat(verified.getInputStream(verified.getEntry("inner/which")))
                    .hasContent("app.jar");
            assertThat(verified.isMultiRelease()).isTrue();
        }
    }

    @Test
    void onlyWhoGetsTheOrderCanReadTheClassPath() throws IOException {
        String secret = "viceroy.tokens = [one that may write]";
        Path resources = Files.createDirectory(folder.resolve("resources"));
        Files.writeString(resources.resolve("secret.conf"), secret);
        ClassPathArchive.write(List.of(resources), folder.resolve("archive"));
        try (Viceroy node = Viceroy.builder().listen("127.0.0.1:0").start();
                ShippedClasses classes = new ShippedClasses(ClassLoader.getPlatformClassLoader(), _ -> {})) {
            Order.FetchClasses order =
                    new ClassPublisher(node, getClass().getClassLoader()).publish(folder.resolve("archive"));

            try (Follower reader = Follower.of(node, order.set(), order.node()).start();
                    LocalVersion version = reader.latest(Duration.ofMinutes(1))) {
                byte[] published =
                        version.tensor(ClassPublisher.TENSOR).segment().toArray(ValueLayout.JAVA_BYTE);
                assertThat(new String(published, ISO_8859_1).indexOf(secret)).isNegative();
            }
            classes.fetch(node, order, Duration.ofMinutes(1));
            assertThat(classes.getResourceAsStream("secret.conf")).hasContent(secret);
        }
    }

    @Test
    void bytesThatTheControllerDoesNotVouchForAreNotLoaded() {
        try (Viceroy node = Viceroy.builder().listen("127.0.0.1:0").start();
                ShippedClasses classes = new ShippedClasses(getClass().getClassLoader(), _ -> {})) {
            Map<String, Tensor> other = Map.of(ClassPublisher.TENSOR, node.allocate(8));
            node.versions("classes").tensorsLike(other).open().publish(other);
            Order.FetchClasses source =
                    new Order.FetchClasses("classes", node.address().orElseThrow(), "00", new byte[32]);

            assertThatThrownBy(() -> classes.fetch(node, source, Duration.ofMinutes(1)))
                    .hasMessageContaining("not what the controller");
            assertThat(classes.getURLs()).isEmpty();
        }
    }

    private Path jar(String name, String classPath) throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.CLASS_PATH, classPath);
        manifest.getMainAttributes().put(Attributes.Name.MULTI_RELEASE, "true");
        try (JarOutputStream jar = new JarOutputStream(Files.newOutputStream(folder.resolve(name)), manifest)) {
            jar.putNextEntry(new JarEntry("inner/which"));
            jar.write(name.getBytes(UTF_8));
        }
        return folder.resolve(name);
    }

    private static URLClassLoader loaderOf(List<Path> entries) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (Path entry : entries) {
            urls.add(entry.toUri().toURL());
        }
        return new URLClassLoader(urls.toArray(URL[]::new), null);
    }
}
