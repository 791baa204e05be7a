package io.viceroy.internal.logging;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.jspecify.annotations.Nullable;
import org.slf4j.Marker;
import org.slf4j.event.Level;
import org.slf4j.helpers.LegacyAbstractLogger;
import org.slf4j.helpers.MessageFormatter;

/** Puts its records in the {@link LogQueue}. Of other libraries it takes only warnings and errors. */
final class QueueingLogger extends LegacyAbstractLogger {
    private static final long serialVersionUID = 1;

    private final boolean isOurs;

    QueueingLogger(String name) {
        this.name = name;
        isOurs = name.startsWith("io.viceroy.");
    }

    private static int inPython(Level level) {
        return switch (level) {
            case TRACE -> 5;
            case DEBUG -> 10;
            case INFO -> 20;
            case WARN -> LogQueue.WARNING;
            case ERROR -> 40;
        };
    }

    private boolean takes(Level level) {
        int number = inPython(level);
        return LogQueue.wants(number) && (isOurs || number >= LogQueue.WARNING);
    }

    @Override
    public boolean isTraceEnabled() {
        return takes(Level.TRACE);
    }

    @Override
    public boolean isDebugEnabled() {
        return takes(Level.DEBUG);
    }

    @Override
    public boolean isInfoEnabled() {
        return takes(Level.INFO);
    }

    @Override
    public boolean isWarnEnabled() {
        return takes(Level.WARN);
    }

    @Override
    public boolean isErrorEnabled() {
        return takes(Level.ERROR);
    }

    @Override
    protected @Nullable String getFullyQualifiedCallerName() {
        return null;
    }

    @Override
    protected void handleNormalizedLoggingCall(
            Level level,
            @Nullable Marker marker,
            @Nullable String pattern,
            Object @Nullable [] arguments,
            @Nullable Throwable cause) {
        StringWriter text = new StringWriter().append(MessageFormatter.basicArrayFormat(pattern, arguments));
        if (cause != null) {
            cause.printStackTrace(new PrintWriter(text.append('\n')));
        }
        LogQueue.add(new LogQueue.Entry(inPython(level), name, text.toString().stripTrailing()));
    }
}
