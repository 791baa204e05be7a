/* What the doubles of the accelerators' libraries and of the cards share. cuda_double.c holds all the memory. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define DEMAND(condition) ((condition) ? (void) 0 : (fprintf(stderr, "the double demands %s\n", #condition), abort()))

/* The kinds have the numbers of libfabric's ifaces. Managed memory is CUDA's. The last two ask for a vendor's virtual memory. */
enum kind { CUDA = 1, ROCM, LEVEL_ZERO, NEURON, SYNAPSE_AI, MANAGED, CUDA_VIRTUAL, ROCM_VIRTUAL };

/* DeviceDoubles.java has both lists too. */
enum feature { DATA_DIRECT, PCIE_MAPPING, DMABUF, PEER_MEMORY, IPC, IDLE_STREAMS, GDR_PINNING, ROOM, IPC_HANDLES,
               COPIES, PROGRESS, NEW_CALLS, ANY_PITCH, PEER_ACCESS, QUICK_OPENS };
enum tally { ALLOCATIONS, PINS, EVENTS, GDR_MAPPINGS, REGIONS, FLUSHES, GDR_COPIES, PINNED_COPIES, DATA_DIRECT_REGIONS,
             DMABUF_REGIONS, PEER_REGIONS, STALLS, COPY_CALLS, COPIES_THROUGH_HOST, PRIMARY_CONTEXTS, TALLIES };

struct allocation {
    uintptr_t address; /* Touching it is a segmentation fault. */
    size_t bytes;
    char *backing;
    int file, kind, device, imported;
    uint64_t id;
    struct allocation *next;
    void *context;     /* Null for memory from cuMemCreate or a pool. */
    int is_virtual;
    uint64_t unmapped; /* A bit for each 2 MiB. */
};

int double_has(enum feature feature);
int double_in_context(void);
void double_add(enum tally tally, long amount);

/* Copies out the allocation that an address lies in, and returns whether there is one. */
int double_find(uintptr_t address, struct allocation *found);
