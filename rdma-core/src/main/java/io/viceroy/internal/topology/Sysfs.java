package io.viceroy.internal.topology;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Reads NICs and accelerators from sysfs. What is missing or unreadable there counts as unknown. */
public record Sysfs(Path root) {
    private static final Pattern PCI_ROOT = Pattern.compile("pci\\p{XDigit}+:\\p{XDigit}{2}");
    private static final Pattern PCI_FUNCTION = Pattern.compile("\\p{XDigit}+:\\p{XDigit}{2}:\\p{XDigit}{2}\\.\\d");
    private static final Pattern LEADING_NUMBER = Pattern.compile("-?\\d{1,9}");
    private static final Pattern MAC_DIGITS = Pattern.compile("\\p{XDigit}{12}");
    private static final int PORT_ACTIVE = 4;

    /** PCI classes: 3D controllers, other display controllers (AMD's and Intel's), and processing accelerators. */
    private static final List<String> ACCELERATOR_CLASSES = List.of("0x0302", "0x0380", "0x1200");

    /** Returns this host's sysfs. SYSFS_PATH moves it, as it does for libibverbs. */
    public static Sysfs ofHost() {
        return new Sysfs(Path.of(System.getenv().getOrDefault("SYSFS_PATH", "/sys")));
    }

    /** Returns every port of every NIC, by name. */
    public List<Adapter> adapters() {
        List<Adapter> adapters = new ArrayList<>();
        for (Path nic : children(root.resolve("class/infiniband"))) {
            for (Path port : children(nic.resolve("ports"))) {
                adapters.add(adapter(name(nic), number(name(port), 1)));
            }
        }
        return adapters;
    }

    public Adapter adapter(String device, int port) {
        Path nic = root.resolve("class/infiniband").resolve(device);
        Path attributes = nic.resolve("ports/" + port);
        return new Adapter(
                device,
                port,
                placeOf(nic.resolve("device")),
                number(text(attributes.resolve("state")), 0) == PORT_ACTIVE,
                number(text(attributes.resolve("rate")), 0));
    }

    /** Returns the MAC addresses of the Ethernet interfaces, each as a number. */
    public List<Long> macAddresses() {
        return children(root.resolve("class/net")).stream()
                .map(network -> text(network.resolve("address")).strip().replace(":", ""))
                .filter(MAC_DIGITS.asMatchPredicate())
                .map(HexFormat::fromHexDigitsToLong)
                .toList();
    }

    /** Returns the places of GPUs and other accelerators, by PCI address. */
    public List<Place> accelerators() {
        return children(root.resolve("bus/pci/devices")).stream()
                .filter(device -> ACCELERATOR_CLASSES.stream().anyMatch(text(device.resolve("class"))::startsWith))
                .map(Sysfs::placeOf)
                .toList();
    }

    /** Returns the place of the device with a PCI address, such as {@code 0000:3b:00.0}. */
    public Place pciDevice(String address) {
        return placeOf(root.resolve("bus/pci/devices").resolve(address.toLowerCase(Locale.ROOT)));
    }

    private static Place placeOf(Path device) {
        List<String> pciPath = new ArrayList<>();
        try {
            for (Path step : device.toRealPath()) {
                if (PCI_ROOT.matcher(step.toString()).matches()
                        || PCI_FUNCTION.matcher(step.toString()).matches()) {
                    pciPath.add(step.toString());
                }
            }
        } catch (IOException softwareDevice) {
            return Place.UNKNOWN;
        }
        return new Place(List.copyOf(pciPath), number(text(device.resolve("numa_node")), -1));
    }

    private static List<Path> children(Path folder) {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.sorted().toList();
        } catch (IOException e) {
            return List.of();
        }
    }

    private static String name(Path path) {
        return String.valueOf(path.getFileName());
    }

    private static String text(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException e) {
            return "";
        }
    }

    private static int number(String text, int unknown) {
        Matcher number = LEADING_NUMBER.matcher(text);
        return number.lookingAt() ? Integer.parseInt(number.group()) : unknown;
    }
}
