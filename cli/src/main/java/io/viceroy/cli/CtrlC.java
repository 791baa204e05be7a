package io.viceroy.cli;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;

/** Tells SIGINT from SIGTERM, which a shutdown hook cannot. */
final class CtrlC {
    private static final int EXIT_STATUS = 130;

    private CtrlC() {}

    /** Has an action run at SIGINT, before the shutdown hooks. A process that was started with SIGINT ignored still ignores it. */
    static void beforeExit(Runnable action) {
        InvocationHandler exit = (_, _, _) -> {
            action.run();
            System.exit(EXIT_STATUS);
            return null;
        };
        try {
            // The JDK exports these for want of another way, but javac's warning about them cannot be suppressed.
            Class<?> signal = Class.forName("sun.misc.Signal");
            Class<?> handler = Class.forName("sun.misc.SignalHandler");
            signal.getMethod("handle", signal, handler)
                    .invoke(
                            null,
                            signal.getConstructor(String.class).newInstance("INT"),
                            Proxy.newProxyInstance(CtrlC.class.getClassLoader(), new Class<?>[] {handler}, exit));
        } catch (ReflectiveOperationException _) {
            // With -Xrs the JVM handles no signal, and so runs no hook either.
        }
    }
}
