package io.viceroy;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.delta.DeltaMaker;
import io.viceroy.internal.delta.Deltas;
import io.viceroy.internal.delta.SlotBox;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.protocol.Placement;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/**
 * The slots that a node allocates for a set, on the host or on a device: one allocation and one export for each, with the
 * tensors as views. So a new version registers and attaches nothing, however many tensors it has. Thread-safe.
 */
final class SlotMemory implements VersionMemory {
    private static final long ALIGNMENT_BYTES = 64;

    /** A tensor as a draft knows it: its position among the set's, and where it lies in each slot. */
    record Member(String name, int index, Layout layout) {}

    private final String setName;
    private final List<LocalTensor> allocations = new ArrayList<>();
    private final List<RemoteTensor> handles = new ArrayList<>();
    private final List<Member> members = new ArrayList<>();
    private final Map<String, Member> byName = new LinkedHashMap<>();
    private final List<Placement> placements;
    private final SlotBox.Lister parts;

    /** @param rowNames for each of the tensors that is a stack of a draft's tensors, their names */
    SlotMemory(
            Node node,
            String setName,
            Device device,
            Map<String, Layout> tensors,
            Map<String, List<String>> rowNames,
            SlotBox.Lister parts,
            int slotCount) {
        this.setName = setName;
        this.parts = parts;
        try {
            Layout slotLayout = Layout.of(DType.U8, slotBytes(tensors));
            for (int slot = 0; slot < slotCount; slot++) {
                allocations.add(node.devices().allocate(device, slotLayout));
                handles.add(node.exportForSet(allocations.getLast()).handle());
            }
            placements = place(tensors, rowNames);
        } catch (RuntimeException e) {
            allocations.forEach(Tensor::close);
            throw e;
        }
    }

    private static long slotBytes(Map<String, Layout> tensors) {
        long end = 0;
        for (Layout tensor : tensors.values()) {
            end = startOf(tensor, end) + tensor.byteSize();
            if (end > Long.MAX_VALUE / Byte.SIZE) {
                throw Failures.misuse("these tensors together are too large to address");
            }
        }
        return end;
    }

    private List<Placement> place(Map<String, Layout> tensors, Map<String, List<String>> rowNames) {
        List<Placement> placements = new ArrayList<>(tensors.size());
        long end = 0;
        for (Map.Entry<String, Layout> entry : tensors.entrySet()) {
            Layout tensor = entry.getValue();
            long start = startOf(tensor, end);
            end = start + tensor.byteSize();
            Tensor placed = slot(0).slice(0, start, end).reshape(tensor.dtype(), tensor.shape());
            placements.add(new Placement(entry.getKey(), placed.layout()));
            List<String> rows = rowNames.get(entry.getKey());
            if (rows == null) {
                addMember(entry.getKey(), placed);
            } else {
                for (int row = 0; row < rows.size(); row++) {
                    addMember(rows.get(row), placed.select(0, row));
                }
            }
        }
        return placements;
    }

    private void addMember(String name, Tensor placed) {
        members.add(new Member(name, members.size(), placed.layout()));
        byName.put(name, members.getLast());
    }

    /** A layout's offset counts elements, so six-bit ones start only at every third cache line. */
    private static long startOf(Layout tensor, long earliest) {
        int bits = tensor.dtype().bits();
        long alignment = ALIGNMENT_BYTES * (bits / Integer.lowestOneBit(bits));
        return Math.ceilDiv(earliest, alignment) * alignment;
    }

    @Override
    public VersionedSet describe(RemoteTensor stamps, Tensor stampMemory) {
        return new VersionedSet(setName, stamps, stampMemory, handles, placements);
    }

    @Override
    public int slotCount() {
        return allocations.size();
    }

    @Override
    public Optional<DeltaMaker> deltaMaker(Deltas node, UUID set) {
        if (slotCount() == 1 || !slot(0).device().equals(Device.HOST) || node.policy() == Deltas.Policy.OFF) {
            return Optional.empty();
        }
        return Optional.of(new DeltaMaker(
                node,
                set,
                allocations,
                () -> members.stream()
                        .flatMap(member -> parts.partsOf(member.name, member.layout).stream())
                        .toList()));
    }

    String setName() {
        return setName;
    }

    LocalTensor slot(int index) {
        return allocations.get(index);
    }

    @Override
    public Set<String> names() {
        return Collections.unmodifiableSet(byName.keySet());
    }

    Member member(int index) {
        return members.get(index);
    }

    Member member(String name) {
        Member member = byName.get(requireNonNull(name, "name"));
        if (member == null) {
            throw Failures.misuse("'%s' is not a tensor of '%s'".formatted(name, setName));
        }
        return member;
    }

    /** Frees side by side, so that a frozen peer costs one timeout and not one for each slot. */
    @Override
    public CompletableFuture<?> release() {
        return CompletableFuture.allOf(allocations.stream()
                .map(tensor -> CompletableFuture.runAsync(tensor::close, Thread::startVirtualThread))
                .toArray(CompletableFuture<?>[]::new));
    }
}
