package io.viceroy;

import static io.viceroy.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.ConfigFactory;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import org.apache.pekko.Done;
import org.apache.pekko.actor.testkit.typed.javadsl.ActorTestKit;
import org.apache.pekko.actor.testkit.typed.javadsl.TestProbe;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.pattern.StatusReply;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class RdmaManagerTest {
    private ActorTestKit kit;
    private Viceroy node;

    @BeforeEach
    void start() {
        kit = ActorTestKit.create(ConfigFactory.parseString("viceroy.listen = \"127.0.0.1:0\""));
        node = ViceroyExtension.get(kit.system()).node();
    }

    @AfterEach
    void stop() {
        kit.shutdownTestKit();
    }

    private <T> T ask(Function<ActorRef<StatusReply<T>>, RdmaManager.Command> message) {
        TestProbe<StatusReply<T>> probe = kit.createTestProbe();
        ViceroyExtension.get(kit.system()).manager().tell(message.apply(probe.getRef()));
        StatusReply<T> reply = probe.receiveMessage(Duration.ofSeconds(30));
        if (reply.isError()) {
            throw (ViceroyException) reply.getError();
        }
        return reply.getValue();
    }

    @Test
    void doesByMessageWhatTheNodeDoesByCall() {
        String address = node.address().orElseThrow();
        Tensor shared = node.allocate(DType.I64, 2);
        Tensor local = node.allocate(DType.I64, 2);
        Export export = ask(to -> new RdmaManager.Publish("t", shared, Access.READ_WRITE, to));
        RemoteTensor handle = ask(to -> new RdmaManager.Lookup(address, "t", to));
        List<RemoteTensor> all = ask(to -> new RdmaManager.ListTensors(address, to));
        assertThat(all).containsExactly(handle);

        local.setLong(5, 0);
        this.<Done>ask(to -> new RdmaManager.Write(local, handle, to));
        this.<Done>ask(to -> new RdmaManager.Read(handle.select(0, 0), local.select(0, 1), to));
        this.<Done>ask(to -> new RdmaManager.Submit(node.batch().write(local, handle), to));
        assertThat(shared.getLong(1)).isEqualTo(5);

        assertThat(this.<Long>ask(to -> new RdmaManager.FetchAndAdd(handle.select(0, 1), 2, to)))
                .isEqualTo(5);
        assertThat(this.<Long>ask(to -> new RdmaManager.CompareAndSwap(handle.select(0, 1), 7, 9, to)))
                .isEqualTo(7);
        assertThat(shared.getLong(1)).isEqualTo(9);

        this.<Done>ask(to -> new RdmaManager.Drop(export, to));
        failure(Kind.STALE_HANDLE, "dropped", () -> this.<Done>ask(to -> new RdmaManager.Read(handle, local, to)));
    }

    @Test
    void answersAWrongMessageAndGoesOn() {
        Tensor tensor = node.allocate(8);
        Export export = ask(to -> new RdmaManager.ExportTensor(tensor, Access.READ, to));
        failure(
                Kind.REFUSED,
                "read-only",
                () -> this.<Done>ask(to -> new RdmaManager.Write(tensor, export.handle(), to)));
        failure(Kind.MISUSE, "HOST:PORT", () -> this.<RemoteTensor>ask(to -> new RdmaManager.Lookup("x", "t", to)));
        assertThat(node.read(export.handle()).byteSize()).isEqualTo(8);
    }

    @Test
    void theNodeClosesWithItsSystem() {
        Tensor tensor = node.allocate(8);
        kit.shutdownTestKit();
        failure(Kind.CLOSED, "closed", tensor::segment);
        node.close();
    }
}
