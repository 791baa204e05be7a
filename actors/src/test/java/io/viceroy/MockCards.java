package io.viceroy;

import io.viceroy.internal.net.Port;
import io.viceroy.internal.node.Transports;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Place;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.Responder;
import io.viceroy.internal.transport.Transport;
import io.viceroy.wire.Access;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiPredicate;

/**
 * A transport of several NICs, followed by tcp. Their channels are really tcp's, and work only while the test's network
 * joins their two NICs. An owner prefers the NIC with the client's name.
 */
final class MockCards implements Transport {
    static final String NAME = "fabric";

    private interface Answer {
        Object to(Object[] arguments) throws IOException;
    }

    /** The pairs of NICs, as {@code "own>other"}, with the requests that each has carried. */
    final Map<String, Integer> requests = new ConcurrentHashMap<>();

    private final Map<Object, Channel> realChannels = new ConcurrentHashMap<>();
    private final List<String> cards;
    private final BiPredicate<String, String> joins;

    MockCards(List<String> cards, BiPredicate<String, String> joins) {
        this.cards = cards;
        this.joins = joins;
    }

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public int rank() {
        return 0;
    }

    @Override
    public List<Domain> open(Settings settings, Port port, Opener opener) {
        Domain tcp = Transports.all().getLast().open(settings, port, opener).getFirst();
        List<Domain> domains = new ArrayList<>();
        cards.forEach(card -> domains.add(opener.open(_ -> card(card, tcp))));
        domains.add(tcp);
        return domains;
    }

    private Domain card(String name, Domain tcp) {
        return over(
                Domain.class,
                tcp,
                Map.of(
                        "transport", _ -> NAME,
                        "description", _ -> name,
                        "adapter", _ -> new Adapter(name, 1, Place.UNKNOWN, true, 100),
                        "streams", _ -> 1,
                        "can", arguments -> arguments[0] == Ability.WRITES,
                        "affinity",
                                arguments -> ((ConnectionInfo.Fabric) arguments[0])
                                                .device()
                                                .equals(name)
                                        ? 1
                                        : 0,
                        "open", arguments -> channel(name, tcp.open((InetSocketAddress) arguments[0])),
                        "accept",
                                arguments -> {
                                    Responder end = tcp.accept(unmasked(arguments[0]), (Access) arguments[1]);
                                    return over(Responder.class, end, Map.of("info", _ -> masked(name, end.info())));
                                },
                        "newPoller", _ -> poller(tcp.newPoller()),
                        "close", _ -> null));
    }

    private Channel channel(String card, Channel real) {
        AtomicReference<String> other = new AtomicReference<>();
        Channel channel = over(
                Channel.class,
                real,
                Map.of(
                        "info", _ -> masked(card, real.info()),
                        "beginConnecting", _ -> null,
                        "isStream", _ -> false,
                        "connect",
                                arguments -> {
                                    other.set(((ConnectionInfo.Fabric) arguments[0]).device());
                                    requirePath(card, other.get());
                                    real.connect(unmasked(arguments[0]));
                                    return null;
                                },
                        "flush",
                                _ -> {
                                    requirePath(card, other.get());
                                    requests.merge(card + ">" + other.get(), 1, Integer::sum);
                                    real.flush();
                                    return null;
                                }));
        realChannels.put(channel, real);
        return channel;
    }

    private Poller poller(Poller real) {
        return over(Poller.class, real, Map.of("watch", arguments -> {
            real.watch(realChannels.get(arguments[0]));
            return null;
        }));
    }

    private void requirePath(String own, String other) throws IOException {
        if (!joins.test(own, other)) {
            throw new IOException("no path from " + own + " to " + other);
        }
    }

    private static ConnectionInfo masked(String card, ConnectionInfo tcp) {
        UUID ticket = ((ConnectionInfo.Tcp) tcp).ticket();
        return new ConnectionInfo.Fabric("mock", card, ticket.toString().replace("-", ""), Access.READ, 0, 0);
    }

    private static ConnectionInfo unmasked(Object info) {
        String hex = ((ConnectionInfo.Fabric) info).address();
        return new ConnectionInfo.Tcp(
                new UUID(HexFormat.fromHexDigitsToLong(hex, 0, 16), HexFormat.fromHexDigitsToLong(hex, 16, 32)));
    }

    @SuppressWarnings("ReferenceEquality") // A proxy's equals would otherwise call itself.
    private static <T> T over(Class<T> type, T real, Map<String, Answer> answers) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
                    try {
                        return switch (method.getName()) {
                            case "equals" -> self == arguments[0];
                            case "hashCode" -> System.identityHashCode(self);
                            case String name
                            when answers.containsKey(name) -> answers.get(name).to(arguments);
                            default -> method.invoke(real, arguments);
                        };
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                }));
    }
}
