package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import io.viceroy.wire.Access;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** What one end of a data channel tells the other, so that it can connect. */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "transport")
@JsonSubTypes({
    @JsonSubTypes.Type(value = ConnectionInfo.Shm.class, name = "shm"),
    @JsonSubTypes.Type(value = ConnectionInfo.Verbs.class, name = "verbs"),
    @JsonSubTypes.Type(value = ConnectionInfo.Fabric.class, name = "fabric"),
    @JsonSubTypes.Type(value = ConnectionInfo.Ucx.class, name = "ucx"),
    @JsonSubTypes.Type(value = ConnectionInfo.Tcp.class, name = "tcp"),
    @JsonSubTypes.Type(value = ConnectionInfo.TlsTcp.class, name = "tcp+tls")
})
public sealed interface ConnectionInfo {
    String transport();

    /**
     * One word in a memory file that a process shares.
     *
     * @param descriptor the file's descriptor in that process
     * @param mark random bytes in the file's name, which tell it from whatever else has that pid and descriptor
     * @param index which of the file's words it is
     * @param ticket what the word holds for this channel, since words are used again
     */
    record Shm(
            long pid,
            int descriptor,
            UUID mark,
            @JsonProperty("slot") int index,
            long ticket) implements ConnectionInfo {
        public Shm {
            Checks.range("pid", pid, 1, Integer.MAX_VALUE);
            Checks.range("descriptor", descriptor, 0, Integer.MAX_VALUE);
            Checks.range("slot", index, 0, Integer.MAX_VALUE);
            Checks.range("ticket", ticket, 1, Long.MAX_VALUE);
        }

        @Override
        public String transport() {
            return "shm";
        }
    }

    /**
     * A reliable-connected queue pair.
     *
     * @param gid sixteen bytes in hexadecimal
     * @param lid zero on RoCE
     * @param readDepth how many reads this end can have under way, as initiator and as target
     * @param path absent from an earlier release
     */
    record Verbs(
            int qpn,
            int psn,
            String gid,
            int lid,
            int mtuBytes,
            int readDepth,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            Path path)
            implements ConnectionInfo {
        /**
         * How packets travel. An end that sends this also flushes its writes.
         *
         * @param rail the NIC's name, if it is one of several alike on its host, and otherwise empty
         * @param trafficClass zero leaves the choice to the other end, as it does for the service level
         * @param pkeys from a client, the partition keys that it may use. From an owner, the one that it has chosen.
         */
        public record Path(String rail, int trafficClass, int serviceLevel, List<Integer> pkeys) {
            public static final Path UNSAID = new Path("", 0, 0, List.of());

            public Path {
                Checks.range("the length of rail", rail.length(), 0, 256);
                Checks.range("trafficClass", trafficClass, 0, 255);
                Checks.range("serviceLevel", serviceLevel, 0, 15);
                pkeys = Checks.items("pkeys", pkeys);
                pkeys.forEach(key -> Checks.range("a pkey", key, 0, 0xFFFF));
            }
        }

        public Path pathOrUnsaid() {
            return path != null ? path : Path.UNSAID;
        }

        public Verbs {
            Checks.range("qpn", qpn, 0, 0xFF_FFFF);
            Checks.range("psn", psn, 0, 0xFF_FFFF);
            Checks.hex("gid", gid, 16);
            Checks.range("lid", lid, 0, 0xFFFF);
            Checks.range("mtuBytes", mtuBytes, 256, 4096);
            Checks.range("the number of bits set in mtuBytes", Integer.bitCount(mtuBytes), 1, 1);
            Checks.range("readDepth", readDepth, 1, 255);
        }

        @Override
        public String transport() {
            return "verbs";
        }
    }

    /**
     * A libfabric endpoint. The last three matter only at the owner's end.
     *
     * @param provider with its layers, as in {@code verbs;ofi_rxm}
     * @param address the provider's own form of it, in hexadecimal
     * @param access the most that the channel may do
     * @param beaconAddress with the key, a byte that the client reads to see that the path works
     */
    record Fabric(String provider, String device, String address, Access access, long beaconAddress, long beaconKey)
            implements ConnectionInfo {
        public static final int MAX_ADDRESS_BYTES = 256;

        public Fabric {
            Checks.range("the length of provider", provider.length(), 1, 64);
            Checks.range("the length of device", device.length(), 0, 256);
            Checks.range("the length of address", address.length(), 2, 2 * MAX_ADDRESS_BYTES);
            Checks.hex("address", address, address.length() / 2);
        }

        @Override
        public String transport() {
            return "fabric";
        }
    }

    /**
     * One end of a UCX endpoint.
     *
     * @param domain the identity that this side's keys carry
     * @param oneSided whether bytes move by gets and puts, as on RDMA NICs, or else by active messages
     * @param host the client's IP address towards the owner, which picks the owner's interface. Empty from an owner.
     * @param worker the address of this side's worker, in hexadecimal
     */
    record Ucx(UUID domain, boolean oneSided, String host, String worker) implements ConnectionInfo {
        public Ucx {
            Checks.range("the length of host", host.length(), 0, 64);
            Checks.range("the length of worker", worker.length(), 2, 128 << 10);
            Checks.hex("worker", worker, worker.length() / 2);
        }

        @Override
        public String transport() {
            return "ucx";
        }
    }

    /** A secret for one data connection. The client presents the owner's, and the owner answers with the client's. */
    record Tcp(UUID ticket) implements ConnectionInfo {
        @Override
        public String transport() {
            return "tcp";
        }
    }

    /**
     * The same, for a connection under TLS. It needs {@link Protocol#TLS_DATA}.
     *
     * @param certificate the hexadecimal SHA-256 of the certificate that the owner will show. The client's is empty.
     */
    record TlsTcp(UUID ticket, String certificate) implements ConnectionInfo {
        public TlsTcp {
            Checks.hex("certificate", certificate, certificate.isEmpty() ? 0 : 32);
        }

        @Override
        public String transport() {
            return "tcp";
        }
    }
}
