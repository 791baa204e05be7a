package io.viceroy.internal.transport.verbs;

import java.io.IOException;

/** A NIC's driver, as one channel's {@link SendQueue} sees it. The numbers are addresses of native structs. */
interface Provider {
    /** If this throws, any of the work requests may be under way. */
    void post(long firstRequest, long badRequestOut) throws IOException;

    /** Fills in work completions, and returns how many. */
    int poll(long completions, int most) throws IOException;

    /** Returns words for a completion's status. */
    String describe(int status);

    record OfNic(Nic nic, QueuePair queuePair, CompletionQueue completionQueue) implements Provider {
        @Override
        public void post(long firstRequest, long badRequestOut) throws IOException {
            queuePair.post(firstRequest, badRequestOut);
        }

        @Override
        public int poll(long completions, int most) throws IOException {
            return completionQueue.poll(completions, most);
        }

        @Override
        public String describe(int status) {
            return "%s reports: %s".formatted(nic, Ibv.wcStatusStr(status));
        }
    }
}
