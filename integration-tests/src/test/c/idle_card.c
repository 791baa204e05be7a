/*
 * A libibverbs with one InfiniBand card that moves no bytes. Every work request has succeeded as soon as it is posted,
 * so the time of a transfer is all Viceroy's own. One thread at a time may use a queue.
 */
#include <errno.h>
#include <infiniband/verbs.h>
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

#define NEW(type, ...) ({ type *made = malloc(sizeof(type)); if (made) *made = (type) {__VA_ARGS__}; made; })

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
    *count = 1;
    return cards;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    return NEW(struct ibv_context, .device = device, .async_fd = eventfd(0, EFD_CLOEXEC),
               .ops = {.post_send = post_send, .poll_cq = poll_cq, .req_notify_cq = req_notify_cq});
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
    *attr = (struct ibv_device_attr) {
        .phys_port_cnt = 1, .max_qp_wr = QUEUE_DEPTH, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *compatible) {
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
    *entries = (struct ibv_gid_entry) {.gid.raw = {0xfe, 0x80, [15] = 1}, .port_num = 1, .gid_type = IBV_GID_TYPE_IB};
    return 1;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return NEW(struct ibv_pd, .context = context); }

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned int access) {
    return NEW(struct ibv_mr, .pd = pd, .addr = address, .length = length);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
    return NEW(struct ibv_comp_channel, .context = context, .fd = eventfd(0, EFD_CLOEXEC));
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *tag, struct ibv_comp_channel *channel,
                             int vector) {
    return (struct ibv_cq *) NEW(struct queue, .cq.context = context);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) {
    return NEW(struct ibv_qp, .context = pd->context, .send_cq = attr->send_cq);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) { return 0; }

static int release(void *object) {
    free(object);
    return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp) { return release(qp); }
int ibv_destroy_cq(struct ibv_cq *cq) { return release(cq); }
int ibv_destroy_comp_channel(struct ibv_comp_channel *channel) { close(channel->fd); return release(channel); }
int ibv_dereg_mr(struct ibv_mr *mr) { return release(mr); }
int ibv_dealloc_pd(struct ibv_pd *pd) { return release(pd); }
int ibv_close_device(struct ibv_context *context) { close(context->async_fd); return release(context); }
void ibv_free_device_list(struct ibv_device **list) {}
