/*
 * A libcuda with three GPUs, of which the last has no GPUDirect. The host cannot touch their addresses. A call without a
 * context is refused, and what is queued on a stream happens only when that stream is waited for.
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
#define LOCKED(statement) do { pthread_mutex_lock(&lock); statement; pthread_mutex_unlock(&lock); } while (0)

enum { GPUS = 3, PAGE = 4096, GPU_PAGE = 65536, MOST_PINS = 256 };
static const size_t CAPACITY = 1ul << 30;

struct CUctx_st { int device; };
struct CUevent_st { int recorded; };
struct work { char *to; const char *from; int value; size_t bytes; };
struct CUstream_st { struct work *queued; size_t count; };
struct ipc_handle { int pid, file, device; size_t bytes; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static struct { char *start; size_t bytes; } pins[MOST_PINS];
static struct CUctx_st contexts[GPUS] = {{0}, {1}, {2}};
static __thread CUcontext stack[8];
static __thread int depth;
static atomic_long lacking, ids, tallies[TALLIES];

/* For the tests and the other doubles */

void double_lack(long features) { lacking = features; }
int double_has(enum feature feature) { return !(lacking >> feature & 1); }
void double_add(enum tally tally, long amount) { tallies[tally] += amount; }
long double_tally(long tally) { return tallies[tally]; }
int double_in_context(void) { return depth > 0; }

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

static uintptr_t map(int file, int kind, int device, size_t bytes, int imported) {
    struct allocation *made = malloc(sizeof *made);
    char *reserved = mmap(NULL, room(bytes) + GPU_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *backing = mmap(NULL, room(bytes), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    DEMAND(reserved != MAP_FAILED && backing != MAP_FAILED);
    /* The addresses are never unmapped, so a late touch faults too. */
    uintptr_t address = room((uintptr_t) reserved);
    *made = (struct allocation) {address, bytes, backing, file, kind, device, imported, ++ids};
    LOCKED(made->next = allocations; allocations = made);
    tallies[ALLOCATIONS]++;
    return address;
}

uintptr_t double_allocate(long kind, long device, size_t bytes) {
    int file = memfd_create("device", MFD_CLOEXEC);
    DEMAND(file >= 0 && ftruncate(file, room(bytes)) == 0);
    struct allocation made;
    double_find(map(file, kind, device, bytes, 0), &made);
    memset(made.backing, 0xA5, bytes);
    return made.address;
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
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { *context = &contexts[device]; return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { DEMAND(depth < 8); stack[depth++] = context; return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) { IN_CONTEXT; *context = stack[--depth]; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { IN_CONTEXT; return CUDA_SUCCESS; }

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
        default: return CUDA_ERROR_INVALID_VALUE;
    }
}

/* Memory */

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    IN_CONTEXT;
    if (bytes == 0 || bytes > CAPACITY) {
        return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    }
    *address = double_allocate(CUDA, stack[depth - 1]->device, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) { IN_CONTEXT; return release(address, 0); }
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr address) { IN_CONTEXT; return CUDA_SUCCESS; }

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
    IN_CONTEXT;
    DEMAND((uintptr_t) start % PAGE == 0 && flags == CU_MEMHOSTREGISTER_PORTABLE);
    LOCKED(int pin = pin_around(NULL); DEMAND(pin < MOST_PINS && pin_around(start) == MOST_PINS); pins[pin].start = start; pins[pin].bytes = bytes);
    tallies[PINS]++;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *start) {
    IN_CONTEXT;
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

static CUresult queue(CUstream stream, struct work work) {
    stream->queued = realloc(stream->queued, (stream->count + 1) * sizeof work);
    stream->queued[stream->count++] = work;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    IN_CONTEXT;
    DEMAND(flags == CU_STREAM_NON_BLOCKING);
    *stream = calloc(1, sizeof **stream);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    return queue(stream, (struct work) {reach(to, bytes), reach(from, bytes), 0, bytes});
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    IN_CONTEXT;
    return queue(stream, (struct work) {reach(to, bytes), NULL, value, bytes});
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    IN_CONTEXT;
    memmove(reach(to, bytes), reach(from, bytes), bytes);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT;
    tallies[STALLS] += !double_has(PROGRESS);
    while (!double_has(PROGRESS)) {
        usleep(1000);
    }
    if (!double_has(COPIES)) {
        stream->count = 0;
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    for (struct work *work = stream->queued; work < stream->queued + stream->count; work++) {
        work->from ? memmove(work->to, work->from, work->bytes) : memset(work->to, work->value, work->bytes);
    }
    stream->count = 0;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) { IN_CONTEXT; *event = calloc(1, sizeof **event); tallies[EVENTS]++; return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) { IN_CONTEXT; free(event); tallies[EVENTS]--; return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent event) { IN_CONTEXT; return !event->recorded || double_has(IDLE_STREAMS) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }

CUresult cuEventRecord(CUevent event, CUstream stream) {
    IN_CONTEXT;
    event->recorded = 1;
    return stream ? cuStreamSynchronize(stream) : CUDA_SUCCESS;
}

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
    if (!double_find(address, &found) || found.kind != CUDA || found.address != address || !double_has(IPC_HANDLES)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memcpy(handle, &(struct ipc_handle) {getpid(), found.file, found.device, found.bytes}, sizeof(struct ipc_handle));
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    IN_CONTEXT;
    struct ipc_handle given;
    memcpy(&given, &handle, sizeof given);
    DEMAND(given.pid != getpid() && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && given.device == stack[depth - 1]->device);
    int file = double_has(IPC) ? reopen(given.pid, given.file, 0) : -1;
    if (file < 0) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    *address = map(file, CUDA, given.device, given.bytes, 1);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) { IN_CONTEXT; return release(address, 1); }
