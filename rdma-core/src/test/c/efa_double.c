/*
 * A libefa for a host with three EFA devices, one other card and one that cannot be opened. It has the few calls of
 * libibverbs that lead to them too. With OLD_EFA set in the environment, the third EFA device is of the first generation.
 */
#include <errno.h>
#include <infiniband/efadv.h>
#include <stdlib.h>

struct card {
    struct ibv_device device;
    int is_efa;
    uint32_t caps;
    uint32_t max_rdma_size;
};

/* All claim to speak InfiniBand, and none is named for what it is: only asking tells them apart. */
#define CARD(card_name, ...) {{.name = card_name, .transport_type = IBV_TRANSPORT_IB}, __VA_ARGS__}

static struct card cards[] = {
    CARD("rdmap1", 1, EFADV_DEVICE_ATTR_CAPS_RDMA_READ | EFADV_DEVICE_ATTR_CAPS_RNR_RETRY, 1u << 31),
    CARD("efa_like", 0),
    CARD("locked", 1),
    CARD("rdmap0", 1, EFADV_DEVICE_ATTR_CAPS_RDMA_READ | EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE, 100000),
    CARD("rdmap2", 1, EFADV_DEVICE_ATTR_CAPS_RNR_RETRY, 0),
};
static struct ibv_device *list[] = {&cards[0].device, &cards[1].device, &cards[2].device, &cards[3].device, &cards[4].device};
static int queries, open_contexts;

int double_queries(void) { return queries; }
int double_open_contexts(void) { return open_contexts; }

struct ibv_device **ibv_get_device_list(int *count) {
    *count = getenv("OLD_EFA") ? 5 : 4;
    return list;
}

void ibv_free_device_list(struct ibv_device **devices) {}

const char *ibv_get_device_name(struct ibv_device *device) { return device->name; }

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    if (device == &cards[2].device) {
        errno = EACCES;
        return NULL;
    }
    struct ibv_context *context = calloc(1, sizeof *context);
    context->device = device;
    open_contexts++;
    return context;
}

int ibv_close_device(struct ibv_context *context) {
    free(context);
    open_contexts--;
    return 0;
}

int efadv_query_device(struct ibv_context *context, struct efadv_device_attr *attr, uint32_t length) {
    struct card *card = (struct card *) context->device;
    queries++;
    if (!card->is_efa) {
        return EOPNOTSUPP;
    }
    if (length < sizeof *attr) {
        return EINVAL;
    }
    *attr = (struct efadv_device_attr) {.max_sq_wr = 4096, .device_caps = card->caps, .max_rdma_size = card->max_rdma_size};
    return 0;
}

/* Others link against these, and must never come to call them. */
#define UNUSED(name) void unused_##name(void) __asm__(#name); void unused_##name(void) { abort(); }
UNUSED(efadv_create_qp_ex)
UNUSED(efadv_query_ah)
UNUSED(efadv_create_cq)
UNUSED(efadv_cq_from_ibv_cq_ex)
UNUSED(_ibv_query_gid_table)
UNUSED(ibv_get_cq_event)
UNUSED(ibv_ack_cq_events)
