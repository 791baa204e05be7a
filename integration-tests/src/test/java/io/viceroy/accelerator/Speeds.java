package io.viceroy.accelerator;

import io.viceroy.Viceroy;
import io.viceroy.rig.ChildJvm;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** Measures staging, IPC and strided copies beside the driver's own copies. The argument is in MiB. */
final class Speeds {
    private static final int ROUNDS = 11;
    private static final double TARGET = 0.9;
    private static final long SHARD_ROW_BYTES = 7168;

    /** In the owner's process. */
    private static Viceroy owner;

    private final long bytes;

    private Speeds(long bytes) {
        this.bytes = bytes;
    }

    public static void main(String[] arguments) {
        new Speeds(Long.parseLong(arguments[0]) << 20).run();
    }

    private void run() {
        try (ChildJvm other = new ChildJvm(List.of(), List.of("-XX:TieredStopAtLevel=4"));
                Viceroy tcp = Viceroy.builder().transport("tcp").start();
                Viceroy shm = Viceroy.builder().transport("shm").start()) {
            RemoteTensor onHost = export(other, "host", bytes);
            RemoteTensor onGpu = export(other, "cuda:0", bytes);
            Tensor host = tcp.allocate(bytes);
            Tensor gpu = tcp.allocate(Device.cuda(0), DType.U8, bytes);
            Tensor peer = shm.allocate(Device.cuda(0), DType.U8, bytes);
            Cuda.call("cuMemHostRegister_v2", host.address(), bytes, 1);
            double up = measure("cuMemcpy to the device", () -> Cuda.copy(gpu.address(), host.address(), bytes));
            double down = measure("cuMemcpy from the device", () -> Cuda.copy(host.address(), gpu.address(), bytes));
            double across =
                    measure("cuMemcpy within the device", () -> Cuda.copy(peer.address(), gpu.address(), bytes));
            Cuda.call("cuMemHostUnregister", host.address());
            double read = measure("tcp read, host to host", () -> tcp.read(onHost, host));
            double write = measure("tcp write, host to host", () -> tcp.write(host, onHost));
            judge("staged tcp read", Math.min(read, up), () -> tcp.read(onHost, gpu));
            judge("staged tcp write", Math.min(write, down), () -> tcp.write(gpu, onHost));
            judge("tcp read, staged by the owner", Math.min(read, down), () -> tcp.read(onGpu, host));
            judge("tcp write, staged by the owner", Math.min(write, up), () -> tcp.write(host, onGpu));
            judge("IPC read", across, () -> shm.read(onGpu, peer));
            judge("IPC write", across, () -> shm.write(peer, onGpu));
            judgeColumns(shm);
        }
    }

    /** An eighth of a matrix's columns, as tensor parallelism takes them. */
    private void judgeColumns(Viceroy node) {
        long rows = Math.max(1, bytes / SHARD_ROW_BYTES / 8);
        Tensor columns = node.allocate(Device.cuda(0), DType.U8, rows, 8 * SHARD_ROW_BYTES)
                .slice(1, 0, SHARD_ROW_BYTES);
        Tensor shard = node.allocate(Device.cuda(0), DType.U8, rows, SHARD_ROW_BYTES);
        Speeds ofShard = new Speeds(shard.byteSize());
        double yardstick = ofShard.measure("cuMemcpy2D within the device", () -> Cuda.copyRows(shard, columns));
        ofShard.judge("strided copy", yardstick, () -> shard.copyFrom(columns));
    }

    private static RemoteTensor export(ChildJvm other, String device, long bytes) {
        return other.submit(() -> {
                    if (owner == null) {
                        owner = Viceroy.builder().listen("127.0.0.1:0").start();
                    }
                    return owner.export(owner.allocate(Device.of(device), DType.U8, bytes), Access.READ_WRITE)
                            .handle();
                })
                .join();
    }

    private void judge(String what, double yardstick, Runnable copy) {
        double share = measure(what, copy) / yardstick;
        System.out.printf(
                Locale.ROOT,
                "    %.2f of its yardstick, target %.1f: %s%n",
                share,
                TARGET,
                share >= TARGET ? "met" : "MISSED");
    }

    /** Prints and returns the median in GB/s, of as many rounds as have warmed it up. */
    private double measure(String what, Runnable copy) {
        long[] nanos = new long[ROUNDS];
        for (int round = 0; round < 2 * ROUNDS; round++) {
            long start = System.nanoTime();
            copy.run();
            nanos[round % ROUNDS] = System.nanoTime() - start;
        }
        Arrays.sort(nanos);
        long median = nanos[ROUNDS / 2];
        double speed = (double) bytes / median;
        System.out.printf(Locale.ROOT, "%-34s %8.2f GB/s%n", what, speed);
        return speed;
    }
}
