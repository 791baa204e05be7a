/*
 * A libfabric with the providers efa and cxi. The real library moves their bytes, over loopback. This one makes their
 * demands, and aborts the process if one is not met:
 *
 *   efa  local descriptors, virtual addresses, its own keys, a largest transfer, an event queue for each endpoint.
 *        Like the real one it offers a descriptor and several ranges in an operation, and neither may be used.
 *        It reaches cuda_double.c's memory, if that is named by its iface and device, and fails on virtual memory
 *        while it may call CUDA. A write is only acknowledged until a later read ends. Its queues must be cut short
 *   cxi  regions bound to endpoints, its own keys, one range in an operation, a short queue, not always a descriptor
 *        to sleep on. It counts what it must pin for lack of a local descriptor
 *
 * Both report completions out of order. Any call that makes something can be told to fail, and what is open is counted.
 */
#include "device_double.h"
#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void) 0 : (fprintf(stderr, "the double demands %s\n", #condition), abort()))
#define REAL(function) ((typeof(&function)) dlsym(library, #function))
#define STEP(failure) if (atomic_fetch_sub(&steps_to_failure, 1) == 0) return failure

enum { EFA_MODE = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY };
enum { CXI_MODE = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY };
enum { CUDA_API_PERMITTED = 10, ADDRESS_BITS = 47, MAX_RDMA_SIZE = 100000, BACKLOG = 512 };

/* Hangs from each real object's context, and holds the tables that replace its own. */
struct guise {
    struct fi_ops ops;
    struct fi_ops *real_ops;
    int mode;
    union {
        struct { struct fi_ops_fabric ops, *real; } fabric;
        struct { struct fi_ops_domain ops, *real; struct fi_ops_mr mr, *real_mr; int hmem, hybrid; } domain;
        struct { struct fi_ops_av ops, *real; } av;
        struct { struct fi_ops_cq ops, *real; struct fi_cq_entry held[BACKLOG]; int count; } cq;
        struct { struct fi_ops_rma rma, *real; struct fi_ops_cm cm, *real_cm; struct fi_ops_ep ops; atomic_int regions;
                 struct events *events; int hybrid, no_cuda_calls; } ep;
    };
};

struct events {
    struct fid_eq eq;
    long errors_told;
    atomic_int handshake_failed;
    int endpoints;
};

struct region {
    struct fid_mr mr;
    struct fid_mr *real;
    struct iovec range;
    char *bytes;
    uint64_t access;
    struct guise *endpoint;
    int is_virtual;
};

/* What the double keeps in an operation's context. */
struct operation { uint64_t direction; long acknowledged_before; };

static void *library;
static struct fi_info *carrier;
static atomic_long steps_to_failure = -1, open_objects, keys, stray_errors, queues, version = FI_VERSION(2, 6);

static atomic_long acknowledged, placed, pinned_anew, cuda_answer, network;

enum network { REACHABLE, UNREACHABLE, SILENT };

/* Lets so many steps pass and fails the next. Returns how many the last order still had to go: below zero, it struck. */
long double_fail_after(long steps) { return atomic_exchange(&steps_to_failure, steps); }
long double_open_objects(void) { return open_objects; }
long double_claim_version(long claimed) { return atomic_exchange(&version, claimed); }

long double_unplaced_writes(void) { return acknowledged - placed; }
long double_pinned_anew(void) { return pinned_anew; }
void double_answer_cuda_option(long result) { cuda_answer = result; }
void double_set_network(long state) { network = state; }

/* Has each open event queue report an error that belongs to no operation. */
void double_stray_error(void) { stray_errors++; }

__attribute__((constructor)) static void load(void) { REQUIRE(library = dlopen(REAL_LIBRARY, RTLD_NOW)); }

static struct guise *guise(struct fid *fid) { return fid->context; }

static int close_object(struct fid *fid) {
    struct guise *own = guise(fid);
    int is_endpoint = fid->fclass == FI_CLASS_EP;
    REQUIRE(!is_endpoint || own->ep.regions == 0);
    REQUIRE(own->real_ops->close(fid) == 0);
    if (is_endpoint && own->ep.events) {
        own->ep.events->endpoints--;
    }
    free(own);
    open_objects--;
    return 0;
}

static int bind_object(struct fid *fid, struct fid *other, uint64_t flags) {
    if (other->fclass == FI_CLASS_EQ) {
        (guise(fid)->ep.events = (struct events *) other)->endpoints++;
    } else {
        /* The real one cannot fail, and 1.17 cannot close an endpoint for which it has not run. */
        REQUIRE(guise(fid)->real_ops->bind(fid, other, flags) == 0);
    }
    STEP(-FI_EIO);
    return 0;
}

static int control_object(struct fid *fid, int command, void *argument) {
    REQUIRE(fid->fclass != FI_CLASS_EP || guise(fid)->mode != EFA_MODE || guise(fid)->ep.events);
    STEP(-FI_EIO);
    return guise(fid)->real_ops->control(fid, command, argument);
}

static struct guise *disguise(struct fid *fid, int mode) {
    struct guise *own = fid->context = calloc(1, sizeof *own);
    own->mode = mode;
    own->real_ops = fid->ops;
    own->ops = (struct fi_ops) {sizeof own->ops, close_object, bind_object, control_object};
    fid->ops = &own->ops;
    open_objects++;
    return own;
}

#define REPLACE(table, real, own) (real = table, own = *table, table = &own)

/* Regions. A key's low bits are its region's address, so that an initiator can turn addresses into offsets. */

static int close_region(struct fid *fid) {
    struct region *region = (struct region *) fid;
    REQUIRE(fi_close(&region->real->fid) == 0);
    if (region->endpoint) {
        region->endpoint->ep.regions--;
    }
    free(region);
    open_objects--;
    return 0;
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t flags) {
    STEP(-FI_EIO);
    (((struct region *) fid)->endpoint = guise(endpoint))->ep.regions++;
    return 0;
}

static int enable_region(struct fid *fid, int command, void *argument) {
    struct region *region = (struct region *) fid;
    REQUIRE(command == FI_ENABLE && region->endpoint);
    STEP(-FI_EIO);
    region->mr.key = region->real->key;
    return 0;
}

/* Returns where the real library can touch a region's bytes. */
static char *bytes_of(const struct fi_mr_attr *attr, int *is_virtual) {
    if (attr->iface == FI_HMEM_SYSTEM) {
        return attr->mr_iov->iov_base;
    }
    void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
    typeof(&double_find) find = dlsym(cuda, "double_find");
    typeof(&double_in_context) in_context = dlsym(cuda, "double_in_context");
    REQUIRE(attr->iface != FI_HMEM_CUDA || in_context());
    struct allocation found;
    REQUIRE(find((uintptr_t) attr->mr_iov->iov_base, &found) && found.kind == attr->iface && found.device == attr->device.cuda);
    *is_virtual = found.kind == CUDA && found.is_virtual;
    return found.backing + ((uintptr_t) attr->mr_iov->iov_base - found.address);
}

static int regattr(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags, struct fid_mr **made) {
    static struct fi_ops ops = {sizeof ops, close_region, bind_region, enable_region};
    REQUIRE(!(attr->access & ~(FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)));
    REQUIRE((attr->iface == FI_HMEM_SYSTEM || guise(domain)->domain.hmem) && attr->iov_count == 1);
    STEP(-FI_ENOMEM);
    struct region *region = calloc(1, sizeof *region);
    struct fi_mr_attr own = *attr;
    region->bytes = bytes_of(attr, &region->is_virtual);
    own.mr_iov = &(struct iovec) {region->bytes, attr->mr_iov->iov_len};
    own.iface = FI_HMEM_SYSTEM;
    own.requested_key = (uint64_t) ++keys << ADDRESS_BITS | (uintptr_t) attr->mr_iov->iov_base;
    REQUIRE(guise(domain)->domain.real_mr->regattr(domain, &own, flags, &region->real) == 0);
    uint64_t key = guise(domain)->mode & FI_MR_ENDPOINT ? FI_KEY_NOTAVAIL : region->real->key;
    region->mr = (struct fid_mr) {{FI_CLASS_MR, NULL, &ops}, region, key};
    region->range = *attr->mr_iov;
    region->access = attr->access;
    *made = &region->mr;
    open_objects++;
    return 0;
}

/* Transfers */

static ssize_t transfer(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags, uint64_t direction) {
    struct guise *own = guise(&ep->fid);
    struct fi_rma_iov remote[message->rma_iov_count];
    struct iovec near[message->iov_count];
    size_t bytes = 0;
    REQUIRE(direction == FI_READ || flags & FI_DELIVERY_COMPLETE);
    REQUIRE(message->iov_count == message->rma_iov_count && message->iov_count == 1);
    for (size_t i = 0; i < message->iov_count; i++) {
        const struct iovec *local = &message->msg_iov[i];
        remote[i] = message->rma_iov[i];
        near[i] = *local;
        bytes += local->iov_len;
        if (own->mode == EFA_MODE) {
            struct region *region = message->desc[i];
            REQUIRE(region && region->access & direction && local->iov_base >= region->range.iov_base);
            REQUIRE(local->iov_base + local->iov_len <= region->range.iov_base + region->range.iov_len);
            REQUIRE(bytes <= MAX_RDMA_SIZE);
            if (region->is_virtual && !own->ep.no_cuda_calls) {
                return -FI_EINVAL;
            }
            near[i].iov_base = region->bytes + (local->iov_base - region->range.iov_base);
            remote[i].addr -= remote[i].key & ((1ull << ADDRESS_BITS) - 1);
        } else {
            pinned_anew += !(own->ep.hybrid && message->desc[i]);
        }
    }
    memset(message->context, 0xFF, sizeof(struct fi_context2));
    *(struct operation *) message->context = (struct operation) {own->mode == EFA_MODE ? direction : 0, acknowledged};
    if (network != REACHABLE) {
        /* The operation waits for a handshake for ever, and only the handshake's own packet fails. */
        own->ep.events->handshake_failed = network == UNREACHABLE;
        return 0;
    }
    struct fi_msg_rma plain = *message;
    plain.msg_iov = near;
    plain.rma_iov = remote;
    plain.desc = NULL;
    return (direction == FI_READ ? own->ep.real->readmsg : own->ep.real->writemsg)(ep, &plain, flags);
}

static ssize_t readmsg(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags) {
    return transfer(ep, message, flags, FI_READ);
}

static ssize_t writemsg(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags) {
    return transfer(ep, message, flags, FI_WRITE);
}

/* Takes all that has completed, and gives out a few of them at random. */
static ssize_t read_shuffled(struct fid_cq *cq, void *entries, size_t most) {
    typeof(guise(NULL)->cq) *own = &guise(&cq->fid)->cq;
    ssize_t result = own->real->read(cq, own->held + own->count, BACKLOG - own->count);
    own->count += result > 0 ? result : 0;
    size_t given = 0;
    for (; own->count > 0 && given < most && given < 3; given++) {
        int chosen = random() % own->count;
        ((struct fi_cq_entry *) entries)[given] = own->held[chosen];
        struct operation *ended = own->held[chosen].op_context;
        acknowledged += ended->direction == FI_WRITE;
        if (ended->direction == FI_READ && ended->acknowledged_before > placed) {
            placed = ended->acknowledged_before;
        }
        own->held[chosen] = own->held[--own->count];
    }
    return given > 0 ? given : result;
}

/* Event queues */

static ssize_t read_stray_error(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags) {
    struct events *events = (struct events *) eq;
    if (atomic_exchange(&events->handshake_failed, 0)) {
        *entry = (struct fi_eq_err_entry) {.err = FI_EHOSTUNREACH, .prov_errno = 15};
        return sizeof *entry;
    }
    if (events->errors_told == stray_errors) {
        return -FI_EAGAIN;
    }
    events->errors_told++;
    *entry = (struct fi_eq_err_entry) {.err = FI_ENOBUFS, .prov_errno = 4107};
    return sizeof *entry;
}

static int close_events(struct fid *fid) {
    REQUIRE(((struct events *) fid)->endpoints == 0);
    free(fid);
    open_objects--;
    return 0;
}

static int open_events(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **made, void *context) {
    static struct fi_ops ops = {sizeof ops, close_events};
    static struct fi_ops_eq eq_ops = {sizeof eq_ops, .readerr = read_stray_error};
    STEP(-FI_ENOMEM);
    struct events *events = malloc(sizeof *events);
    *events = (struct events) {{{FI_CLASS_EQ, NULL, &ops}, &eq_ops}, stray_errors};
    *made = &events->eq;
    open_objects++;
    return 0;
}

/* Opening */

static int getname(struct fid *ep, void *address, size_t *length) {
    STEP(-FI_EIO);
    return guise(ep)->ep.real_cm->getname(ep, address, length);
}

static int setopt(struct fid *ep, int level, int option, const void *value, size_t bytes) {
    REQUIRE(level == FI_OPT_ENDPOINT && option == CUDA_API_PERMITTED && bytes == 1);
    guise(ep)->ep.no_cuda_calls = cuda_answer == 0 && !*(char *) value;
    return cuda_answer;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **made, void *context) {
    REQUIRE(guise(&domain->fid)->mode != EFA_MODE || info->tx_attr->size + info->rx_attr->size <= 1024);
    STEP(-FI_EMFILE);
    REQUIRE(guise(&domain->fid)->domain.real->endpoint(domain, carrier, made, NULL) == 0);
    struct guise *own = disguise(&(*made)->fid, guise(&domain->fid)->mode);
    REPLACE((*made)->rma, own->ep.real, own->ep.rma)->readmsg = readmsg;
    REPLACE((*made)->cm, own->ep.real_cm, own->ep.cm)->getname = getname;
    own->ep.rma.writemsg = writemsg;
    own->ep.ops = *(*made)->ops;
    own->ep.ops.setopt = setopt;
    (*made)->ops = &own->ep.ops;
    own->ep.hybrid = guise(&domain->fid)->domain.hybrid;
    return 0;
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **made, void *context) {
    REQUIRE(guise(&domain->fid)->mode != EFA_MODE || attr->wait_obj == FI_WAIT_NONE);
    if (attr->wait_obj != FI_WAIT_NONE && ++queues % 5 == 0) {
        return -FI_ENOSYS;
    }
    STEP(-FI_ENOMEM);
    REQUIRE(guise(&domain->fid)->domain.real->cq_open(domain, attr, made, NULL) == 0);
    struct guise *own = disguise(&(*made)->fid, 0);
    REPLACE((*made)->ops, own->cq.real, own->cq.ops)->read = read_shuffled;
    return 0;
}

static int insert(struct fid_av *av, const void *address, size_t count, fi_addr_t *made, uint64_t flags, void *context) {
    STEP(-FI_EIO);
    return guise(&av->fid)->av.real->insert(av, address, count, made, flags, context);
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **made, void *context) {
    STEP(-FI_ENOMEM);
    REQUIRE(guise(&domain->fid)->domain.real->av_open(domain, attr, made, NULL) == 0);
    struct guise *own = disguise(&(*made)->fid, 0);
    REPLACE((*made)->ops, own->av.real, own->av.ops)->insert = insert;
    return 0;
}

static int enable_hybrid_mr_desc(struct fid *domain, _Bool enable) {
    guise(domain)->domain.hybrid = enable;
    return 0;
}

static int open_extension(struct fid *domain, const char *name, uint64_t flags, void **table, void *context) {
    static void *functions[] = {NULL, NULL, enable_hybrid_mr_desc};
    REQUIRE(guise(domain)->mode == CXI_MODE && !strcmp(name, "dom_ops_v3"));
    *table = functions;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **made, void *context) {
    STEP(-FI_EIO);
    REQUIRE(guise(&fabric->fid)->fabric.real->domain(fabric, carrier, made, NULL) == 0);
    struct guise *own = disguise(&(*made)->fid, info->domain_attr->mr_mode);
    REPLACE((*made)->mr, own->domain.real_mr, own->domain.mr)->regattr = regattr;
    REPLACE((*made)->ops, own->domain.real, own->domain.ops)->endpoint = open_endpoint;
    own->domain.hmem = (info->caps & FI_HMEM) != 0;
    own->ops.ops_open = open_extension;
    own->domain.ops.cq_open = open_cq;
    own->domain.ops.av_open = open_av;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **made, void *context) {
    STEP(-FI_EIO);
    REQUIRE(REAL(fi_fabric)(carrier->fabric_attr, made, NULL) == 0);
    struct guise *own = disguise(&(*made)->fid, 0);
    REPLACE((*made)->ops, own->fabric.real, own->fabric.ops)->domain = open_domain;
    own->fabric.ops.eq_open = open_events;
    return 0;
}

static void rename_to(char **name, const char *text) {
    free(*name);
    *name = strdup(text);
}

static struct fi_info *offer(const char *provider, const char *device, int mode, struct fi_info *next) {
    struct fi_info *info = REAL(fi_dupinfo)(carrier);
    rename_to(&info->fabric_attr->prov_name, provider);
    rename_to(&info->domain_attr->name, device);
    info->domain_attr->mr_mode = mode;
    if (mode == CXI_MODE) {
        info->tx_attr->rma_iov_limit = 1;
        info->tx_attr->size = 64;
    }
    info->next = next;
    return info;
}

int fi_getinfo(uint32_t asked, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **list) {
    REQUIRE(!(hints->caps & FI_ATOMIC) && !hints->tx_attr->msg_order);
    STEP(-FI_EIO);
    if (!carrier) {
        struct fi_info *wanted = REAL(fi_dupinfo)(hints);
        rename_to(&wanted->fabric_attr->prov_name, "tcp");
        wanted->fabric_attr->name = NULL;
        wanted->caps &= ~FI_HMEM;
        wanted->tx_attr->size = wanted->rx_attr->size = 0;
        wanted->domain_attr->mr_mode = 0;
        REQUIRE(REAL(fi_getinfo)(REAL(fi_version)(), "127.0.0.1", "0", FI_SOURCE, wanted, &carrier) == 0);
    }
    int accepted = hints->domain_attr->mr_mode;
    if (!strcmp(hints->fabric_attr->prov_name, "efa") && (accepted & EFA_MODE) == EFA_MODE) {
        *list = offer("efa", "rdmap0-rdm", EFA_MODE, offer("efa", "rdmap1-rdm", EFA_MODE, NULL));
        for (struct fi_info *each = *list; each; each = each->next) {
            each->caps |= hints->caps & FI_HMEM;
            each->tx_attr->size = hints->tx_attr->size ?: 4096;
            each->rx_attr->size = hints->rx_attr->size ?: 8192;
        }
    } else if (!strcmp(hints->fabric_attr->prov_name, "cxi") && (accepted & CXI_MODE) == CXI_MODE
               && !(hints->caps & FI_HMEM)) {
        *list = offer("cxi", "cxi0", CXI_MODE, NULL);
    } else {
        return -FI_ENODATA;
    }
    open_objects++;
    return 0;
}

struct fi_info *fi_dupinfo(const struct fi_info *info) {
    STEP(NULL);
    open_objects++;
    return REAL(fi_dupinfo)(info);
}

void fi_freeinfo(struct fi_info *list) {
    open_objects -= list != NULL;
    REAL(fi_freeinfo)(list);
}

uint32_t fi_version(void) { return version; }

const char *fi_strerror(int error) { return REAL(fi_strerror)(error); }
