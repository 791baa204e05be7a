import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.util.Arrays;

public final class Fetch {
    private Fetch() {}

    public static void main(String[] arguments) {
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                Viceroy client = Viceroy.start()) {
            Tensor weights = owner.allocate(DType.F32, 2);
            weights.setDouble(42, 1);
            owner.publish("w", weights);

            RemoteTensor remote = client.peer(owner.address().orElseThrow()).lookup("w");
            float[] values = new float[2];
            client.read(remote).copyTo(values);
            System.out.println(
                    Arrays.toString(values) + " by " + client.explain(remote).transport());
        }
    }
}
