package io.viceroy.internal.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AddressTest {
    @ParameterizedTest
    @ValueSource(strings = {"trainer-0:7400", "127.0.0.1:0", "[::1]:65535", "[fe80::1%eth0]:1", "[::ffff:1.2.3.4]:1"})
    void isWrittenAsItIsRead(String text) {
        assertThat(Address.parse(text)).hasToString(text);
    }

    @ParameterizedTest
    @ValueSource(strings = {"[fe802533223322%h0]:1", "[1.2.3.4]:1", "[beef]:1", "::1:1", "host", "host:65536", ":1"})
    void refusesWhatIsNoAddress(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Address.parse(text))
                .withMessage("'%s' is not an address of the form HOST:PORT", text);
    }
}
