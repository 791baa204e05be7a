package io.viceroy;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.export.Exported;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * A publisher's own tensors as the only slot of a set. They are exported once, for all versions. Views of one storage that
 * touch or overlap share an export, and no byte between two tensors is exposed. Thread-safe.
 */
final class LentMemory implements VersionMemory {
    private record Member(String name, LocalTensor tensor) {
        long start() {
            return tensor.byteOffset();
        }

        long end() {
            return start() + tensor.byteSize();
        }
    }

    private final String setName;
    private final Map<String, LocalTensor> tensors;
    private final Map<String, RemoteTensor> handles = new HashMap<>();

    /** Each export, with the name of a tensor in it. */
    private final Map<Exported, String> exports = new LinkedHashMap<>();

    private final Map<Device, Exported> anExportOnEachDevice = new HashMap<>();

    LentMemory(Node node, String setName, Map<String, LocalTensor> tensors) {
        this.setName = setName;
        this.tensors = new LinkedHashMap<>(tensors);
        Map<Region, List<Member>> byStorage = new LinkedHashMap<>();
        tensors.forEach((name, tensor) -> {
            if (tensor.region().isClosed()) {
                throw new ViceroyException(Kind.CLOSED, "the tensor '" + name + "' is closed");
            }
            if (tensor.byteSize() > 0) {
                byStorage
                        .computeIfAbsent(tensor.region(), _ -> new ArrayList<>(1))
                        .add(new Member(name, tensor));
            }
        });
        try {
            byStorage.values().forEach(members -> exportStorage(node, members));
        } catch (RuntimeException e) {
            Futures.awaitUninterruptibly(release());
            throw e;
        }
    }

    private void exportStorage(Node node, List<Member> members) {
        members.sort(Comparator.comparingLong(Member::start));
        for (int first = 0, next; first < members.size(); first = next) {
            long start = members.get(first).start();
            long end = members.get(first).end();
            for (next = first + 1; next < members.size() && joins(members.get(next), start, end); next++) {
                end = Math.max(end, members.get(next).end());
            }
            exportRange(node, members.subList(first, next), start, end);
        }
    }

    /** A handle's offset counts elements, so a tensor must lie a whole number of them from the start of its export. */
    private static boolean joins(Member member, long start, long end) {
        return member.start() <= end
                && (member.start() - start) * Byte.SIZE % member.tensor.dtype().bits() == 0;
    }

    private void exportRange(Node node, List<Member> members, long start, long end) {
        Tensor range = members.getFirst().tensor.view(Layout.of(DType.U8, end)).slice(0, start, end);
        Exported export = node.exportForSet(LocalTensor.of(range, node.memory()));
        exports.put(export, members.getFirst().name);
        anExportOnEachDevice.putIfAbsent(range.device(), export);
        for (Member member : members) {
            Tensor tensor = member.tensor;
            handles.put(
                    member.name,
                    export.handle()
                            .bytes(member.start() - start, tensor.byteSize())
                            .reshape(tensor.dtype(), tensor.shape()));
        }
    }

    /** Readers may copy from a device by its own engines, which must see what transfers have brought into the tensors. */
    void acquire() {
        anExportOnEachDevice.values().forEach(Exported::acquire);
    }

    /** Has an action hear the name of a tensor whose export has ended. It runs before that tensor's close returns. */
    void onExportEnded(Consumer<String> action) {
        exports.forEach((export, name) -> Futures.onEnd(export.gone(), (_, _) -> action.accept(name)));
    }

    @Override
    public int slotCount() {
        return 1;
    }

    @Override
    public Set<String> names() {
        return Collections.unmodifiableSet(tensors.keySet());
    }

    @Override
    public VersionedSet describe(RemoteTensor stamps, Tensor stampMemory) {
        List<RemoteTensor> lent = new ArrayList<>(tensors.size());
        tensors.forEach((name, tensor) -> {
            // An empty tensor fits in any export.
            RemoteTensor handle = tensor.byteSize() == 0
                    ? stamps.view(Layout.of(tensor.dtype(), tensor.shape()))
                    : requireNonNull(handles.get(name));
            lent.add(new RemoteTensor(
                    handle.owner(),
                    handle.incarnation(),
                    handle.id(),
                    name,
                    handle.exportByteSize(),
                    handle.access(),
                    handle.layout()));
        });
        return new VersionedSet(setName, stamps, stampMemory, List.of(), List.of(), lent);
    }

    /** The tensors stay open, as they are the lender's. */
    @Override
    public CompletableFuture<?> release() {
        return CompletableFuture.supplyAsync(
                        () -> exports.keySet().stream().map(Exported::drop).toArray(CompletableFuture<?>[]::new),
                        Thread::startVirtualThread)
                .thenCompose(CompletableFuture::allOf);
    }
}
