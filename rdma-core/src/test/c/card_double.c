/*
 * A libibverbs and a libmlx5 with one InfiniBand card, which joins the nodes of one process. It checks keys, bounds and
 * rights, and reaches cuda_double.c's memory in each of the three ways. Work completes as soon as it is posted, but the
 * bytes of a write, or of a read under Data Direct, stay on their way over PCIe until the card reads from their region.
 */
#define _GNU_SOURCE
#include "device_double.h"
#include <errno.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#undef ibv_query_port
#define NEW(type, ...) ({ type *made = malloc(sizeof(type)); *made = (type) {__VA_ARGS__}; made; })
#define FAIL(number) do { errno = number; return NULL; } while (0)

enum { DEPTH = 1024, PAGE = 4096 };

struct queue { struct ibv_cq cq; struct ibv_wc ended[DEPTH]; uint64_t added, taken; int broken; };
struct posted_write { struct posted_write *next; char *to; size_t length; char bytes[]; };
struct region {
    struct ibv_mr mr; uint64_t iova; char *bytes; void *mapping; size_t mapped; int access; struct region *next;
    int is_data_direct; struct posted_write *first, *last;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { struct ibv_device device; char providers_part[256]; } card = {{.name = "double0", .transport_type = IBV_TRANSPORT_IB}};
static struct ibv_device *cards[] = {&card.device, NULL};
static struct region *regions;
static uint32_t keys;

/* Regions */

static void post_write(struct region *region, char *to, const char *from, size_t length) {
    struct posted_write *write = malloc(sizeof *write + length);
    *write = (struct posted_write) {NULL, to, length};
    memcpy(write->bytes, from, length);
    *(region->first ? &region->last->next : &region->first) = write;
    region->last = write;
}

static void land_writes(struct region *region) {
    for (struct posted_write *write; (write = region->first); free(write)) {
        memcpy(write->to, write->bytes, write->length);
        region->first = write->next;
    }
}

static struct ibv_mr *add_region(struct region *region) {
    DEMAND(region->access & IBV_ACCESS_RELAXED_ORDERING);
    pthread_mutex_lock(&lock);
    region->mr.lkey = region->mr.rkey = ++keys;
    region->next = regions;
    regions = region;
    pthread_mutex_unlock(&lock);
    double_add(REGIONS, 1);
    return &region->mr;
}

/* The mapping keeps the pages, as pinning does, whatever becomes of their allocation. */
static struct ibv_mr *map_region(int file, uint64_t offset, size_t length, uint64_t iova, int access, enum tally way) {
    DEMAND(offset % PAGE == iova % PAGE);
    char *mapping = mmap(NULL, offset + length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    DEMAND(mapping != MAP_FAILED);
    double_add(way, 1);
    return add_region(NEW(struct region, {.length = length}, iova, mapping + offset, mapping, offset + length, access));
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned access) {
    struct allocation found;
    if (!double_find((uintptr_t) address, &found)) {
        return add_region(NEW(struct region, {.length = length}, iova, address, .access = access));
    }
    if (found.kind != CUDA || !double_has(PEER_MEMORY)) FAIL(EFAULT);
    if (!double_has(ROOM)) FAIL(ENOMEM);
    return map_region(found.file, (uintptr_t) address - found.address, length, iova, access, PEER_REGIONS);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int file, int access) {
    if (!double_has(DMABUF) || fcntl(file, F_GETFL) & O_APPEND) FAIL(EOPNOTSUPP);
    return map_region(file, lseek(file, 0, SEEK_CUR) + offset, length, iova, access, DMABUF_REGIONS);
}

bool mlx5dv_is_supported(struct ibv_device *device) { return device == &card.device; }

int mlx5dv_get_data_direct_sysfs_path(struct ibv_context *context, char *path, size_t room) {
    snprintf(path, room, "/devices/pci0000:00/0000:00:03.0");
    return double_has(DATA_DIRECT) ? 0 : ENODEV;
}

struct ibv_mr *mlx5dv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int file, int access, int own) {
    DEMAND(own == MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT && double_has(DATA_DIRECT));
    DEMAND(fcntl(file, F_GETFL) & O_APPEND);
    if (iova % PAGE) FAIL(EOPNOTSUPP);
    struct ibv_mr *mr = map_region(file, lseek(file, 0, SEEK_CUR) + offset, length, iova, access, DATA_DIRECT_REGIONS);
    ((struct region *) mr)->is_data_direct = 1;
    return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    struct region *region = (struct region *) mr, **link = &regions;
    pthread_mutex_lock(&lock);
    while (*link != region) {
        link = &(*link)->next;
    }
    *link = region->next;
    land_writes(region);
    pthread_mutex_unlock(&lock);
    if (region->mapping) {
        munmap(region->mapping, region->mapped);
    }
    free(region);
    double_add(REGIONS, -1);
    return 0;
}

/* Transfers */

static struct region *reach(uint32_t key, uint64_t address, size_t length, int rights) {
    for (struct region *region = regions; region; region = region->next) {
        if (region->mr.lkey == key && (region->access & rights) == rights && address >= region->iova
            && address - region->iova + length <= region->mr.length) {
            return region;
        }
    }
    return NULL;
}

static enum ibv_wc_status perform(struct ibv_send_wr *request) {
    if (request->num_sge == 0) {
        return IBV_WC_SUCCESS;
    }
    struct ibv_sge *piece = request->sg_list;
    int reads = request->opcode == IBV_WR_RDMA_READ;
    int is_inline = request->send_flags & IBV_SEND_INLINE;
    uint64_t address = request->wr.rdma.remote_addr;
    struct region *local = is_inline ? NULL : reach(piece->lkey, piece->addr, piece->length, reads ? IBV_ACCESS_LOCAL_WRITE : 0);
    struct region *remote = reach(request->wr.rdma.rkey, address, piece->length,
                                  reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
    DEMAND(local || is_inline);
    if (!remote) {
        return IBV_WC_REM_ACCESS_ERR;
    }
    char *here = is_inline ? (char *) piece->addr : local->bytes + (piece->addr - local->iova);
    char *there = remote->bytes + (address - remote->iova);
    if (reads) {
        land_writes(remote);
        post_write(local, here, there, piece->length);
        if (!local->is_data_direct) {
            land_writes(local);
        }
    } else {
        if (local) {
            land_writes(local);
        }
        post_write(remote, there, here, piece->length);
    }
    return IBV_WC_SUCCESS;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad) {
    struct queue *queue = (struct queue *) qp->send_cq;
    pthread_mutex_lock(&lock);
    for (; request; request = request->next) {
        enum ibv_wc_status status = queue->broken ? IBV_WC_WR_FLUSH_ERR : perform(request);
        queue->broken = status != IBV_WC_SUCCESS;
        if (queue->broken || request->send_flags & IBV_SEND_SIGNALED) {
            queue->ended[queue->added++ % DEPTH] = (struct ibv_wc) {.wr_id = request->wr_id, .status = status};
        }
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions) {
    struct queue *queue = (struct queue *) cq;
    int count = 0;
    pthread_mutex_lock(&lock);
    while (count < most && queue->taken < queue->added) {
        completions[count++] = queue->ended[queue->taken++ % DEPTH];
    }
    pthread_mutex_unlock(&lock);
    return count;
}

/* The rest. Nothing completes later than its posting, so there is never an event. */

static int req_notify_cq(struct ibv_cq *cq, int solicited_only) { return 0; }
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **context) { errno = EAGAIN; return -1; }
int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event) { errno = EAGAIN; return -1; }
void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count) {}
const char *ibv_wc_status_str(enum ibv_wc_status status) { return "refused or flushed"; }
struct ibv_device **ibv_get_device_list(int *count) { *count = 1; return cards; }
void ibv_free_device_list(struct ibv_device **list) {}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    return NEW(struct ibv_context, .device = device, .async_fd = eventfd(0, EFD_CLOEXEC),
               .ops = {.post_send = post_send, .poll_cq = poll_cq, .req_notify_cq = req_notify_cq});
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
    *attr = (struct ibv_device_attr) {.vendor_id = 0x02c9, .phys_port_cnt = 1, .max_qp_wr = DEPTH, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16};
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

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t room, uint32_t flags, size_t bytes) {
    *entries = (struct ibv_gid_entry) {.gid.raw = {0xfe, 0x80, [15] = 1}, .port_num = 1, .gid_type = IBV_GID_TYPE_IB};
    return 1;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
    return NEW(struct ibv_comp_channel, .fd = eventfd(0, EFD_CLOEXEC));
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *tag, struct ibv_comp_channel *channel, int vector) {
    return calloc(1, sizeof(struct queue));
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return NEW(struct ibv_pd, .context = context); }
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) { return NEW(struct ibv_qp, .send_cq = attr->send_cq); }
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) { return 0; }
int ibv_destroy_qp(struct ibv_qp *qp) { free(qp); return 0; }
int ibv_destroy_cq(struct ibv_cq *cq) { free(cq); return 0; }
int ibv_destroy_comp_channel(struct ibv_comp_channel *channel) { close(channel->fd); free(channel); return 0; }
int ibv_dealloc_pd(struct ibv_pd *pd) { free(pd); return 0; }
int ibv_close_device(struct ibv_context *context) { close(context->async_fd); free(context); return 0; }
