package io.viceroy.rig;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.wire.RemoteTensor;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.Objects;

/** Carries lambdas and their results between a test and its own child. Handles go as JSON, as they do for users. */
final class Parcels {
    private static final ObjectMapper JSON = new ObjectMapper();

    private record Handle(String json) implements Serializable {}

    private Parcels() {}

    static void write(DataOutputStream stream, Object value) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes) {
            {
                enableReplaceObject(true);
            }

            @Override
            protected Object replaceObject(Object object) throws IOException {
                return object instanceof RemoteTensor ? new Handle(JSON.writeValueAsString(object)) : object;
            }
        }) {
            out.writeObject(value);
        }
        synchronized (stream) {
            stream.writeInt(bytes.size());
            bytes.writeTo(stream);
            stream.flush();
        }
    }

    static Object read(DataInputStream stream) throws IOException {
        byte[] bytes = new byte[stream.readInt()];
        stream.readFully(bytes);
        try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes)) {
            {
                enableResolveObject(true);
            }

            @Override
            protected Object resolveObject(Object object) throws IOException {
                return object instanceof Handle(String json) ? JSON.readValue(json, RemoteTensor.class) : object;
            }
        }) {
            return Objects.requireNonNull(in.readObject());
        } catch (ClassNotFoundException e) {
            throw new IllegalStateException("both sides have one class path", e);
        }
    }
}
