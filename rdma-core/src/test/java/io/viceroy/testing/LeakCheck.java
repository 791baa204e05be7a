package io.viceroy.testing;

import static org.junit.platform.commons.support.AnnotationSupport.findAnnotatedFields;
import static org.junit.platform.commons.support.AnnotationSupport.findAnnotatedMethods;

import java.util.Optional;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.TestInstance.Lifecycle;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ModifierSupport;

/**
 * Fails a test that leaves a region, native memory, a descriptor or a thread behind, and says where it was made. JUnit
 * applies it to every test unasked.
 *
 * <p>A class whose tests share a fixture is checked once, at its end: a shared node opens channels and starts threads
 * when a test first needs them, and rightly keeps them.
 */
public final class LeakCheck implements BeforeAllCallback, BeforeEachCallback {
    private static final Namespace NAMESPACE = Namespace.create(LeakCheck.class);

    @Override
    public void beforeAll(ExtensionContext context) {
        context.getStore(NAMESPACE).put(OpenResources.class, new OpenResources());
        checkAtEnd(context);
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        checkAtEnd(context);
    }

    /** A store closes its values after every callback and every {@link AutoClose} field. */
    private static void checkAtEnd(ExtensionContext context) {
        if (!withinSharedFixture(context.getParent())) {
            // Compared with the start of the class, since a test's fields are set before any callback runs.
            OpenResources atStart = context.getStore(NAMESPACE).get(OpenResources.class, OpenResources.class);
            context.getStore(NAMESPACE).put(context.getUniqueId(), (AutoCloseable) atStart::assertNoMore);
        }
    }

    private static boolean withinSharedFixture(Optional<ExtensionContext> scope) {
        return scope.filter(context -> context.getTestInstanceLifecycle().equals(Optional.of(Lifecycle.PER_CLASS))
                        || context.getTestClass().filter(LeakCheck::closesAtEnd).isPresent()
                        || withinSharedFixture(context.getParent()))
                .isPresent();
    }

    private static boolean closesAtEnd(Class<?> type) {
        return !findAnnotatedMethods(type, AfterAll.class, HierarchyTraversalMode.TOP_DOWN)
                        .isEmpty()
                || !findAnnotatedFields(type, AutoClose.class, ModifierSupport::isStatic)
                        .isEmpty();
    }
}
