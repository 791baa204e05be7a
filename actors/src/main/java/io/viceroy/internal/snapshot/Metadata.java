package io.viceroy.internal.snapshot;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** A user's notes on a set, as they lie in the buffer that its holders export. */
public record Metadata(Map<String, String> values) {
    public static final Metadata NONE = new Metadata(Map.of());

    public Metadata {
        values.forEach((key, value) -> requireNonNull(value, () -> "the metadata '" + key + "'"));
        values = Collections.unmodifiableMap(new LinkedHashMap<>(values));
    }

    public byte[] toJson() {
        try {
            return new JsonMapper().writeValueAsBytes(this);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
