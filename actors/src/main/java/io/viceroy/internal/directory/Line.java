package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** An order in which an item that holds up its successor makes way. Every step takes constant time. */
final class Line<T> {
    private static final class Place<T> {
        final T item;

        @Nullable
        Place<T> before;

        @Nullable
        Place<T> after;

        Place(T item) {
            this.item = item;
        }
    }

    private final Map<T, Place<T>> places = new HashMap<>();
    private @Nullable Place<T> first;
    private @Nullable Place<T> last;

    void add(T item) {
        Place<T> place = new Place<>(item);
        places.put(item, place);
        insertAfter(last, place);
    }

    void remove(T item) {
        unlink(requireNonNull(places.remove(item)));
    }

    /**
     * Lets others pass an item. The first item may be only as slow as its source, so it just changes places with the
     * second. Any other is slower than the one before it, and goes to the end.
     */
    void makeWay(T item) {
        Place<T> place = placeOf(item);
        Place<T> successor = place.after;
        if (successor != null) {
            unlink(place);
            insertAfter(place.before == null ? successor : last, place);
        }
    }

    private void insertAfter(@Nullable Place<T> before, Place<T> place) {
        Place<T> after = before == null ? first : before.after;
        join(before, place);
        join(place, after);
    }

    private void unlink(Place<T> place) {
        join(place.before, place.after);
    }

    private void join(@Nullable Place<T> before, @Nullable Place<T> after) {
        if (before == null) {
            first = after;
        } else {
            before.after = after;
        }
        if (after == null) {
            last = before;
        } else {
            after.before = before;
        }
    }

    T first() {
        return requireNonNull(first).item;
    }

    /** Returns up to so many of the items before one, the nearest first. */
    List<T> ahead(T item, int most) {
        List<T> items = new ArrayList<>();
        for (Place<T> place = placeOf(item).before; place != null && items.size() < most; place = place.before) {
            items.add(place.item);
        }
        return items;
    }

    Optional<T> after(T item) {
        return Optional.ofNullable(placeOf(item).after).map(place -> place.item);
    }

    boolean isEmpty() {
        return places.isEmpty();
    }

    private Place<T> placeOf(T item) {
        return requireNonNull(places.get(item));
    }
}
