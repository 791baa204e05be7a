package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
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

        boolean hasMadeWay;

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
     * Lets an item's successor pass it, and returns whether it did. The item may be only as slow as its source, so at
     * first the two just change places. The second time, it goes to the end. One that has made way passes nobody, so the
     * order comes to rest.
     */
    boolean makeWay(T item) {
        Place<T> place = placeOf(item);
        Place<T> successor = place.after;
        if (successor == null || successor.hasMadeWay) {
            return false;
        }
        unlink(place);
        insertAfter(place.hasMadeWay ? last : successor, place);
        place.hasMadeWay = true;
        return true;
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

    Optional<T> before(T item) {
        return Optional.ofNullable(placeOf(item).before).map(place -> place.item);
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
