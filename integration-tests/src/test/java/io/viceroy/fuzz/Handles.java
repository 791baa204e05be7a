package io.viceroy.fuzz;

import static io.viceroy.fuzz.Parser.check;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.cbor.databind.CBORMapper;
import io.viceroy.internal.text.Printable;
import io.viceroy.wire.Access;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** Handles as a user's own mapper reads them. */
enum Handles implements Parser {
    JSON(new ObjectMapper()),
    CBOR(new CBORMapper());

    @SuppressWarnings("ImmutableEnumChecker") // It is never configured again.
    private final ObjectMapper mapper;

    Handles(ObjectMapper mapper) {
        this.mapper = mapper;
    }

    static RemoteTensor of(Layout layout) {
        return new RemoteTensor(
                "trainer-0:7400", new UUID(1, 2), new UUID(3, 4), "größe", layout.endByte(), Access.READ, layout);
    }

    @Override
    public List<byte[]> seeds() throws IOException {
        List<byte[]> seeds = new ArrayList<>();
        for (Layout layout : Layouts.SAMPLES) {
            seeds.add(mapper.writeValueAsBytes(of(layout)));
        }
        seeds.add(mapper.writeValueAsBytes(of(Layouts.SAMPLES.getFirst()).slice("::-1, 1:4, ::3")));
        return seeds;
    }

    @Override
    public boolean accepts(byte[] input) throws IOException {
        RemoteTensor handle;
        try {
            handle = mapper.readValue(input, RemoteTensor.class);
        } catch (IOException refusal) {
            return false;
        }
        if (handle == null) {
            return false;
        }
        Layouts.checkWithin(handle.layout(), handle.exportByteSize());
        check(Printable.of(handle.toString()).equals(handle.toString()), "a handle is printable");
        for (Handles form : values()) {
            RemoteTensor copy = form.mapper.readValue(form.mapper.writeValueAsBytes(handle), RemoteTensor.class);
            check(copy.equals(handle) && copy.hashCode() == handle.hashCode(), "a handle survives a round trip");
        }
        return true;
    }
}
