package io.viceroy.internal.python;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.util.Map;

/** The JSON of handles and layouts. */
public final class WireJson {
    private static final ObjectMapper JSON = new ObjectMapper();

    private WireJson() {}

    public static String of(RemoteTensor handle) throws JsonProcessingException {
        return JSON.writeValueAsString(handle);
    }

    public static RemoteTensor handle(String json) {
        RemoteTensor handle;
        try {
            handle = JSON.readValue(json, RemoteTensor.class);
        } catch (JsonProcessingException e) {
            throw Failures.misuse("this is not the JSON of a handle: " + e.getOriginalMessage());
        }
        if (handle == null) {
            throw Failures.misuse("null is not the JSON of a handle");
        }
        return handle;
    }

    /** Returns a layout with any strides, which only its JSON form can make. */
    static Layout layout(DType dtype, long[] shape, long[] strides, long offset) {
        return JSON.convertValue(
                Map.of("dtype", dtype, "shape", shape, "strides", strides, "offset", offset), Layout.class);
    }
}
