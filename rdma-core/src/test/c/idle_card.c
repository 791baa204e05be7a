/*
 * A libibverbs with one InfiniBand card that moves no bytes. Every work request has succeeded as soon as it is posted,
 * so the time of a transfer is all Viceroy's own. One thread at a time may use a queue.
 *
 * Any call that makes or asks something can be told to fail, and what is open is counted. Destroying an object before
 * those that were made from it aborts the process.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port

enum { QUEUE_DEPTH = 1024 };

struct queue {
    struct ibv_cq cq;
    uint64_t signalled[QUEUE_DEPTH];
    uint64_t added;
    uint64_t taken;
};

/* Lies before each object. */
struct record {
    void *parents[2];
    atomic_long children;
};

static atomic_long steps_to_failure = -1, open_objects;

/* Lets so many steps pass and fails the next. Returns how many the last order still had to go: below zero, it struck. */
long double_fail_after(long steps) { return atomic_exchange(&steps_to_failure, steps); }
long double_open_objects(void) { return open_objects; }

static struct record *record_of(void *object) { return (struct record *) object - 1; }

static void tally(struct record *record, long change) {
    for (int i = 0; i < 2 && record->parents[i]; i++) {
        record_of(record->parents[i])->children += change;
    }
    open_objects += change;
}

static void *make(size_t bytes, void *parent, void *other_parent) {
    struct record *record = malloc(sizeof *record + bytes);
    *record = (struct record) {{parent, other_parent}};
    tally(record, 1);
    return record + 1;
}

static int release(void *object) {
    if (record_of(object)->children > 0) {
        abort();
    }
    tally(record_of(object), -1);
    free(record_of(object));
    return 0;
}

#define STEP(failure) if (atomic_fetch_sub(&steps_to_failure, 1) == 0) return errno = ENOMEM, failure
#define NEW(type, parent, other_parent, ...) \
    ({ STEP(NULL); type *made = make(sizeof(type), parent, other_parent); *made = (type) {__VA_ARGS__}; made; })

static struct ibv_device card = {.name = "idle0", .transport_type = IBV_TRANSPORT_IB};
static struct ibv_device *cards[] = {&card, NULL};

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad) {
    struct queue *queue = (struct queue *) qp->send_cq;
    for (; request; request = request->next) {
        if (request->send_flags & IBV_SEND_SIGNALED) {
            if (queue->added - queue->taken == QUEUE_DEPTH) {
                *bad = request;
                return ENOMEM;
            }
            queue->signalled[queue->added++ % QUEUE_DEPTH] = request->wr_id;
        }
    }
    return 0;
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions) {
    struct queue *queue = (struct queue *) cq;
    int count = 0;
    for (; count < most && queue->taken < queue->added; count++) {
        completions[count].wr_id = queue->signalled[queue->taken++ % QUEUE_DEPTH];
        completions[count].status = IBV_WC_SUCCESS;
    }
    return count;
}

/* Nothing completes later than its posting, so there is never an event. */
static int req_notify_cq(struct ibv_cq *cq, int solicited_only) { return 0; }
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **context) { errno = EAGAIN; return -1; }
int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event) { errno = EAGAIN; return -1; }
void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int count) {}

struct ibv_device **ibv_get_device_list(int *count) {
    STEP(NULL);
    open_objects++;
    *count = 1;
    return cards;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    return NEW(struct ibv_context, NULL, NULL, .device = device, .async_fd = eventfd(0, EFD_CLOEXEC),
               .ops = {.post_send = post_send, .poll_cq = poll_cq, .req_notify_cq = req_notify_cq});
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
    STEP(ENOMEM);
    *attr = (struct ibv_device_attr) {
        .phys_port_cnt = 1, .max_qp_wr = QUEUE_DEPTH, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *compatible) {
    STEP(ENOMEM);
    struct ibv_port_attr *attr = (struct ibv_port_attr *) compatible;
    attr->state = IBV_PORT_ACTIVE;
    attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
    attr->lid = 1;
    attr->active_mtu = IBV_MTU_4096;
    attr->max_msg_sz = 1 << 30;
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t room, uint32_t flags,
                             size_t entry_size) {
    /* A failure is tried again with more room, which fails too. */
    if (room > 64) {
        return -ENOMEM;
    }
    STEP(-ENOMEM);
    *entries = (struct ibv_gid_entry) {.gid.raw = {0xfe, 0x80, [15] = 1}, .port_num = 1, .gid_type = IBV_GID_TYPE_IB};
    return 1;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return NEW(struct ibv_pd, context, NULL, .context = context); }

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned int access) {
    return NEW(struct ibv_mr, pd, NULL, .pd = pd, .addr = address, .length = length);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
    return NEW(struct ibv_comp_channel, context, NULL, .context = context, .fd = eventfd(0, EFD_CLOEXEC));
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *tag, struct ibv_comp_channel *channel,
                             int vector) {
    return (struct ibv_cq *) NEW(struct queue, context, channel, .cq.context = context);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) {
    return NEW(struct ibv_qp, pd, attr->send_cq, .context = pd->context, .send_cq = attr->send_cq);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
    /* Halting is no step of opening. */
    if (attr->qp_state != IBV_QPS_ERR) {
        STEP(ENOMEM);
    }
    return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp) { return release(qp); }
int ibv_destroy_cq(struct ibv_cq *cq) { return release(cq); }
int ibv_destroy_comp_channel(struct ibv_comp_channel *channel) { close(channel->fd); return release(channel); }
int ibv_dereg_mr(struct ibv_mr *mr) { return release(mr); }
int ibv_dealloc_pd(struct ibv_pd *pd) { return release(pd); }
int ibv_close_device(struct ibv_context *context) { close(context->async_fd); return release(context); }
void ibv_free_device_list(struct ibv_device **list) { open_objects--; }
