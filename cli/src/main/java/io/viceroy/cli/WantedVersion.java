package io.viceroy.cli;

import io.viceroy.SetInfo;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Spelling;
import java.io.IOException;
import java.util.List;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What {@code NAME[@NUMBER]} means among an owner's sets. With no number it is the latest version. */
record WantedVersion(String set, OptionalLong number) {
    private static final Pattern NUMBERED = Pattern.compile("(?s)(.+)@([0-9]{1,18})");

    /** Fails unless that version is there now. A set that has the whole text as its name wins. */
    static WantedVersion among(List<SetInfo> sets, String text, Address owner) throws IOException {
        Matcher numbered = NUMBERED.matcher(text);
        WantedVersion wanted =
                numbered.matches() && sets.stream().noneMatch(set -> set.name().equals(text))
                        ? new WantedVersion(numbered.group(1), OptionalLong.of(Long.parseLong(numbered.group(2))))
                        : new WantedVersion(text, OptionalLong.empty());
        wanted.checkHeld(named(sets, wanted.set, owner).numbers(), owner);
        return wanted;
    }

    static SetInfo named(List<SetInfo> sets, String name, Address owner) throws IOException {
        return sets.stream()
                .filter(set -> set.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new IOException("%s has no set '%s'%s"
                        .formatted(
                                owner,
                                name,
                                Spelling.suggestion(
                                        name, sets.stream().map(SetInfo::name).toList()))));
    }

    /** Returns words to append to the error for a tensor whose name is a set's. */
    static String suggestion(String set) {
        return ": that is a set, which get reads with --versions " + set;
    }

    private void checkHeld(List<Long> held, Address owner) throws IOException {
        if (number.isEmpty() || held.contains(number.getAsLong())) {
            return;
        }
        boolean isGone = !held.isEmpty() && number.getAsLong() < held.getLast();
        throw new IOException("version %d of '%s' %s: %s has %s"
                .formatted(
                        number.getAsLong(),
                        set,
                        isGone ? "is gone" : "has not been committed yet",
                        owner,
                        held.isEmpty() ? "no version" : "the versions " + held));
    }
}
