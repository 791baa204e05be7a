package io.viceroy.internal.transport.verbs;

import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.HexFormat;

/** A port's 128-bit address. On RoCE v2 it is an IP address, with IPv4 mapped into IPv6. */
record Gid(long high, long low) {
    static final int BITS = 128;
    private static final long IPV4_MARK = 0xFFFF;
    private static final long LINK_LOCAL_PREFIX = 0xFE80L << 48;

    static Gid of(byte[] bytes) {
        ByteBuffer buffer = ByteBuffer.wrap(bytes);
        return new Gid(buffer.getLong(), buffer.getLong());
    }

    static Gid of(InetAddress address) {
        return address instanceof Inet4Address
                ? new Gid(
                        0,
                        IPV4_MARK << 32
                                | Integer.toUnsignedLong(
                                        ByteBuffer.wrap(address.getAddress()).getInt()))
                : of(address.getAddress());
    }

    /** Returns the modified EUI-64 address of RFC 4291. */
    static Gid linkLocalOf(long mac) {
        long halves = (mac >>> 24) << 40 | 0xFFFEL << 24 | (mac & 0xFF_FFFF);
        return new Gid(LINK_LOCAL_PREFIX, halves ^ 1L << 57);
    }

    static Gid ofHex(String hex) {
        return of(HexFormat.of().parseHex(hex));
    }

    byte[] bytes() {
        return ByteBuffer.allocate(BITS / Byte.SIZE).putLong(high).putLong(low).array();
    }

    String hex() {
        return HexFormat.of().formatHex(bytes());
    }

    boolean isIpv4() {
        return high == 0 && low >>> 32 == IPV4_MARK;
    }

    boolean isLinkLocal() {
        return high == LINK_LOCAL_PREFIX;
    }

    /**
     * Returns the LID by which an InfiniBand router's other side reaches this address, or zero if it has none or lies on
     * the same side. Such a subnet's prefix holds that LID and then the subnet's number.
     */
    int floatingLidFrom(Gid source) {
        return (short) high == (short) source.high ? 0 : floatingLid();
    }

    int floatingLid() {
        return (int) (high >>> 16) & 0xFFFF;
    }

    /** Returns how many leading bits the two have in common. */
    int sharedBits(Gid other) {
        return high != other.high
                ? Long.numberOfLeadingZeros(high ^ other.high)
                : Long.SIZE + Long.numberOfLeadingZeros(low ^ other.low);
    }

    @Override
    public String toString() {
        try {
            return InetAddress.getByAddress(bytes()).getHostAddress();
        } catch (UnknownHostException e) {
            throw new AssertionError("sixteen bytes are an address", e);
        }
    }
}
