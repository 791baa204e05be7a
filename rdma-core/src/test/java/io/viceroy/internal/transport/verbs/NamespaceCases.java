package io.viceroy.internal.transport.verbs;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.testing.Command;
import io.viceroy.testing.Guest;
import io.viceroy.testing.GuestTests;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A pod with a macvlan interface on the host's port. Soft-RoCE sends nothing from a namespace, so only the choice is seen. */
public class NamespaceCases {
    private static final String OF_THE_POD = "203.0.113.5";

    @Test
    void eachNamespaceDialsFromItsOwnAddress() {
        String ofTheHost = Guest.address(1, 0).getHostAddress();
        List<String> flags = Stream.concat(Command.JVM_FLAGS.stream(), GuestTests.QUICK_START.stream())
                .toList();
        Command.of("sh", "-ec", """
                ip netns add pod
                ip link add pod0 link eth0 type macvlan
                ip link set pod0 netns pod
                ip -n pod addr add %s/24 dev pod0
                ip -n pod link set pod0 up
                """.formatted(OF_THE_POD)).run();
        try {
            String inThePod = Command.of("ip", "netns", "exec", "pod")
                    .with(Command.java(flags, NamespaceCases.class, "10.96.0.1", ofTheHost)
                            .words())
                    .run();
            assertThat(inThePod.lines()).endsWith(OF_THE_POD, OF_THE_POD);
            assertThat(sourceFor(OF_THE_POD)).isEqualTo(ofTheHost);
        } finally {
            Command.of("ip", "netns", "delete", "pod").run();
        }
    }

    /** Prints the address from which this namespace would dial each owner. */
    public static void main(String[] owners) {
        Stream.of(owners).map(NamespaceCases::sourceFor).forEach(System.out::println);
    }

    private static String sourceFor(String owner) {
        try (Environment environment = VerbsTransportTest.environment("verbs", "rxe0");
                Domain domain = new VerbsTransport().open(environment, null).getFirst();
                Channel channel = domain.open(new InetSocketAddress(InetAddress.ofLiteral(owner), 1))) {
            return Gid.ofHex(((ConnectionInfo.Verbs) channel.info()).gid()).toString();
        }
    }
}
