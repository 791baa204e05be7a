package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import org.jspecify.annotations.Nullable;

/**
 * The versions that a reader will take.
 *
 * @param last what the reader has taken before
 * @param yieldsToNewJob whether any version of a job that has restarted since then counts as newer than {@code least}
 */
record Wish(long least, long most, @Nullable LastSync last, boolean yieldsToNewJob) {
    static Wish latest(@Nullable LastSync last) {
        return new Wish(last == null ? 0 : last.newest(), Long.MAX_VALUE, last, true);
    }

    static Wish after(long number, @Nullable LastSync last) {
        if (number == Long.MAX_VALUE) {
            throw misuse("no version comes after " + number);
        }
        return new Wish(Math.max(0, number + 1), Long.MAX_VALUE, last, last != null && number <= last.newest());
    }

    static Wish at(long number, @Nullable LastSync last) {
        if (number < 0) {
            throw misuse("a version's number cannot be negative");
        }
        return new Wish(number, number, last, false);
    }

    boolean isExact() {
        return least == most;
    }

    boolean admits(Choice choice) {
        LastSync before = last;
        boolean isBelow =
                choice.number() < least && !(yieldsToNewJob && before != null && before.isOfEarlierJobThan(choice));
        return !isBelow && choice.number() <= most && (before == null || isExact() || !before.isOfLaterJobThan(choice));
    }

    @Override
    public String toString() {
        return "version " + least + (isExact() ? "" : " or later");
    }
}
