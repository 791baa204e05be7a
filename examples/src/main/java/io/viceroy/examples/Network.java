package io.viceroy.examples;

import java.util.Arrays;
import java.util.Random;

/** One hidden layer that learns whether a point lies inside a circle. It knows nothing of Viceroy. */
final class Network {
    static final int POINTS = 1024;

    private static final int UNITS = 8;

    /** For each hidden unit: two input weights, a bias and an output weight. The output's bias comes last. */
    static final int WEIGHTS = 4 * UNITS + 1;

    private static final double[] COORDINATES =
            new Random(1).doubles(2 * POINTS, -2, 2).toArray();

    private Network() {}

    static double[] initialWeights() {
        return new Random(2).doubles(WEIGHTS, -1, 1).toArray();
    }

    /** Returns some points' part of the mean cross-entropy, and fills in its gradient. */
    static double learn(double[] weights, int first, int count, double[] gradient) {
        Arrays.fill(gradient, 0);
        double[] hidden = new double[UNITS];
        double loss = 0;
        for (int point = first; point < first + count; point++) {
            double x = COORDINATES[2 * point];
            double y = COORDINATES[2 * point + 1];
            boolean inside = x * x + y * y < 2;
            double logit = weights[4 * UNITS];
            for (int unit = 0, at = 0; unit < UNITS; unit++, at += 4) {
                hidden[unit] = Math.tanh(weights[at] * x + weights[at + 1] * y + weights[at + 2]);
                logit += weights[at + 3] * hidden[unit];
            }
            double belief = 1 / (1 + Math.exp(-logit));
            loss -= Math.log(inside ? belief : 1 - belief) / POINTS;

            double error = (belief - (inside ? 1 : 0)) / POINTS;
            gradient[4 * UNITS] += error;
            for (int unit = 0, at = 0; unit < UNITS; unit++, at += 4) {
                double back = error * weights[at + 3] * (1 - hidden[unit] * hidden[unit]);
                gradient[at] += back * x;
                gradient[at + 1] += back * y;
                gradient[at + 2] += back;
                gradient[at + 3] += error * hidden[unit];
            }
        }
        return loss;
    }
}
