package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.Nulls;
import io.viceroy.wire.Access;
import java.util.UUID;

/** What a transport needs to reach one export's bytes. */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "transport")
@JsonSubTypes({
    @JsonSubTypes.Type(value = RemoteKey.Shm.class, name = "shm"),
    @JsonSubTypes.Type(value = RemoteKey.ProcessMemory.class, name = "process-memory"),
    @JsonSubTypes.Type(value = RemoteKey.Ipc.class, name = "ipc"),
    @JsonSubTypes.Type(value = RemoteKey.Verbs.class, name = "verbs"),
    @JsonSubTypes.Type(value = RemoteKey.Fabric.class, name = "fabric"),
    @JsonSubTypes.Type(value = RemoteKey.Ucx.class, name = "ucx"),
    @JsonSubTypes.Type(value = RemoteKey.Tcp.class, name = "tcp")
})
public sealed interface RemoteKey {
    /**
     * A place in one of the owner's slabs.
     *
     * @param descriptor the slab's file descriptor in the owner's process
     * @param slab the slab's identity, since descriptors are used again
     */
    record Shm(int descriptor, UUID slab, long offset, Access access) implements RemoteKey {
        public Shm {
            Checks.range("descriptor", descriptor, 0, Integer.MAX_VALUE);
            Checks.range("offset", offset, 0, Long.MAX_VALUE);
        }
    }

    /** Memory that a channel of shm reads through the kernel, at its address in the owner's process. */
    record ProcessMemory(long address) implements RemoteKey {}

    /** A memory region: the address of its first byte as the NIC knows it, and its unsigned 32-bit key. */
    record Verbs(long address, long rkey) implements RemoteKey {
        public Verbs {
            Checks.range("rkey", rkey, 0, 0xFFFF_FFFFL);
        }
    }

    /** A memory region of libfabric: what its provider calls the first byte, its key, and what that key opens. */
    record Fabric(long address, long key, long length, Access access) implements RemoteKey {
        public Fabric {
            Checks.range("length", length, 1, Long.MAX_VALUE);
        }
    }

    /**
     * Memory that a UCX domain serves.
     *
     * @param rkey the packed key, in hexadecimal. Empty where bytes move by active messages.
     */
    record Ucx(UUID domain, long address, String rkey, Access access) implements RemoteKey {
        public Ucx {
            Checks.range("the length of rkey", rkey.length(), 0, 4096);
            Checks.hex("rkey", rkey, rkey.length() / 2);
        }
    }

    /**
     * An index into the owner's table of keys, and the random number that opens it.
     *
     * @param signals whether the owner takes notifications and atomics on the data connection
     */
    record Tcp(
            @JsonProperty("slot") int index,
            long secret,

            @JsonSetter(nulls = Nulls.AS_EMPTY) @JsonInclude(JsonInclude.Include.NON_DEFAULT)
            boolean signals)
            implements RemoteKey {
        public Tcp {
            Checks.range("slot", index, 0, Integer.MAX_VALUE);
        }
    }

    /**
     * A place in an allocation on an accelerator, for a channel of shm.
     *
     * @param device its PCI address
     * @param handle the vendor's, in hexadecimal
     * @param base the allocation's address in the owner's process
     */
    record Ipc(String kind, String device, String handle, long base, long offset, Access access) implements RemoteKey {
        public Ipc {
            Checks.range("the length of handle", handle.length(), 0, 4096);
            Checks.hex("handle", handle, handle.length() / 2);
            Checks.range("offset", offset, 0, Long.MAX_VALUE);
        }
    }
}
