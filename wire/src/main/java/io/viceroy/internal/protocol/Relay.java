package io.viceroy.internal.protocol;
import org.jspecify.annotations.Nullable;
import io.viceroy.wire.RemoteTensor;
import java.util.UUID;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSetter;

/**
 * A reader's memory that holds one version, or is being filled with it, and that other readers may read.
 *
 * @param id that of the reader's entry in the directory
 * @param layout a digest of the sharding
 * @param header the stamp, the fill mark, and the ids of the exports that hold the shards
 * @param stamp what the header's stamp is until the relay begins to overwrite this version
 * @param sharding its JSON
 * @param metadata the set's metadata in JSON, unless it has none
 */
public record Relay(UUID id, UUID layout, RemoteTensor header, long stamp, RemoteTensor sharding, @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable RemoteTensor metadata) {}
