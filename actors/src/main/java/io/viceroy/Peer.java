package io.viceroy;

import io.viceroy.internal.directory.Referrals;
import io.viceroy.internal.export.Names;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.session.PeerRequest;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Another node, by its address. It holds nothing that needs closing. Each call blocks for a message. Thread-safe. */
public final class Peer {
    private final Control control;
    private final Node node;
    private final ActorScope scope;
    private final Address address;

    Peer(Control control, Node node, ActorScope scope, Address address) {
        this.control = control;
        this.node = node;
        this.scope = scope;
        this.address = address;
    }

    /** Returns the {@code host:port} that is dialed. */
    public String address() {
        return address.toString();
    }

    /** Returns a handle to what is published under a name. The handle carries this peer's address as it was given. */
    public RemoteTensor lookup(String name) {
        Names.check(name);
        return control.await(address, name, reply -> new PeerRequest.Lookup(name, reply));
    }

    /** Returns handles to all published tensors, sorted by name. */
    public List<RemoteTensor> list() {
        return control.await(address, null, PeerRequest.ListTensors::new);
    }

    /** Returns the versioned set of that name. This fetches the layouts of all its tensors, so keep the result. */
    public RemoteVersions versions(String name) {
        Names.check(name);
        return new RemoteVersions(control, node, scope, address, name);
    }

    /** Returns the versioned sets in the peer's directory, and in the one to which the peer reports, sorted by name. */
    public List<SetInfo> sets() {
        NavigableMap<String, SetInfo> sets = new TreeMap<>();
        String referral = listSets(address, sets);
        if (referral != null) {
            Address directory = Address.parse(referral);
            try {
                listSets(directory, sets);
            } catch (ViceroyException e) {
                throw Referrals.explained(e, address, directory);
            }
        }
        return List.copyOf(sets.values());
    }

    /** Returns the address of the directory to which that node reports, unless it is its own. */
    private @Nullable String listSets(Address directory, Map<String, SetInfo> sets) {
        for (String last = ""; ; ) {
            String after = last;
            Message.Sets page = control.await(directory, null, reply -> new PeerRequest.ListSets(after, reply));
            page.sets()
                    .forEach(set -> sets.put(
                            set.name(), new SetInfo(set.name(), set.numbers(), set.publishers(), set.relays())));
            // A page that does not advance would be asked for without end.
            if (!page.more() || page.sets().getLast().name().compareTo(after) <= 0) {
                return page.directory();
            }
            last = page.sets().getLast().name();
        }
    }

    /** Returns the peer's counters by name. */
    public Map<String, Long> stats() {
        return control.await(address, null, PeerRequest.GetStats::new);
    }

    @Override
    public String toString() {
        return address();
    }
}
