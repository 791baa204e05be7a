package io.viceroy.internal.mesh.classes;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLClassLoader;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.Set;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.jspecify.annotations.Nullable;

/** A class path as one zip file. Each of its jars and folders lies under a number, which gives their order. */
final class ClassPathArchive {
    private static final long LARGEST_BYTES = 1L << 30;
    private static final Pattern MANIFEST_OR_SIGNATURE = Pattern.compile("(?i)META-INF/(MANIFEST\\.MF|[^/]*\\.SF)");

    private ClassPathArchive() {}

    /** Returns the jars and folders that a loader reads, with those that the jars' manifests name. */
    static List<Path> entriesOf(ClassLoader loader) throws IOException {
        List<URI> roots = new ArrayList<>();
        for (ClassLoader each = loader; each != null; each = each.getParent()) {
            if (each instanceof URLClassLoader known) {
                roots.addAll(
                        0,
                        Stream.of(known.getURLs())
                                .flatMap(url -> asUri(url.toString()).stream())
                                .toList());
            }
        }
        roots.addAll(
                0,
                Stream.of("jdk.module.path", "java.class.path")
                        .flatMap(name -> Stream.of(System.getProperty(name, "").split(File.pathSeparator, -1)))
                        .filter(entry -> !entry.isEmpty())
                        .map(entry -> Path.of(entry).toUri())
                        .toList());
        SequencedSet<Path> entries = new LinkedHashSet<>();
        for (URI root : roots) {
            add(root, entries);
        }
        return List.copyOf(entries);
    }

    /** Passes over what is missing or is no jar, as the JVM does. */
    private static void add(URI entry, Set<Path> entries) throws IOException {
        if (!"file".equals(entry.getScheme()) || entry.isOpaque()) {
            return;
        }
        Path path = Path.of(entry.getPath()).normalize();
        if (Files.isDirectory(path)) {
            entries.add(path);
        } else if (Files.isRegularFile(path) && !entries.contains(path)) {
            try (JarFile jar = new JarFile(path.toFile(), false)) {
                entries.add(path);
                for (URI named : namedBy(jar.getManifest())) {
                    add(entry.resolve(named), entries);
                }
            } catch (ZipException _) {
                // It holds no classes.
            }
        }
    }

    private static List<URI> namedBy(@Nullable Manifest manifest) {
        String names = manifest == null ? null : manifest.getMainAttributes().getValue(Attributes.Name.CLASS_PATH);
        return names == null
                ? List.of()
                : Stream.of(names.split(" ", -1))
                        .filter(name -> !name.isEmpty())
                        .flatMap(name -> asUri(name).stream())
                        .toList();
    }

    private static Optional<URI> asUri(String text) {
        try {
            return Optional.of(new URI(text.replace(" ", "%20")));
        } catch (URISyntaxException _) {
            return Optional.empty();
        }
    }

    static void write(List<Path> entries, Path archive) throws IOException {
        long totalBytes = 0;
        try (ZipOutputStream zip = new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(archive)))) {
            // Jars are compressed already.
            zip.setLevel(Deflater.NO_COMPRESSION);
            for (int number = 0; number < entries.size(); number++) {
                Path entry = entries.get(number);
                for (Path file : filesIn(entry)) {
                    // The folder for temporary files may lie on the class path.
                    if (file.equals(archive)) {
                        continue;
                    }
                    totalBytes += Files.size(file);
                    if (totalBytes > LARGEST_BYTES) {
                        throw new IOException("it passes 1 GiB at " + file);
                    }
                    String inside = entry.relativize(file).toString().replace(File.separatorChar, '/');
                    zip.putNextEntry(new ZipEntry(number + (inside.isEmpty() ? ".jar" : "/" + inside)));
                    Files.copy(file, zip);
                }
            }
        }
    }

    private static List<Path> filesIn(Path entry) throws IOException {
        try (Stream<Path> all = Files.walk(entry, FileVisitOption.FOLLOW_LINKS)) {
            return all.filter(Files::isRegularFile).toList();
        } catch (UncheckedIOException e) {
            throw e.getCause();
        }
    }

    /** Returns the class path that now lies in the folder. */
    static List<Path> unpack(Path archive, Path folder) throws IOException {
        SequencedSet<Path> entries = new LinkedHashSet<>();
        try (ZipFile zip = new ZipFile(archive.toFile())) {
            for (ZipEntry member : Collections.list(zip.entries())) {
                Path file = folder.resolve(member.getName()).normalize();
                if (!file.startsWith(folder)) {
                    throw new IOException("the archive names a file outside itself");
                }
                Files.createDirectories(file.getParent());
                Files.copy(zip.getInputStream(member), file);
                entries.add(folder.resolve(folder.relativize(file).getName(0)));
            }
        }
        for (Path entry : entries) {
            if (!Files.isDirectory(entry)) {
                dropClassPathOf(entry);
            }
        }
        return List.copyOf(entries);
    }

    /**
     * What a manifest names has been shipped too. On this host, its {@code /opt/a.jar} or {@code ../a.jar} could be an older
     * file, or another user's. A signature covers the manifest, and so goes as well.
     */
    private static void dropClassPathOf(Path jarFile) throws IOException {
        Path copy = jarFile.resolveSibling("rewritten");
        try (JarFile jar = new JarFile(jarFile.toFile(), false)) {
            Manifest manifest = jar.getManifest();
            if (manifest == null || manifest.getMainAttributes().remove(Attributes.Name.CLASS_PATH) == null) {
                return;
            }
            // Without a version, the other attributes would not be written.
            manifest.getMainAttributes().putIfAbsent(Attributes.Name.MANIFEST_VERSION, "1.0");
            try (JarOutputStream out =
                    new JarOutputStream(new BufferedOutputStream(Files.newOutputStream(copy)), manifest)) {
                out.setLevel(Deflater.NO_COMPRESSION);
                for (String name :
                        jar.stream().map(ZipEntry::getName).distinct().toList()) {
                    if (!MANIFEST_OR_SIGNATURE.matcher(name).matches()) {
                        out.putNextEntry(new ZipEntry(name));
                        jar.getInputStream(jar.getEntry(name)).transferTo(out);
                    }
                }
            }
        }
        Files.move(copy, jarFile, StandardCopyOption.REPLACE_EXISTING);
    }
}
