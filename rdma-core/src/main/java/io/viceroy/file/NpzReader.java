package io.viceroy.file;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.Streams;
import io.viceroy.tensor.Tensor;
import io.viceroy.tensor.TensorAllocator;
import io.viceroy.wire.Layout;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/** Reads {@code .npz} files, which are zip archives of {@code .npy} files. */
final class NpzReader {
    /** A member that claims to inflate by more than this must prove its size before memory is allocated for it. */
    private static final int TRUSTED_INFLATION = 4;

    private record Member(ZipEntry entry, NpyHeader header) {}

    private NpzReader() {}

    static Contents scan(Path file) throws IOException {
        Map<String, Member> members = new LinkedHashMap<>();
        Map<String, String> skipped = new LinkedHashMap<>();
        try (ZipFile zip = open(file)) {
            List<? extends ZipEntry> entries =
                    zip.stream().filter(entry -> !entry.isDirectory()).toList();
            checkStoredSizes(entries, Files.size(file));
            for (ZipEntry entry : entries) {
                try {
                    if (members.put(tensorName(entry), scanMember(zip, entry)) != null) {
                        throw new IOException("the archive holds that name twice");
                    }
                } catch (NotATensorException e) {
                    skipped.put(entry.getName(), FileErrors.words(e));
                } catch (IOException e) {
                    throw within(entry, e);
                }
            }
        }
        if (members.isEmpty() && !skipped.isEmpty()) {
            throw new NotATensorException("none of its members is a tensor: " + FileErrors.firstOf(skipped));
        }
        Map<String, Layout> layouts = new LinkedHashMap<>();
        members.forEach((name, member) -> layouts.put(name, member.header.layout()));
        return new Contents(file, layouts, Map.of(), Map.of(), skipped, (tensors, allocator) -> {
            try (ZipFile zip = open(file)) {
                for (Map.Entry<String, Tensor> each : tensors.entrySet()) {
                    loadMember(zip, Objects.requireNonNull(members.get(each.getKey())), each.getValue(), allocator);
                }
            }
        });
    }

    private static ZipFile open(Path file) throws IOException {
        try {
            return new ZipFile(file.toFile());
        } catch (ZipException e) {
            throw new IOException("truncated, or no zip archive: " + e.getMessage(), e);
        }
    }

    /** Members that overstate their stored sizes, or share their bytes, could claim any amount of memory. */
    private static void checkStoredSizes(List<? extends ZipEntry> entries, long fileBytes) throws IOException {
        long unclaimedBytes = fileBytes;
        for (ZipEntry entry : entries) {
            unclaimedBytes -= entry.getCompressedSize();
            if (unclaimedBytes < 0) {
                throw new IOException("corrupt: its members claim more than its " + fileBytes + " bytes");
            }
        }
    }

    private static String tensorName(ZipEntry entry) throws NotATensorException {
        // macOS adds resource forks in that folder, which keep the endings of their originals.
        return Format.NPY
                .stem(entry.getName())
                .filter(name -> !name.startsWith("__MACOSX/"))
                .orElseThrow(() -> new NotATensorException("not a .npy file"));
    }

    private static Member scanMember(ZipFile zip, ZipEntry entry) throws IOException {
        try (InputStream in = zip.getInputStream(entry)) {
            NpyHeader header = NpyHeader.read(in, entry.getSize());
            if (entry.getSize() / TRUSTED_INFLATION > entry.getCompressedSize()) {
                Streams.discard(in, header.layout().byteSize());
            }
            return new Member(entry, header);
        }
    }

    private static void loadMember(ZipFile zip, Member member, Tensor tensor, TensorAllocator allocator)
            throws IOException {
        try (InputStream plain = zip.getInputStream(member.entry)) {
            if (plain == null) {
                throw new IOException("it left the archive while that was being read");
            }
            // ZipFile does not check a member's checksum.
            CheckedInputStream in = new CheckedInputStream(plain, new CRC32());
            in.skipNBytes(member.header.dataOffset());
            NpyReader.load(Channels.newChannel(in), member.header, tensor, allocator);
            if (in.getChecksum().getValue() != member.entry.getCrc()) {
                throw new IOException("corrupt: its checksum is wrong");
            }
        } catch (IOException e) {
            throw within(member.entry, e);
        }
    }

    private static IOException within(ZipEntry entry, IOException cause) {
        return new IOException(entry.getName() + ": " + FileErrors.words(cause), cause);
    }
}
