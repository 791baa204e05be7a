package io.viceroy;

import io.viceroy.internal.directory.Directories;
import io.viceroy.internal.directory.Directory;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.session.PeerRequest;
import io.viceroy.internal.text.Address;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** Reaches other nodes' directories through the manager's actors for their addresses. */
record NodeDirectories(Control control, Node node) implements Directories {
    @Override
    public Environment environment() {
        return node.environment();
    }

    @Override
    public boolean isNodeClosed() {
        return control.hasStopped();
    }

    @Override
    public Optional<Directory> own() {
        return node.namedDirectory() == null ? Optional.of(node.ownDirectory()) : Optional.empty();
    }

    /** Returns the directory to which the node reports its own sets. */
    Directory home() {
        Address named = node.namedDirectory();
        return named == null ? node.ownDirectory() : at(named);
    }

    @Override
    public Address homeAddress() {
        return Objects.requireNonNullElseGet(node.namedDirectory(), () -> Address.parse(node.listeningAddress()));
    }

    @Override
    public void defaultTo(Address directory) {
        node.defaultToDirectory(directory);
    }

    @Override
    public Directory at(Address address) {
        return new Directory() {
            @Override
            public CompletableFuture<List<Relay>> report(Entry entry, Runnable recheck) {
                return control.ask(address, entry.name(), reply -> new PeerRequest.Report(entry, recheck, reply));
            }

            @Override
            public void withdraw(UUID entry) {
                CompletableFuture<Boolean> _ =
                        control.ask(address, null, reply -> new PeerRequest.Withdraw(entry, reply));
            }
        };
    }

    @Override
    public void readRelay(Address relay, CompletableFuture<?> end) {
        CompletableFuture<Boolean> _ = control.ask(relay, null, reply -> new PeerRequest.ReadRelay(end, reply));
    }

    @Override
    public CompletableFuture<Message.Reply> locate(
            Address directory, String name, long known, int waitMillis, boolean referred) {
        return control.ask(directory, name, reply -> new PeerRequest.Locate(name, known, waitMillis, referred, reply));
    }
}
