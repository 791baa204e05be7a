package io.viceroy.internal.protocol;

import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.util.JsonParserDelegate;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Refuses text with half of a surrogate pair, which Jackson makes of some invalid UTF-8, and which cannot be sent on. */
final class UnicodeParser extends JsonParserDelegate {
    UnicodeParser(JsonParser parser) {
        super(parser);
    }

    @Override
    public @Nullable JsonToken nextToken() throws IOException {
        JsonToken token = super.nextToken();
        if ((token == JsonToken.VALUE_STRING || token == JsonToken.FIELD_NAME)
                && getText().codePoints().anyMatch(point -> Character.getType(point) == Character.SURROGATE)) {
            throw new JsonParseException(this, "its text is not valid Unicode");
        }
        return token;
    }
}
