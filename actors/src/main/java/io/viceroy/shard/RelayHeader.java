package io.viceroy.shard;

import io.viceroy.Viceroy;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * The buffer of {@code I64} that a relay exports beside its shards: its stamp, its fill mark, the id and the size of its log
 * of deltas, whether its shards are stacked, and the two halves of the id of each stack's or shard's export.
 */
final class RelayHeader {
    static final int STAMP = 0;
    static final int MARK = 1;

    private static final int LOG_ID = 2;
    private static final int LOG_BYTES = 4;

    /** Readers poll those up to here. */
    static final int POLLED_WORDS = 5;

    private static final int IS_STACKED = 5;
    private static final int FIRST_ID = 6;
    private static final int MARK_BITS = Integer.SIZE - Integer.numberOfLeadingZeros(Fill.FULL);

    private RelayHeader() {}

    /** Returns the words for some shards, whose memory is given to the function to export. */
    static long[] of(Holding<Tensor> holding, Function<Tensor, UUID> export) {
        List<Tensor> stacks = holding.stacks();
        Stream<Tensor> tensors = stacks != null
                ? stacks.stream()
                : namesOf(holding.sharding()).stream().map(holding.tensors());
        return LongStream.concat(
                        LongStream.of(0, 0, 0, 0, 0, stacks != null ? 1 : 0),
                        tensors.map(export)
                                .flatMapToLong(
                                        id -> LongStream.of(id.getMostSignificantBits(), id.getLeastSignificantBits())))
                .toArray();
    }

    /** Reads a relay's header, and returns handles to its shards. */
    static Holding<RemoteTensor> read(Viceroy node, Relay relay, Sharding sharding) {
        List<String> names = namesOf(sharding);
        long count = relay.header().layout().elementCount();
        if (count != FIRST_ID + 2L * names.size()
                && count != FIRST_ID + 2L * sharding.groups().size()) {
            throw malformed(relay);
        }
        long[] words = new long[(int) count];
        try (Tensor local = node.wrap(MemorySegment.ofArray(words), DType.I64, count)) {
            node.read(relay.header(), local);
        }
        List<UUID> ids = IntStream.iterate(FIRST_ID, word -> word < count, word -> word + 2)
                .mapToObj(word -> new UUID(words[word], words[word + 1]))
                .toList();
        boolean isStacked = words[IS_STACKED] != 0;
        if (ids.size() != (isStacked ? sharding.groups().size() : names.size())) {
            throw malformed(relay);
        }
        RemoteShards.Manifest manifest = isStacked
                ? new RemoteShards.Manifest(sharding, ids, Map.of())
                : new RemoteShards.Manifest(
                        sharding,
                        List.of(),
                        IntStream.range(0, names.size()).boxed().collect(Collectors.toMap(names::get, ids::get)));
        return manifest.holding(relay.header());
    }

    static void showLog(Tensor header, RemoteTensor log) {
        header.setLong(log.id().getMostSignificantBits(), LOG_ID);
        header.setLong(log.id().getLeastSignificantBits(), LOG_ID + 1);
        header.setLong(log.byteSize(), LOG_BYTES);
    }

    /** Words that were being written while they were read give a handle that is stale. */
    static Optional<RemoteTensor> log(long[] polled, RemoteTensor header) {
        long bytes = polled[LOG_BYTES];
        if (bytes <= 0 || bytes > Long.MAX_VALUE / Byte.SIZE) {
            return Optional.empty();
        }
        UUID id = new UUID(polled[LOG_ID], polled[LOG_ID + 1]);
        return Optional.of(new RemoteTensor(
                header.owner(), header.incarnation(), id, "deltas", bytes, Access.READ, Layout.of(DType.U8, bytes)));
    }

    private static ViceroyException malformed(Relay relay) {
        return FailureDetails.at(
                new ViceroyException(Kind.REFUSED, "this relay's header does not fit its sharding"),
                relay.header().owner(),
                null);
    }

    private static List<String> namesOf(Sharding sharding) {
        return sharding.groups().stream()
                .flatMap(group -> group.names().stream())
                .toList();
    }

    /** A transport may read a word a byte at a time, so the mark comes with a checksum, which also ties it to its stamp. */
    static long word(int mark, long stamp) {
        long mixed = (stamp + mark) * 0xBF58476D1CE4E5B9L;
        mixed = (mixed ^ (mixed >>> 32)) * 0x94D049BB133111EBL;
        return (mixed >>> MARK_BITS << MARK_BITS) | mark;
    }

    /** Returns zero for a word that was being written while it was read. */
    static int mark(long word, long stamp) {
        int mark = (int) word & ((1 << MARK_BITS) - 1);
        return mark <= Fill.FULL && word == word(mark, stamp) ? mark : 0;
    }
}
