package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSetter;
import io.viceroy.wire.RemoteTensor;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A reader's memory that holds one version, or is being filled with it, and that other readers may read.
 *
 * @param id that of the reader's entry in the directory
 * @param layout a digest of the sharding
 * @param header the stamp, the fill mark, and the ids of the exports that hold the shards
 * @param stamp what the header's stamp is until the relay begins to overwrite this version
 * @param sharding its JSON
 * @param modelTensors how many tensors the whole model has, at the least
 * @param metadata the set's metadata in JSON, unless it has none
 */
public record Relay(
        UUID id,
        UUID layout,
        RemoteTensor header,
        long stamp,
        RemoteTensor sharding,
        int modelTensors,

        @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
        RemoteTensor metadata) {}
