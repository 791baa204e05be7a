package io.viceroy.internal.session;

import io.viceroy.internal.link.Link;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** A client's requests on one link. Each has its own number, so a late or repeated reply finds nothing to complete. */
final class Calls {
    /** The most requests that await a reply. Others wait their turn. */
    static final int WINDOW = 32;

    private record Call(Message.Request request, CompletableFuture<Message.Reply> reply) {}

    private record Sent(Call call, Alarm deadline, long repliesSeen) {}

    private final Loop loop;
    private final Link link;
    private final Settings settings;
    private final Map<Long, Sent> sent = new LinkedHashMap<>();
    private final ArrayDeque<Call> waiting = new ArrayDeque<>();
    private final Map<Long, Call> sentAtOnce = new LinkedHashMap<>();
    private long nextNumber = 1;
    private long repliesSeen;
    private long lastAnswered;
    private @Nullable ViceroyException ending;

    Calls(Loop loop, Link link) {
        this.loop = loop;
        this.link = link;
        this.settings = loop.environment().settings();
    }

    <R extends Message.Reply> CompletableFuture<R> call(LongFunction<Message.Request> request, Class<R> replyType) {
        if (ending != null) {
            return CompletableFuture.failedFuture(ending);
        }
        int limit = settings.limits().pendingTransfers();
        if (waiting.size() >= limit) {
            return CompletableFuture.failedFuture(
                    Failures.overLimit("requests to one peer", "pending-transfers", limit));
        }
        Call call = new Call(request.apply(nextNumber++), new CompletableFuture<>());
        waiting.addLast(call);
        sendWaiting();
        return call.reply.thenApply(reply -> expect(reply, replyType));
    }

    /** Takes the number for a request that is sent at once, or throws if it could not be. */
    long reserve() {
        if (ending != null) {
            throw ending;
        }
        int limit = settings.limits().pendingTransfers();
        if (sentAtOnce.size() >= limit) {
            throw Failures.overLimit("requests to one peer", "pending-transfers", limit);
        }
        return nextNumber++;
    }

    /** Sends a request past the window, for a caller with a deadline of its own. This fails only if the link ends. */
    CompletableFuture<Message.Reply> sendAtOnce(Message.Request request) {
        Call call = new Call(request, new CompletableFuture<>());
        sentAtOnce.put(request.request(), call);
        link.send(request);
        return call.reply;
    }

    static <R extends Message.Reply> R expect(Message reply, Class<R> type) {
        if (reply instanceof Message.Failed failed) {
            throw failed.problem().toException();
        }
        if (!type.isInstance(reply)) {
            throw new ViceroyException(Kind.REFUSED, "the owner's reply does not fit the request");
        }
        return type.cast(reply);
    }

    private void sendWaiting() {
        while (sent.size() < WINDOW && !waiting.isEmpty()) {
            Call call = waiting.removeFirst();
            await(call);
            link.send(call.request);
        }
    }

    private void await(Call call) {
        long number = call.request.request();
        sent.put(number, new Sent(call, loop.after(settings.timeout(), () -> expire(number)), repliesSeen));
    }

    void replied(Message.Reply reply) {
        Call direct = sentAtOnce.remove(reply.request());
        if (direct != null) {
            direct.reply.complete(reply);
            return;
        }
        Sent answered = sent.remove(reply.request());
        if (answered != null) {
            answered.deadline.cancel();
            repliesSeen++;
            lastAnswered = reply.request();
            sendWaiting();
            answered.call.reply.complete(reply);
        }
    }

    private void expire(long number) {
        Sent late = sent.remove(number);
        if (late != null && lastAnswered < number && repliesSeen > late.repliesSeen) {
            // The owner works through slow requests in order, and is on its way to this one.
            await(late.call);
        } else if (late != null) {
            sendWaiting();
            late.call.reply.completeExceptionally(noAnswer(settings));
        }
    }

    static ViceroyException noAnswer(Settings settings) {
        return new ViceroyException(Kind.TIMEOUT, "no answer within " + Failures.words(settings.timeout()));
    }

    void end(ViceroyException cause) {
        ending = cause;
        List<Call> open = new ArrayList<>();
        for (Sent each : sent.values()) {
            each.deadline.cancel();
            open.add(each.call);
        }
        open.addAll(waiting);
        open.addAll(sentAtOnce.values());
        sentAtOnce.clear();
        sent.clear();
        waiting.clear();
        open.forEach(call -> call.reply.completeExceptionally(cause));
    }
}
