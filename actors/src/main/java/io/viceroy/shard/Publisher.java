package io.viceroy.shard;

import io.viceroy.Peer;
import io.viceroy.RemoteVersions;
import io.viceroy.VersionedTensor;
import io.viceroy.Viceroy;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.wire.RemoteTensor;
import java.util.UUID;

/** A whole set, or one rank of a sharded set, as a reader has had it described. */
record Publisher(RemoteVersions versions, Holding<VersionedTensor> holding) {
    /** A manifest that is there both before and after the set is asked for describes that very set. */
    static Publisher ofRank(Viceroy node, Peer peer, String name) {
        RemoteTensor manifest = manifest(peer, name);
        RemoteVersions versions = peer.versions(name);
        return new Publisher(
                versions, ShardedVersions.holding(versions, Manifests.read(node, manifest, Sharding.class)));
    }

    static Publisher ofWhole(Peer peer, String name) {
        RemoteVersions versions = peer.versions(name);
        return new Publisher(versions, Holding.apart(Sharding.like(versions.tensors()), versions::tensor));
    }

    static RemoteTensor manifest(Peer peer, String name) {
        return Manifests.lookup(
                peer, ShardedVersions.manifestName(name), "this rank has not opened sharded versions of that name");
    }

    UUID id() {
        return ShardHook.RUN.of(versions).id();
    }

    Sharding sharding() {
        return holding.sharding();
    }
}
