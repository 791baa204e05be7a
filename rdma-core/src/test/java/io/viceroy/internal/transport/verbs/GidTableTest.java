package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_GID_TYPE_IB;
import static io.viceroy.internal.transport.verbs.Abi.IBV_GID_TYPE_ROCE_V2;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.transport.verbs.GidTable.Entry;
import java.net.InetAddress;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GidTableTest {
    private static final int ROCE_V1 = 1;

    /** As on a NIC whose addresses have come and gone: each twice, with holes between. */
    private static final GidTable ROCE = new GidTable(List.of(
            new Entry(0, ROCE_V1, gid("fe80::1"), 64),
            v2(1, "fe80::1", 64),
            new Entry(4, ROCE_V1, gid("2001:db8:1::1"), 64),
            v2(5, "2001:db8:1::1", 64),
            new Entry(8, ROCE_V1, gid("192.0.2.1"), 96 + 25),
            v2(9, "192.0.2.1", 96 + 25),
            v2(14, "192.0.2.129", 96 + 25),
            v2(17, "192.0.2.130", 96 + 25)));

    private static final GidTable INFINIBAND = new GidTable(List.of(new Entry(0, IBV_GID_TYPE_IB, gid("fe80::1"), 64)));

    @ParameterizedTest
    @CsvSource({
        "192.0.2.127, 9",
        "192.0.2.128, 14",
        "192.0.2.130, 17",
        "203.0.113.7, 9",
        "127.0.0.1, 9",
        "2001:db8:1::2, 5",
        "2001:db8:2::2, 5",
        "fe80::2, 1"
    })
    void choosesVersionTwoOfThePeersFamilyAndSubnet(String peer, int index) {
        assertThat(ROCE.toDial(gid(peer)).map(Entry::index)).contains(index);
        assertThat(ROCE.toAnswer(gid(peer)).map(Entry::index)).contains(index);
    }

    @Test
    void dialsFromAnotherFamilyThanTheControlLinksButNeverAnswersFromOne() {
        GidTable table = new GidTable(List.of(v2(0, "fe80::1", 64), v2(3, "192.0.2.1", 120)));
        assertThat(table.toDial(gid("2001:db8::2")).map(Entry::index)).contains(3);
        assertThat(table.toAnswer(gid("2001:db8::2"))).isEmpty();
    }

    @Test
    void answersOnlyItsOwnLinkLayerAndOnlyWhenUp() {
        ConnectionInfo.Verbs roce = client("fe80::2", 0);
        ConnectionInfo.Verbs infiniBand = client("fe80::2", 7);
        assertThat(port(true, true, ROCE).toAnswer(roce)).isPresent();
        assertThat(port(true, true, ROCE).toAnswer(infiniBand)).isEmpty();
        assertThat(port(false, true, ROCE).toAnswer(roce)).isEmpty();
        assertThat(port(true, false, INFINIBAND).toAnswer(infiniBand)).isPresent();
        assertThat(port(true, false, INFINIBAND).toAnswer(roce)).isEmpty();
    }

    @Test
    void infiniBandIsRoutedOnlyBetweenSubnetPrefixes() {
        Entry entry = INFINIBAND.toDial(gid("192.0.2.2")).orElseThrow();
        assertThat(entry.nearness(gid("fe80::2"))).isEqualTo(GidTable.Nearness.SAME_SUBNET);
        assertThat(entry.nearness(gid("fec0::2"))).isEqualTo(GidTable.Nearness.ROUTED);
    }

    @Test
    void aPortThatIsDownOrHasOnlyVersionOneSaysSo() {
        GidTable old = new GidTable(List.of(new Entry(0, ROCE_V1, gid("fe80::1"), 64)));
        assertThatThrownBy(port(true, true, old)::requireUsable).hasMessageContaining("no RoCE v2 address");
        assertThatThrownBy(port(false, false, INFINIBAND)::requireUsable).hasMessageContaining("subnet manager");
    }

    @Test
    void ranksByNearnessThenByRailAndThenByPrefix() {
        Entry own = v2(3, "10.1.0.1", 96 + 24);
        assertThat(List.of(
                        own.affinity(gid("192.0.2.1"), true, false),
                        own.affinity(gid("10.1.1.1"), true, false),
                        own.affinity(gid("192.0.2.1"), true, true),
                        own.affinity(gid("10.1.0.200"), true, false),
                        own.affinity(gid("10.1.0.200"), true, true)))
                .isSorted()
                .doesNotHaveDuplicates();
        assertThat(own.affinity(gid("10.1.0.2"), true, false)).isEqualTo(own.affinity(gid("10.1.0.200"), true, false));
    }

    @Test
    void clientsWithNoRailAreRankedByNearnessAlone() {
        Entry own = v2(3, "10.1.0.1", 96 + 24);
        assertThat(own.affinity(gid("10.1.1.1"), false, true)).isEqualTo(own.affinity(gid("192.0.2.1"), false, false));
    }

    @Test
    void infiniBandDialsFromTheAddressThatHasAFloatingLid() {
        GidTable table = new GidTable(List.of(
                new Entry(0, IBV_GID_TYPE_IB, gid("fec0:0:0:1::1"), 64),
                new Entry(1, IBV_GID_TYPE_IB, gid("fec0:0:c001:1::1"), 64)));
        assertThat(table.toDial(gid("192.0.2.2")).map(Entry::index)).contains(1);
    }

    @Test
    void crossesAnInfiniBandRouterByTheFloatingLid() {
        Gid own = gid("fec0:0:c001:1::1");
        assertThat(gid("fec0:0:c009:2::2").floatingLidFrom(own)).isEqualTo(0xC009);
        assertThat(gid("fec0:0:c002:1::2").floatingLidFrom(own)).isZero();
        assertThat(gid("fec0:0:0:2::2").floatingLidFrom(own)).isZero();
    }

    @Test
    void derivesTheDefaultAddressFromTheMacAddress() {
        assertThat(Gid.linkLocalOf(0x5254_0012_3456L)).isEqualTo(gid("fe80::5054:ff:fe12:3456"));
    }

    private static PortState port(boolean active, boolean ethernet, GidTable gids) {
        return new PortState(active, ethernet, ethernet, ethernet ? 0 : 3, 4096, 1 << 30, gids, 0);
    }

    private static ConnectionInfo.Verbs client(String address, int lid) {
        return new ConnectionInfo.Verbs(1, 1, gid(address).hex(), lid, 4096, 16, null);
    }

    private static Entry v2(int index, String address, int subnetBits) {
        return new Entry(index, IBV_GID_TYPE_ROCE_V2, gid(address), subnetBits);
    }

    private static Gid gid(String address) {
        return Gid.of(InetAddress.ofLiteral(address));
    }
}
