package io.viceroy.fuzz;

import static io.viceroy.fuzz.Parser.check;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.internal.text.Address;
import java.util.List;
import java.util.stream.Stream;

/** Addresses, which are only parsed and never looked up. */
final class Addresses implements Parser {
    @Override
    public List<byte[]> seeds() {
        return Stream.of("trainer-0:7400", "127.0.0.1:0", "[::1]:65535", "[fe80::1%eth0]:1")
                .map(text -> text.getBytes(UTF_8))
                .toList();
    }

    @Override
    public boolean accepts(byte[] input) {
        Address address;
        try {
            address = Address.parse(new String(input, UTF_8));
        } catch (IllegalArgumentException refusal) {
            check(refusal.getMessage().endsWith("HOST:PORT"), "a refusal shows the form");
            return false;
        }
        check(address.port() >= 0 && address.port() <= 65_535, "the port exists");
        check(Address.parse(address.toString()).equals(address), "an address survives a round trip");
        return true;
    }
}
