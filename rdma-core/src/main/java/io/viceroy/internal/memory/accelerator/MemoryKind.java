package io.viceroy.internal.memory.accelerator;

/** Where a region's bytes live, which decides what can reach them, and from which size on. */
public enum MemoryKind {
    /** Native memory of the host. */
    SYSTEM("host", 0, 0),
    /** A Java array. It may move, so a device reaches it only through staging. */
    HEAP("host", 0, 0),
    CUDA("cuda", 3072, 64 << 10),
    ROCM("rocm", 0, 0),
    LEVEL_ZERO("level-zero", 0, 0),
    NEURON("neuron", 0, 0),
    SYNAPSE_AI("synapse-ai", 0, 0);

    private final String label;
    private final long mappedUpToBytes;
    private final long registeredFromBytes;

    MemoryKind(String label, long mappedUpToBytes, long registeredFromBytes) {
        this.label = label;
        this.mappedUpToBytes = mappedUpToBytes;
        this.registeredFromBytes = registeredFromBytes;
    }

    /** Returns its name in a {@link io.viceroy.tensor.Device}. */
    public String label() {
        return label;
    }

    /** Returns whether the vendor's library can give such memory to a NIC without libfabric. */
    public boolean hasDmabuf() {
        return this == CUDA || this == ROCM;
    }

    /** Returns the longest copy that the processor makes through a mapping sooner than the device's engine starts. */
    public long mappedUpToBytes() {
        return mappedUpToBytes;
    }

    /** Returns the size below which staging a local tensor costs less than registering it. */
    public long registeredFromBytes() {
        return registeredFromBytes;
    }
}
