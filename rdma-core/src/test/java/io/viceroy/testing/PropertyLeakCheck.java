package io.viceroy.testing;

import static org.junit.platform.commons.support.AnnotationSupport.findAnnotatedMethods;

import java.lang.reflect.AnnotatedElement;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import net.jqwik.api.lifecycle.AfterContainer;
import net.jqwik.api.lifecycle.AroundContainerHook;
import net.jqwik.api.lifecycle.AroundPropertyHook;
import net.jqwik.api.lifecycle.ContainerLifecycleContext;
import net.jqwik.api.lifecycle.PropagationMode;
import net.jqwik.api.lifecycle.PropertyExecutionResult;
import net.jqwik.api.lifecycle.PropertyExecutor;
import net.jqwik.api.lifecycle.PropertyLifecycleContext;
import org.junit.platform.commons.support.HierarchyTraversalMode;

/** The {@link LeakCheck} for jqwik, which runs properties in an engine of its own. */
public final class PropertyLeakCheck implements AroundContainerHook, AroundPropertyHook {
    /** Outside all of jqwik's own hooks, the one that closes a test's instance among them. */
    private static final int OUTERMOST = -1000;

    private static final Map<Class<?>, OpenResources> atStart = new ConcurrentHashMap<>();

    @Override
    public boolean appliesTo(Optional<AnnotatedElement> element) {
        return element.isPresent();
    }

    @Override
    public PropagationMode propagateTo() {
        return PropagationMode.ALL_DESCENDANTS;
    }

    @Override
    public int proximity() {
        return OUTERMOST;
    }

    @Override
    public int aroundPropertyProximity() {
        return OUTERMOST;
    }

    @Override
    public void beforeContainer(ContainerLifecycleContext context) {
        atStart.put(context.optionalContainerClass().orElseThrow(), new OpenResources());
    }

    @Override
    public void afterContainer(ContainerLifecycleContext context) {
        Class<?> type = context.optionalContainerClass().orElseThrow();
        OpenResources before = atStart.remove(type);
        if (!sharesFixture(type.getEnclosingClass())) {
            before.assertNoMore();
        }
    }

    @Override
    public PropertyExecutionResult aroundProperty(PropertyLifecycleContext context, PropertyExecutor property) {
        OpenResources before = new OpenResources();
        PropertyExecutionResult result = property.execute();
        try {
            if (!sharesFixture(context.containerClass())) {
                before.assertNoMore();
            }
            return result;
        } catch (AssertionError leak) {
            result.throwable().ifPresent(failure -> failure.addSuppressed(leak));
            return result.throwable().isPresent() ? result : result.mapToFailed(leak);
        }
    }

    private static boolean sharesFixture(Class<?> type) {
        return type != null
                && (!findAnnotatedMethods(type, AfterContainer.class, HierarchyTraversalMode.TOP_DOWN)
                                .isEmpty()
                        || sharesFixture(type.getEnclosingClass()));
    }
}
