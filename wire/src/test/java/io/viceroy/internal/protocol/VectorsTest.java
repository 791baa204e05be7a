package io.viceroy.internal.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Holds the codec to the checked-in bytes, which other releases and other languages rely on. After adding to {@link
 * Examples}, run {@code mvn test -pl wire -Dtest.writeVectors=true}, and see that the diff changes no released line.
 */
class VectorsTest {
    private static final Path FILE = Path.of(System.getProperty("test.root"), "wire/src/test/resources/vectors.txt");
    private static final HexFormat HEX = HexFormat.of();
    private static final Map<String, String> VECTORS = new LinkedHashMap<>();

    @BeforeAll
    static void load() throws IOException {
        if (Boolean.getBoolean("test.writeVectors")) {
            Files.write(
                    FILE,
                    names().stream().map(name -> name + " " + encoded(name)).toList());
        }
        Files.readAllLines(FILE).stream()
                .map(line -> line.split(" ", 2))
                .forEach(line -> VECTORS.put(line[0], line[1]));
    }

    static Set<String> names() {
        return Examples.all().keySet();
    }

    @ParameterizedTest
    @MethodSource("names")
    void aMessageAndItsVectorGiveEachOther(String name) throws IOException {
        assertThat(encoded(name)).isEqualTo(VECTORS.get(name));
        assertThat(Codec.decode(HEX.parseHex(VECTORS.get(name))))
                .isEqualTo(Examples.all().get(name));
    }

    @Test
    void everyTypeHasAVector() {
        List<Class<?>> types = Stream.of(Message.class, ConnectionInfo.class, RemoteKey.class, Grant.class)
                .flatMap(VectorsTest::recordsOf)
                .filter(type -> type != Message.Unknown.class)
                .toList();

        assertThat(Examples.all().values().stream().flatMap(VectorsTest::typesIn))
                .containsAll(types);
        assertThat(VECTORS.keySet()).isEqualTo(names());
    }

    private static String encoded(String name) {
        return HEX.formatHex(Codec.encode(Examples.all().get(name)));
    }

    private static Stream<Class<?>> recordsOf(Class<?> type) {
        return type.isSealed()
                ? Arrays.stream(type.getPermittedSubclasses()).flatMap(VectorsTest::recordsOf)
                : Stream.of(type);
    }

    private static Stream<Class<?>> typesIn(Object value) {
        Stream<?> inside = switch (value) {
            case Message.Connect connect -> Stream.of(connect.info());
            case Message.Connected connected -> Stream.of(connected.info());
            case Message.Attached attached -> attached.grants().stream();
            case Grant.Granted granted -> Stream.of(granted.key());
            default -> Stream.empty();
        };
        return Stream.concat(Stream.of(value.getClass()), inside.flatMap(VectorsTest::typesIn));
    }
}
