package io.viceroy.internal.mesh.classes;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.util.HexFormat;
import javax.crypto.Cipher;
import javax.crypto.CipherOutputStream;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Hides and vouches for an archive. A class path may hold secrets, such as the tokens in an {@code application.conf}, and a
 * versioned set may travel without TLS and be read with a read-only token. The key and the digest go by the mesh's messages.
 */
final class ArchiveSeal {
    private static final int KEY_BYTES = 32;
    private static final int BLOCK_BYTES = 16;

    private ArchiveSeal() {}

    /** Returns the new key that it has used. */
    static byte[] encrypt(MemorySegment archive, MemorySegment sealed) {
        byte[] key = new byte[KEY_BYTES];
        new SecureRandom().nextBytes(key);
        try {
            cipher(Cipher.ENCRYPT_MODE, key).doFinal(archive.asByteBuffer(), sealed.asByteBuffer());
            return key;
        } catch (GeneralSecurityException e) {
            throw new AssertionError("counter mode keeps the length", e);
        }
    }

    static void decrypt(MemorySegment sealed, byte[] key, Path archive) throws IOException {
        try (WritableByteChannel file = Channels.newChannel(new CipherOutputStream(
                Files.newOutputStream(archive, StandardOpenOption.CREATE_NEW), cipher(Cipher.DECRYPT_MODE, key)))) {
            for (ByteBuffer bytes = sealed.asByteBuffer(); bytes.hasRemaining(); ) {
                file.write(bytes);
            }
        }
    }

    /** Not GCM, which would hold the whole archive on the heap. A key serves one archive, so its counter may start at zero. */
    private static Cipher cipher(int mode, byte[] key) {
        try {
            Cipher cipher = Cipher.getInstance("AES/CTR/NoPadding");
            cipher.init(mode, new SecretKeySpec(key, "AES"), new IvParameterSpec(new byte[BLOCK_BYTES]));
            return cipher;
        } catch (GeneralSecurityException e) {
            throw new AssertionError("the JDK has AES in counter mode", e);
        }
    }

    static String sha256(MemorySegment sealed) {
        try {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            digest.update(sealed.asByteBuffer());
            return HexFormat.of().formatHex(digest.digest());
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("every JDK has SHA-256", e);
        }
    }
}
