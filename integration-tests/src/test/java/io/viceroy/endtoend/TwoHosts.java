package io.viceroy.endtoend;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.internal.transport.verbs.TwoHostCases;
import io.viceroy.testing.Guest;
import io.viceroy.testing.GuestTests;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Takes the steps inside Soft-RoCE, and then runs the transport's own cases for two hosts. Each host notes the packets
 * that its device moves during each step.
 */
public final class TwoHosts {
    static final int OWNER = 1;
    static final int CLIENT = 2;

    record Packets(long sent, long received) {
        static Packets soFar() throws IOException {
            return new Packets(onBothRails("sent_pkts"), onBothRails("rcvd_pkts"));
        }

        private static long onBothRails(String counter) throws IOException {
            return Guest.deviceCounter(0, counter) + Guest.deviceCounter(1, counter);
        }
    }

    private TwoHosts() {}

    static Path packetsFile(Path folder, int host) {
        return folder.resolve("packets-" + host + ".json");
    }

    static Path railsFile(Path folder) {
        return folder.resolve("rails.json");
    }

    public static void main(String[] arguments) throws Exception {
        Steps steps = new Steps(Path.of(arguments[0]), "verbs");
        try (Steps.Owner owner =
                Guest.host() == OWNER ? steps.serve(Guest.address(OWNER, 0).getHostAddress()) : null) {
            String address = Guest.swap(owner == null ? "" : owner.address());
            Map<String, Packets> packets = new LinkedHashMap<>();
            packets.put("first get", during(() -> steps.get(address, steps.before())));
            packets.put("put", during(() -> steps.put(address)));
            packets.put("second get", during(() -> steps.get(address, steps.after())));
            System.out.println(packets);
            new ObjectMapper()
                    .writeValue(packetsFile(steps.folder(), Guest.host()).toFile(), packets);
            if (Guest.host() == CLIENT) {
                steps.saveStats(address);
            }
            Guest.meet("the end of the commands");
        }
        if (Guest.host() == OWNER) {
            TwoRails.serve();
        } else {
            new ObjectMapper().writeValue(railsFile(steps.folder()).toFile(), TwoRails.read());
        }
        Guest.meet("the start of the transport's cases");
        boolean passed = GuestTests.passes(TwoHostCases.class.getName());
        passed &= GuestTests.passes(SiteCases.class.getName());
        Guest.meet("the end");
        System.exit(passed ? 0 : 1);
    }

    private static Packets during(Runnable clientsStep) throws IOException {
        Packets before = Packets.soFar();
        Guest.meet("the start of a step");
        if (Guest.host() == CLIENT) {
            clientsStep.run();
        }
        Guest.meet("the end of a step");
        Packets after = Packets.soFar();
        return new Packets(after.sent - before.sent, after.received - before.received);
    }
}
