package io.viceroy.examples;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.util.Arrays;
import java.util.Map;

/** Runs a model on weights that ONNX Runtime reads right where Viceroy has put them. */
public final class OnnxInference {
    private static final int INPUTS = 256;
    private static final int OUTPUTS = 128;
    private static final int STEPS = 3;

    private OnnxInference() {}

    public static void main(String[] arguments) throws OrtException {
        try (Viceroy trainer = Viceroy.builder().listen("127.0.0.1:0").start();
                Viceroy client = Viceroy.start()) {
            Tensor trained = trainer.allocate(DType.F32, INPUTS, OUTPUTS);
            trainer.publish("weights", trained);

            RemoteTensor remote = client.peer(trainer.address().orElseThrow()).lookup("weights");
            float[][] input = new float[1][INPUTS];
            Arrays.fill(input[0], 1);
            OrtEnvironment runtime = OrtEnvironment.getEnvironment();
            // ONNX Runtime keeps the address of a direct buffer, so its tensor must be closed before ours.
            try (Tensor fetched = client.allocate(remote.dtype(), remote.shape());
                    OnnxTensor weights = OnnxTensor.createTensor(
                            runtime, fetched.byteBuffer().asFloatBuffer(), fetched.shape());
                    OnnxTensor x = OnnxTensor.createTensor(runtime, input);
                    OrtSession session = runtime.createSession(MatMulModel.bytes())) {
                for (int step = 1; step <= STEPS; step++) {
                    train(trained, step);
                    client.read(remote, fetched);
                    try (OrtSession.Result result = session.run(Map.of("x", x, "weights", weights))) {
                        check(((float[][]) result.get(0).getValue())[0], step);
                    }
                }
            }
        }
        System.out.println("verified: one ONNX tensor saw " + STEPS + " steps' weights, with no copy");
    }

    private static void train(Tensor weights, int step) {
        float[] values = new float[INPUTS * OUTPUTS];
        for (int i = 0; i < values.length; i++) {
            values[i] = (float) (step * (i % OUTPUTS));
        }
        weights.copyFrom(values);
    }

    /** The ONNX tensor was made before any read, so a copy would have given zeros. */
    private static void check(float[] output, int step) {
        for (int column = 0; column < OUTPUTS; column++) {
            if (output[column] != (float) (INPUTS * step * column)) {
                throw new IllegalStateException("output " + column + " of step " + step + " is " + output[column]);
            }
        }
        System.out.println("step " + step + ": the last output is " + output[OUTPUTS - 1]);
    }
}
