package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import io.viceroy.shard.Sharding.Group;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Sharding} as Jackson reads and writes it. A release that knows no global names skips them, and would take the
 * local names for global ones. So a sharding that has any puts its groups under another key, and such a release refuses it.
 */
@JsonAutoDetect(fieldVisibility = Visibility.ANY)
@JsonIgnoreProperties(ignoreUnknown = true)
@JsonInclude(JsonInclude.Include.NON_NULL)
@JsonPropertyOrder({"groups", "localGroups", "globalNames", "modelTensorCount", "casting"})
final class ShardingJson {
    // Fields, because a mapper may refuse a creator whose properties are absent.
    private @Nullable List<Group> groups;
    private @Nullable List<Group> localGroups;
    private @Nullable Map<String, List<String>> globalNames;
    private @Nullable Integer modelTensorCount;
    private @Nullable Boolean casting;

    private ShardingJson() {}

    /** @param modelTensorCount 0 to leave it out */
    static ShardingJson of(
            List<Group> groups, Map<String, List<String>> globalNames, int modelTensorCount, boolean isCasting) {
        ShardingJson json = new ShardingJson();
        if (globalNames.isEmpty()) {
            json.groups = groups;
        } else {
            json.localGroups = groups;
            json.globalNames = new TreeMap<>(globalNames);
        }
        json.modelTensorCount = modelTensorCount > 0 ? modelTensorCount : null;
        json.casting = isCasting ? true : null;
        return json;
    }

    List<Group> groups() {
        if (groups != null && localGroups == null && globalNames == null) {
            return groups;
        }
        if (groups == null && localGroups != null && globalNames != null) {
            return localGroups;
        }
        throw misuse("a sharding has either 'groups', or 'localGroups' and 'globalNames'");
    }

    Map<String, List<String>> globalNames() {
        return globalNames == null ? Map.of() : globalNames;
    }

    boolean casts() {
        return Boolean.TRUE.equals(casting);
    }

    int modelTensorCount() {
        return modelTensorCount == null ? 0 : modelTensorCount;
    }
}
