package io.viceroy.wire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RemoteTensorTest {
    private static final ObjectMapper PLAIN = new ObjectMapper();
    private static final String JSON = """
            {"owner":"[::1]:7400","incarnation":"00000000-0000-0001-0000-000000000002",\
            "id":"00000000-0000-0003-0000-000000000004","name":"w","length":60,"access":"READ",\
            "layout":{"dtype":"F32","shape":[3,2],"strides":[-5,1],"offset":13}}""";

    record Train(int step, List<RemoteTensor> weights) {}

    static RemoteTensor handle(String name, Layout layout) {
        return new RemoteTensor(
                "[::1]:7400", new UUID(1, 2), new UUID(3, 4), name, layout.endByte(), Access.READ, layout);
    }

    @Test
    void aHandleAndItsJsonGiveEachOther() throws JsonProcessingException {
        RemoteTensor view = handle("w", Layout.of(DType.F32, 3, 5)).slice("::-1, 3:");

        assertThat(PLAIN.writeValueAsString(view)).isEqualTo(JSON);
        assertThat(PLAIN.readValue(JSON, RemoteTensor.class)).isEqualTo(view).hasSameHashCodeAs(view);
        assertThat(PLAIN.readValue(JSON.replace("{\"", "{\"later\":[1],\""), RemoteTensor.class))
                .isEqualTo(view);
    }

    @Test
    void aNamelessHandleTravelsInAUsersMessage() throws JsonProcessingException {
        Train train = new Train(7, List.of(handle(null, Layout.of(DType.BF16))));

        assertThat(PLAIN.readValue(PLAIN.writeValueAsString(train), Train.class))
                .isEqualTo(train);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            "length":60       | "length":59       | export of 59 bytes
            "length":60,      | ''                | length
            "offset":13       | "offset":9        | outside its memory
            "offset":13       | "offset":null     | offset
            "shape":[3,2]     | "shape":[3,null]  | shape
            "shape":[3,2]     | "shape":[3]       | one stride for each
            "strides":[-5,1]  | "strides":null    | strides
            "dtype":"F32"     | "dtype":"F33"     | F33
            "access":"READ"   | "access":null     | access
            "owner":"[::1]:   | "owner":"::1:     | HOST:PORT
            """)
    void aPlainMapperRefusesAnAlteredHandle(String right, String wrong, String words) {
        assertThatThrownBy(() -> PLAIN.readValue(JSON.replace(right, wrong), RemoteTensor.class))
                .isInstanceOf(JsonProcessingException.class)
                .hasMessageContaining(words);
    }

    @Test
    void aNameStaysText() {
        assertThat(handle("a\033[2J\nb", Layout.of(DType.U8, 1)))
                .hasToString("'a\\u001b[2J\\u000ab' U8[1] on [::1]:7400");
    }
}
