/*
 * The libraries of ROCm, Level Zero, Neuron, SynapseAI and GDRCopy in one, with as much as Viceroy calls. The first two
 * have two GPUs each. Only their headers can be installed, so the others' calls are declared here.
 */
#include "device_double.h"
#include <hsa/hsa_ext_amd.h>
#include <level_zero/ze_api.h>
#include <string.h>
#include <unistd.h>

/* ROCm, whose first agent is the processor */

enum { CPU_AGENT = 100, HSA_VMEM = 6 };

hsa_status_t hsa_init(void) { return HSA_STATUS_SUCCESS; }

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
    for (int agent = 0; agent < 3; agent++) {
        DEMAND(visit((hsa_agent_t) {CPU_AGENT + agent}, data) == HSA_STATUS_SUCCESS);
    }
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
    DEMAND(attribute == HSA_AGENT_INFO_DEVICE);
    *(hsa_device_type_t *) value = agent.handle == CPU_AGENT ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_pointer_info(const void *address, hsa_amd_pointer_info_t *info, void *(*allocate)(size_t),
                                  uint32_t *count, hsa_agent_t **accessible) {
    struct allocation found;
    DEMAND(info->size == sizeof *info);
    info->type = HSA_EXT_POINTER_TYPE_UNKNOWN;
    if (double_find((uintptr_t) address, &found) && found.kind == ROCM) {
        *info = (hsa_amd_pointer_info_t) {.size = sizeof *info, .type = found.is_virtual ? HSA_VMEM : HSA_EXT_POINTER_TYPE_HSA,
                                          .sizeInBytes = found.bytes,
                                          .agentBaseAddress = (void *) found.address, .agentOwner = {CPU_AGENT + 1 + found.device}};
    }
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_portable_export_dmabuf(const void *address, size_t bytes, int *file, uint64_t *offset) {
    struct allocation found;
    DEMAND(double_find((uintptr_t) address, &found) && found.kind == ROCM && (uintptr_t) address - found.address + bytes <= found.bytes);
    *file = dup(found.file);
    *offset = (uintptr_t) address - found.address;
    return HSA_STATUS_SUCCESS;
}

/* Level Zero, with two drivers of one GPU each. A handle is one more than libfabric's number for the device. */

ze_result_t zeInit(ze_init_flags_t flags) { return ZE_RESULT_SUCCESS; }

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers) {
    *count = 2;
    drivers[0] = (ze_driver_handle_t) 1;
    drivers[1] = (ze_driver_handle_t) (1 + (1 << 16));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices) {
    *count = 1;
    *devices = (ze_device_handle_t) driver;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeContextCreate(ze_driver_handle_t driver, const ze_context_desc_t *wanted, ze_context_handle_t *context) {
    DEMAND(wanted->stype == ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    *context = (ze_context_handle_t) driver;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t context, const void *address,
                                    ze_memory_allocation_properties_t *properties, ze_device_handle_t *device) {
    struct allocation found;
    DEMAND(properties->stype == ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
    properties->type = ZE_MEMORY_TYPE_UNKNOWN;
    if (double_find((uintptr_t) address, &found) && found.kind == LEVEL_ZERO && found.device + 1 == (uintptr_t) context) {
        properties->type = ZE_MEMORY_TYPE_DEVICE;
        properties->id = found.id;
        *device = (ze_device_handle_t) context;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t context, const void *address, void **base, size_t *bytes) {
    struct allocation found;
    DEMAND(double_find((uintptr_t) address, &found));
    *base = (void *) found.address;
    *bytes = found.bytes;
    return ZE_RESULT_SUCCESS;
}

/* Neuron and SynapseAI, which are only looked for */

void nrt_tensor_get_va(void) { abort(); }
void synDeviceGetCount(void) { abort(); }

/* GDRCopy. A handle is the address of the pages. */

typedef struct { unsigned long pages; } gdr_mh_t;

void *gdr_open(void) { return (void *) 1; }

int gdr_pin_buffer(void *session, unsigned long address, size_t bytes, uint64_t token, uint32_t space, gdr_mh_t *handle) {
    struct allocation found;
    DEMAND(address % 65536 == 0 && bytes % 65536 == 0 && double_find(address, &found) && found.kind == CUDA);
    handle->pages = (uintptr_t) found.backing + (address - found.address);
    double_add(GDR_MAPPINGS, double_has(GDR_PINNING));
    return !double_has(GDR_PINNING);
}

int gdr_unpin_buffer(void *session, gdr_mh_t handle) { double_add(GDR_MAPPINGS, -1); return 0; }
int gdr_map(void *session, gdr_mh_t handle, void **mapped, size_t bytes) { *mapped = (void *) handle.pages; return 0; }
int gdr_unmap(void *session, gdr_mh_t handle, void *mapped, size_t bytes) { return mapped != (void *) handle.pages; }

int gdr_copy_to_mapping(gdr_mh_t handle, void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    double_add(GDR_COPIES, 1);
    return 0;
}

int gdr_copy_from_mapping(gdr_mh_t handle, void *to, const void *from, size_t bytes) { return gdr_copy_to_mapping(handle, to, from, bytes); }
