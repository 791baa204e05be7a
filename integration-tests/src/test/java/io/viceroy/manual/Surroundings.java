package io.viceroy.manual;

import io.micrometer.core.instrument.MeterRegistry;
import io.viceroy.Export;
import io.viceroy.RdmaManager;
import io.viceroy.Viceroy;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.ShardedDraft;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.pattern.StatusReply;

/** What the manual's snippets use without declaring it: the rest of the reader's program. */
abstract class Surroundings {
    Viceroy node;
    Viceroy client;
    Export export;
    RemoteTensor table;
    RemoteTensor inbox;
    RemoteTensor server;
    RemoteTensor remoteCache;
    RemoteTensor remoteBlock;
    RemoteTensor counters;
    RemoteTensor lock;
    RemoteTensor handle;
    Tensor tensor;
    Tensor out;
    Tensor columns;
    Tensor gradients;
    Tensor localCache;
    Tensor block;
    Map<String, Tensor> tensors;
    Sharding model;
    ShardedVersions weights;
    LocalShards shards;
    LocalShards mine;
    byte[] bytes;
    long[] rowIds;
    long[] remotePages;
    long[] localPages;
    long step;
    long stream;
    long pointer;
    long requestId;
    long myId;
    int rank;
    int senders;
    List<String> addresses;
    List<String> trainerAddresses;
    Path keys;
    Path token;
    String password;
    String launchId;
    MeterRegistry registry;
    ActorRef<RdmaManager.Command> manager;
    ActorRef<StatusReply<Done>> replyTo;

    abstract void launchKernel(long address, long stream);

    abstract void send(RemoteTensor handle);

    abstract void reuse(Tensor tensor);

    abstract void fill(Tensor tensor);

    abstract void loadCheckpoint(long step, ShardedDraft draft);

    abstract boolean serving();

    abstract double train(Tensor weights, int gpu);

    abstract Tensor load(Viceroy node);
}
