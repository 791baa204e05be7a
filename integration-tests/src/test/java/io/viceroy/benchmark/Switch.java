package io.viceroy.benchmark;

import io.viceroy.testing.Command;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Hosts that are network namespaces on one bridge, each with a link that is limited in both directions. */
final class Switch {
    private Switch() {}

    /** Runs a main class again in new namespaces, whose end takes all their processes along, and returns its exit status. */
    static int relaunch(Class<?> main, String flag, List<String> arguments) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(
                List.of("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"));
        command.addAll(
                Command.java(List.of("-XX:TieredStopAtLevel=1"), main, flag).words());
        command.addAll(arguments);
        return new ProcessBuilder(command).inheritIO().start().waitFor();
    }

    static void build(int hosts) {
        shell("mount -t tmpfs tmpfs /run; ip link add name switch type bridge; ip link set switch up");
        for (int host = 0; host < hosts; host++) {
            shell("""
                    ip netns add host%1$d
                    ip link add name port%1$d type veth peer name eth0 netns host%1$d
                    ip link set port%1$d master switch up
                    ip -n host%1$d address add %2$s/24 dev eth0
                    ip -n host%1$d link set eth0 up
                    ip -n host%1$d link set lo up
                    """.formatted(host, addressOf(host)));
        }
    }

    static String addressOf(int host) {
        return "10.77.0." + (host + 1);
    }

    static List<String> launcherOn(int host) {
        return List.of("ip", "netns", "exec", "host" + host);
    }

    /** The bucket holds one packet of the largest size that the kernel hands down. */
    static void limit(int host, int megabits) {
        shell("""
                tc qdisc replace dev port%1$d root tbf rate %2$dmbit burst 96k latency 50ms
                tc -n host%1$d qdisc replace dev eth0 root tbf rate %2$dmbit burst 96k latency 50ms
                """.formatted(host, megabits));
    }

    private static void shell(String script) {
        Command.of("sh", "-ec", script).run();
    }
}
