package io.viceroy.internal.mesh.worker;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.dataformat.cbor.databind.CBORMapper;
import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ConsoleFeedTest {
    private final ConsoleFeed feed = new ConsoleFeed();
    private final List<List<Envelope.Line>> messages = new ArrayList<>();

    @Test
    void aControllerThatFallsBehindGetsLinesInOrderAndACountOfTheRest() throws IOException {
        feed.add(new Envelope.Line("before a controller", false));
        feed.sendTo(messages::add);
        int written = 1_000;
        for (int number = 0; number < written; number++) {
            feed.add(new Envelope.Line(number + " " + "€".repeat(15_990), false));
        }
        assertThat(messages).hasSize(1);

        feed.flush();

        List<String> texts =
                messages.stream().flatMap(List::stream).map(Envelope.Line::text).toList();
        int kept = texts.size() - 1;
        assertThat(IntStream.range(0, kept))
                .isNotEmpty()
                .allMatch(number -> texts.get(number).startsWith(number + " "));
        assertThat(texts.getLast()).contains((written - kept) + " lines");
        for (List<Envelope.Line> message : messages) {
            assertThat(new CBORMapper().writeValueAsBytes(message)).hasSizeLessThan(250 * 1024);
        }
    }

    @Test
    void aLostAnswerHoldsLinesBackOnlyForAWhile() {
        feed.sendTo(messages::add);
        feed.add(new Envelope.Line("first", false));
        feed.add(new Envelope.Line("second", true));

        IntStream.range(0, UnreachableMembers.TICKS_TO_DETECT).forEach(_ -> feed.tick());

        assertThat(messages.getLast()).containsExactly(new Envelope.Line("second", true));
    }
}
