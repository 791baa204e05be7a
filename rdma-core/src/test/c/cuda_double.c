/*
 * A libcuda with three GPUs, of which the last has no GPUDirect. The host cannot touch their addresses. A call without a
 * context is refused, and what is queued on a stream happens only when that stream is waited for. A call that
 * waits or allocates spoils a capture, unless its thread is in the relaxed mode. Freeing waits for all kernels.
 */
#define _GNU_SOURCE
#include "device_double.h"
#include <cuda.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define IN_CONTEXT if (depth == 0) return CUDA_ERROR_INVALID_CONTEXT
#define CURRENT stack[depth - 1]
#define UNSAFE_IN_CAPTURE IN_CONTEXT; if (mode != CU_STREAM_CAPTURE_MODE_RELAXED && spoil_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
#define LOCKED(statement) do { pthread_mutex_lock(&lock); statement; pthread_mutex_unlock(&lock); } while (0)

enum { GPUS = 3, PAGE = 4096, GPU_PAGE = 65536, GRANULE = 2 << 20, MOST_PINS = 256 };
static const size_t CAPACITY = 1ul << 30;

struct work { char *to; const char *from; int value; size_t bytes; };
struct CUstream_st { CUcontext context; struct work *queued; size_t count; CUstream next; };
struct CUctx_st { int device; unsigned flags; atomic_int active, peers; struct CUstream_st legacy; };
struct CUevent_st { CUcontext context; int recorded; };
struct ipc_handle { int pid, file, device; size_t bytes; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static struct { char *start; size_t bytes; } pins[MOST_PINS];
static struct CUctx_st contexts[GPUS] = {{0}, {1}, {2}};
static __thread CUcontext stack[8];
static __thread int depth;
static __thread CUstreamCaptureMode mode;
static _Atomic(CUstream) captured;
static atomic_int spoiled;
static atomic_long lacking, ids, tallies[TALLIES];

/* For the tests and the other doubles */

void double_lack(long features) { lacking = features; }
int double_has(enum feature feature) { return !(lacking >> feature & 1); }
void double_add(enum tally tally, long amount) { tallies[tally] += amount; }
long double_tally(long tally) { return tallies[tally]; }
int double_in_context(void) { return depth > 0; }

static int spoil_capture(void) { return captured && (spoiled = 1); }

static void await(enum feature feature) {
    tallies[STALLS] += !double_has(feature);
    while (!double_has(feature)) {
        usleep(1000);
    }
}

static void await_kernels(void) { await(IDLE_STREAMS); }

static struct allocation **link_to(uintptr_t address) {
    struct allocation **link = &allocations;
    while (*link && address - (*link)->address >= (*link)->bytes) {
        link = &(*link)->next;
    }
    return link;
}

int double_find(uintptr_t address, struct allocation *found) {
    struct allocation *known;
    LOCKED(if ((known = *link_to(address))) *found = *known);
    return known != NULL;
}

static size_t room(size_t bytes) { return (bytes + GPU_PAGE - 1) & -GPU_PAGE; }

static uintptr_t map(int file, int kind, int device, size_t bytes, int imported, CUcontext context) {
    struct allocation *made = malloc(sizeof *made);
    char *reserved = mmap(NULL, room(bytes) + GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *backing = mmap(NULL, room(bytes), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    DEMAND(reserved != MAP_FAILED && backing != MAP_FAILED);
    /* The addresses are never unmapped, so a late touch faults too. */
    uintptr_t address = ((uintptr_t) reserved + GRANULE - 1) & -GRANULE;
    int is_virtual = kind >= CUDA_VIRTUAL;
    kind = kind == CUDA_VIRTUAL ? CUDA : kind == ROCM_VIRTUAL ? ROCM : kind;
    *made = (struct allocation) {address, bytes, backing, file, kind, device, imported, ++ids, NULL, context, is_virtual};
    LOCKED(made->next = allocations; allocations = made);
    tallies[ALLOCATIONS]++;
    return address;
}

static uintptr_t allocate(int kind, int device, size_t bytes, CUcontext context) {
    int file = memfd_create("device", MFD_CLOEXEC);
    DEMAND(file >= 0 && ftruncate(file, room(bytes)) == 0);
    struct allocation made;
    double_find(map(file, kind, device, bytes, 0, context), &made);
    memset(made.backing, 0xA5, bytes);
    return made.address;
}

uintptr_t double_allocate(long kind, long device, size_t bytes) {
    return allocate(kind, device, bytes, kind == CUDA || kind == MANAGED ? &contexts[device] : NULL);
}

static CUresult release(uintptr_t address, int imported) {
    struct allocation *gone;
    LOCKED(struct allocation **link = link_to(address); if ((gone = *link)) *link = gone->next);
    DEMAND(gone && gone->address == address && gone->imported == imported);
    munmap(gone->backing, room(gone->bytes));
    close(gone->file);
    free(gone);
    tallies[ALLOCATIONS]--;
    return CUDA_SUCCESS;
}

void double_free(uintptr_t address) { release(address, 0); }

/* Frees an allocation, and makes another at the same address. Whoever has pinned the old pages keeps those. */
void double_reallocate(uintptr_t address) {
    struct allocation old;
    DEMAND(double_find(address, &old));
    release(address, 0);
    uintptr_t fresh = double_allocate(old.kind, old.device, old.bytes);
    LOCKED((*link_to(fresh))->address = address);
}

char *double_backing(uintptr_t address) {
    struct allocation found;
    return double_find(address, &found) ? found.backing + (address - found.address) : NULL;
}

/* Devices and contexts */

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { *count = GPUS; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int bytes, CUdevice device) { snprintf(name, bytes, "Double"); return CUDA_SUCCESS; }
CUresult cuDeviceGetPCIBusId(char *id, int bytes, CUdevice device) { snprintf(id, bytes, "0000:%dB:00.0", device); return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { DEMAND(depth < 8); stack[depth++] = context; return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) { IN_CONTEXT; *context = stack[--depth]; return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { *context = depth ? CURRENT : NULL; return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { IN_CONTEXT; *device = CURRENT->device; return CUDA_SUCCESS; }
CUresult cuCtxGetFlags(unsigned *flags) { IN_CONTEXT; *flags = CURRENT->flags; return CUDA_SUCCESS; }
CUresult cuCtxSetFlags(unsigned flags) { IN_CONTEXT; CURRENT->flags = flags; return CUDA_SUCCESS; }
CUresult cuCtxDestroy(CUcontext context) { free(context); return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) { *active = contexts[device].active; return CUDA_SUCCESS; }
CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) { *can = device != peer && double_has(PEER_ACCESS); return CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = &contexts[device];
    tallies[PRIMARY_CONTEXTS] += !atomic_exchange(&contexts[device].active, 1);
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    *context = calloc(1, sizeof **context);
    (*context)->device = device;
    return cuCtxPushCurrent(*context);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    UNSAFE_IN_CAPTURE;
    DEMAND(flags == 0 && peer->device != CURRENT->device);
    if (!double_has(PEER_ACCESS)) {
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    return atomic_fetch_or(&CURRENT->peers, 1 << peer->device) >> peer->device & 1 ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    DEMAND(attribute == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED || attribute == CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED
           || attribute == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS);
    *value = device < GPUS - 1;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(known) case known: *name = #known; return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_OUT_OF_MEMORY);
        NAME(CUDA_ERROR_INVALID_CONTEXT);
        NAME(CUDA_ERROR_NOT_SUPPORTED);
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAME(CUDA_ERROR_INVALID_HANDLE);
        NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        default: return CUDA_ERROR_INVALID_VALUE;
    }
}

/* Memory */

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    UNSAFE_IN_CAPTURE;
    if (bytes == 0 || bytes > CAPACITY) {
        return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    }
    *address = allocate(CUDA, CURRENT->device, bytes, CURRENT);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) { UNSAFE_IN_CAPTURE; await_kernels(); return release(address, 0); }
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) { IN_CONTEXT; *address = allocate(CUDA, CURRENT->device, bytes, NULL); return CUDA_SUCCESS; }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { IN_CONTEXT; return release(address, 0); }

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    IN_CONTEXT;
    struct allocation found;
    return double_find(address, &found) && !found.is_virtual ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

/* Virtual memory, on the first GPU. A reserved range is one allocation, of which only some granules are mapped. */

static CUresult set_mapped(CUdeviceptr address, size_t bytes, int mapped) {
    LOCKED(struct allocation *range = *link_to(address);
           uint64_t granules = ((1ull << bytes / GRANULE) - 1) << (address - range->address) / GRANULE;
           range->unmapped = mapped ? range->unmapped & ~granules : range->unmapped | granules);
    return CUDA_SUCCESS;
}

static int is_mapped(const struct allocation *range, CUdeviceptr address) {
    return range->kind && !(range->unmapped && range->unmapped >> (address - range->address) / GRANULE & 1);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wanted, unsigned long long flags) {
    DEMAND(bytes % GRANULE == 0 && bytes / GRANULE < 64);
    return set_mapped(*address = double_allocate(CUDA_VIRTUAL, 0, bytes), bytes, 0);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *wanted, unsigned long long flags) {
    DEMAND(wanted->type == CU_MEM_ALLOCATION_TYPE_PINNED && wanted->location.type == CU_MEM_LOCATION_TYPE_DEVICE && wanted->location.id == 0);
    *handle = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count) {
    DEMAND(access->location.type == CU_MEM_LOCATION_TYPE_DEVICE && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags) { return set_mapped(address, bytes, 1); }
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) { return set_mapped(address, bytes, 0); }
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { return CUDA_SUCCESS; }
CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) { return release(address, 0); }

/* This needs no context. The manual does not promise that of the range, so without one the range is empty. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers, CUdeviceptr address) {
    struct allocation found;
    if (!double_find(address, &found) || (found.kind != CUDA && found.kind != MANAGED)) {
        found = (struct allocation) {.device = -2};
    }
    for (unsigned i = 0; i < count; i++) {
        switch (attributes[i]) {
            case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *) answers[i] = found.kind ? CU_MEMORYTYPE_DEVICE : 0; break;
            case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *) answers[i] = found.device; break;
            case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *) answers[i] = found.id; break;
            case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *) answers[i] = found.kind == MANAGED; break;
            case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *) answers[i] = depth ? found.address : 0; break;
            case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *) answers[i] = depth ? found.bytes : 0; break;
            case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *) answers[i] = found.context; break;
            case CU_POINTER_ATTRIBUTE_MAPPED: *(unsigned *) answers[i] = is_mapped(&found, address); break;
            default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

static int pin_around(const char *address) {
    int pin = 0;
    while (pin < MOST_PINS && (address ? (size_t) (address - pins[pin].start) >= pins[pin].bytes : pins[pin].bytes > 0)) {
        pin++;
    }
    return pin;
}

CUresult cuMemHostRegister(void *start, size_t bytes, unsigned flags) {
    UNSAFE_IN_CAPTURE;
    DEMAND((uintptr_t) start % PAGE == 0 && flags == CU_MEMHOSTREGISTER_PORTABLE);
    LOCKED(int pin = pin_around(NULL); DEMAND(pin < MOST_PINS && pin_around(start) == MOST_PINS); pins[pin].start = start; pins[pin].bytes = bytes);
    tallies[PINS]++;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *start) {
    UNSAFE_IN_CAPTURE;
    await_kernels();
    LOCKED(int pin = pin_around(start); DEMAND(pin < MOST_PINS); pins[pin].bytes = 0);
    tallies[PINS]--;
    return CUDA_SUCCESS;
}

/* Streams */

static char *reach(CUdeviceptr address, size_t bytes) {
    struct allocation found;
    if (double_find(address, &found)) {
        DEMAND((found.kind == CUDA || found.kind == MANAGED) && address - found.address + bytes <= found.bytes);
        return found.backing + (address - found.address);
    }
    LOCKED(tallies[PINNED_COPIES] += pin_around((char *) address) < MOST_PINS);
    return (char *) address;
}

/* A context's streams are a list, which begins with its default one. */
static CUstream named(CUstream stream) {
    if ((uintptr_t) stream > (uintptr_t) CU_STREAM_PER_THREAD) {
        return stream;
    }
    CURRENT->legacy.context = CURRENT;
    return &CURRENT->legacy;
}

static CUresult queue(CUstream stream, struct work work) {
    stream = named(stream);
    if (stream != captured) {
        LOCKED(stream->queued = realloc(stream->queued, (stream->count + 1) * sizeof work); stream->queued[stream->count++] = work);
    }
    return CUDA_SUCCESS;
}

/* Called under the lock. */
static void drain(CUstream stream) {
    for (struct work *work = stream->queued; work < stream->queued + stream->count; work++) {
        work->from ? memmove(work->to, work->from, work->bytes) : memset(work->to, work->value, work->bytes);
    }
    stream->count = 0;
}

/* Waiting for a whole context spoils a capture in any mode. */
static CUresult drain_all(CUcontext context) {
    if (spoil_capture()) {
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    LOCKED(for (CUstream stream = &context->legacy; stream; stream = stream->next) drain(stream));
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    IN_CONTEXT;
    DEMAND(flags == CU_STREAM_NON_BLOCKING);
    *stream = calloc(1, sizeof **stream);
    LOCKED(**stream = ((struct CUstream_st) {CURRENT, .next = CURRENT->legacy.next}); CURRENT->legacy.next = *stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) { IN_CONTEXT; *context = named(stream)->context; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { IN_CONTEXT; return drain_all(CURRENT); }

/* It only delays the stream, and here all work is late. */
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument) { IN_CONTEXT; return CUDA_SUCCESS; }

/*
 * Counts a call, and whether it joins two GPUs without peer access. An import is mapped only for whoever opened it, and
 * memory without a context only for its own GPU. Such memory is not taken through the host.
 */
static void count_copy(CUdeviceptr to, CUdeviceptr from) {
    struct allocation sides[2];
    tallies[COPY_CALLS]++;
    if (double_find(to, &sides[0]) && double_find(from, &sides[1]) && sides[0].device != sides[1].device) {
        int direct = 1;
        for (struct allocation *side = sides; side < sides + 2; side++) {
            direct &= side->imported ? side->context == CURRENT : side->device == CURRENT->device || (side->context && CURRENT->peers >> side->device & 1);
        }
        DEMAND(direct || (sides[0].context && sides[1].context));
        tallies[COPIES_THROUGH_HOST] += !direct;
    }
}

static CUresult queue_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return queue(stream, (struct work) {reach(to, bytes), reach(from, bytes), 0, bytes});
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    count_copy(to, from);
    return queue_copy(to, from, bytes, stream);
}

static int is_on_gpu_of(CUcontext context, CUdeviceptr address) {
    struct allocation found;
    return context && double_find(address, &found) && (found.context ? found.context == context : found.device == context->device);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    DEMAND(is_on_gpu_of(to_context, to) && is_on_gpu_of(from_context, from));
    return queue_copy(to, from, bytes, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream) {
    IN_CONTEXT;
    DEMAND(copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED && copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED);
    DEMAND((long) copy->srcPitch >= (long) copy->WidthInBytes && (long) copy->dstPitch >= (long) copy->WidthInBytes);
    if (!double_has(ANY_PITCH) && (copy->srcPitch | copy->dstPitch) % 512) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    count_copy(copy->dstDevice, copy->srcDevice);
    for (size_t row = 0; row < copy->Height; row++) {
        queue_copy(copy->dstDevice + row * copy->dstPitch, copy->srcDevice + row * copy->srcPitch, copy->WidthInBytes, stream);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *copy) {
    UNSAFE_IN_CAPTURE;
    CUresult result = cuMemcpy2DAsync(copy, NULL);
    LOCKED(drain(named(NULL)));
    return result;
}

/* The form of CUDA 12.8. It promises no order, so this one goes backwards. */
#undef cuMemcpyBatchAsync
CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count, CUmemcpyAttributes *attributes,
                            size_t *firsts, size_t kinds, size_t *failed, CUstream stream) {
    IN_CONTEXT;
    DEMAND(stream && kinds == 1 && *firsts == 0 && attributes->srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
    if (!double_has(NEW_CALLS)) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    count_copy(*to, *from);
    while (count--) {
        queue_copy(to[count], from[count], bytes[count], stream);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    return queue(stream, (struct work) {reach(to, bytes), NULL, value, bytes});
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    UNSAFE_IN_CAPTURE;
    memmove(reach(to, bytes), reach(from, bytes), bytes);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    UNSAFE_IN_CAPTURE;
    stream = named(stream);
    await(PROGRESS);
    if (!double_has(COPIES)) {
        LOCKED(stream->count = 0);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    LOCKED(drain(stream));
    return CUDA_SUCCESS;
}

/* Events */

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    IN_CONTEXT;
    *event = calloc(1, sizeof **event);
    (*event)->context = CURRENT;
    tallies[EVENTS]++;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { IN_CONTEXT; free(event); tallies[EVENTS]--; return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent event) { UNSAFE_IN_CAPTURE; return !event->recorded || double_has(IDLE_STREAMS) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }

CUresult cuEventRecord(CUevent event, CUstream stream) {
    IN_CONTEXT;
    stream = named(stream);
    if (stream->context != event->context) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    /* The real driver strikes at the query that follows. */
    spoiled |= stream == captured;
    event->recorded = 1;
    LOCKED(drain(stream));
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    if (!double_has(NEW_CALLS) || context != event->context) {
        return double_has(NEW_CALLS) ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_NOT_SUPPORTED;
    }
    event->recorded = 1;
    return drain_all(context);
}

/* One capture at a time, in the global mode. Its graph is empty. */

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *exchanged) {
    CUstreamCaptureMode old = mode;
    mode = *exchanged;
    *exchanged = old;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode how) {
    DEMAND(how == CU_STREAM_CAPTURE_MODE_GLOBAL && !captured);
    spoiled = 0;
    captured = stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { captured = NULL; return spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) { IN_CONTEXT; *status = named(stream) == captured; return CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph graph) { return CUDA_SUCCESS; }

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget target, CUflushGPUDirectRDMAWritesScope scope) {
    IN_CONTEXT;
    tallies[FLUSHES]++;
    return CUDA_SUCCESS;
}

/* Sharing */

static int reopen(int pid, int file, int flags) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, file);
    return open(path, O_RDWR | O_CLOEXEC | flags);
}

/* The descriptor's position is where its pages begin, and O_APPEND marks one that is mapped over PCIe. */
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type, unsigned long long flags) {
    IN_CONTEXT;
    struct allocation found;
    DEMAND(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && address % PAGE == 0 && bytes % PAGE == 0);
    DEMAND(double_find(address, &found) && found.kind == CUDA && address - found.address + bytes <= room(found.bytes));
    if (flags && !double_has(PCIE_MAPPING)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *(int *) handle = reopen(getpid(), found.file, flags == CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE ? O_APPEND : 0);
    lseek(*(int *) handle, address - found.address, SEEK_SET);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    IN_CONTEXT;
    struct allocation found;
    if (!double_find(address, &found) || found.kind != CUDA || found.address != address || !found.context || !double_has(IPC_HANDLES)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memcpy(handle, &(struct ipc_handle) {getpid(), found.file, found.device, found.bytes}, sizeof(struct ipc_handle));
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    UNSAFE_IN_CAPTURE;
    struct ipc_handle given;
    memcpy(&given, &handle, sizeof given);
    DEMAND(given.pid != getpid() && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    if (given.device != CURRENT->device && !double_has(PEER_ACCESS)) {
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    int file = double_has(IPC) ? reopen(given.pid, given.file, 0) : -1;
    if (file < 0) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    *address = map(file, CUDA, given.device, given.bytes, 1, CURRENT);
    await(QUICK_OPENS);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) { UNSAFE_IN_CAPTURE; await_kernels(); return release(address, 1); }
