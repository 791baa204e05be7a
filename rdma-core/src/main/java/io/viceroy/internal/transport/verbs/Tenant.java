package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.wire.Access;

/** The kinds of peers that cannot share a key. */
enum Tenant {
    /** Has a protection domain in which no key writes, since keys can be guessed and some drivers ignore a queue pair's rights. */
    READER,
    WRITER,
    /** Sends no read behind a write, so only PCIe's strict ordering keeps its writes in order. */
    UNFLUSHED_WRITER;

    static Tenant of(ConnectionInfo.Verbs client, Access token) {
        return token == Access.READ ? READER : client.path() == null ? UNFLUSHED_WRITER : WRITER;
    }
}
