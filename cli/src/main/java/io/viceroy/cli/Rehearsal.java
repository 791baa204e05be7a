package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.wire.DType;

/** The run that the launcher has the JVM record for its cache of classes. It writes into the current folder. */
final class Rehearsal {
    private Rehearsal() {}

    public static void main(String[] arguments) {
        int status;
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start()) {
            var _ = owner.publish("bytes", owner.allocate(DType.U8, 8));
            String address = owner.address().orElseThrow().toString();
            status = Main.run(new String[] {"ls", address})
                    | Main.run(new String[] {"stats", address})
                    | Main.run(new String[] {"get", address, "-o", "bytes.safetensors"});
        }
        System.exit(status);
    }
}
