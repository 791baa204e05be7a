package io.viceroy.internal.delta;

import java.lang.foreign.MemorySegment;
import java.util.UUID;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;

/** The hashes by which chunks are found and checked. They guard against accidents, as whoever may offer a version is trusted. */
final class Checksums {
    private Checksums() {}

    /** Two CRCs with different polynomials are as strong as one of 64 bits, and processors have instructions for these. */
    static long ofBytes(MemorySegment bytes) {
        CRC32C high = new CRC32C();
        CRC32 low = new CRC32();
        high.update(bytes.asByteBuffer());
        low.update(bytes.asByteBuffer());
        return high.getValue() << Integer.SIZE | low.getValue();
    }

    static long ofName(String tensor) {
        long hash = tensor.length();
        for (int index = 0; index < tensor.length(); index++) {
            hash = mix(hash, tensor.charAt(index));
        }
        return hash;
    }

    static int blockKey(long nameHash, long blockIndex) {
        return (int) mix(nameHash, blockIndex);
    }

    /** Ties the checksum of some bytes to what they are, so that no chunk can pass for another. */
    static long ofChunk(long ofBytes, UUID run, long number, long nameHash, Box box) {
        long hash = mix(mix(ofBytes, run.getMostSignificantBits()), run.getLeastSignificantBits());
        hash = mix(mix(hash, number), nameHash);
        for (int dimension = 0; dimension < box.rank(); dimension++) {
            hash = mix(mix(hash, box.start(dimension)), box.size(dimension));
        }
        return hash;
    }

    /** One-to-one in either argument. The constants are SplitMix64's. */
    private static long mix(long hash, long word) {
        long mixed = (hash ^ (hash >>> 30)) * 0xBF58476D1CE4E5B9L + word;
        mixed = (mixed ^ (mixed >>> 27)) * 0x94D049BB133111EBL;
        return mixed ^ (mixed >>> 31);
    }
}
