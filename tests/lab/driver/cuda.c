/* A simulated libcuda. NVIDIA's own header checks every signature, and gives each function its versioned name. */
#include "scenario.h"
#include "ptx.h"
#include <cuda.h>

static int visible[64], count = -1, current = -1, late_error;

#define GPU (visible[device])
#define IN_CONTEXT(function) \
    if (current < 0) return CUDA_ERROR_INVALID_CONTEXT; \
    ENTER(function, current)

CUresult cuDriverGetVersion(int *level) {
    *level = number("level", -1, 13000);
    return outcome("cuDriverGetVersion", -1);
}

/* `reversed` stands for CUDA's fastest-first order, which need not be NVML's. */
CUresult cuInit(unsigned int flags) {
    ENTER("cuInit", -1);
    int usable[64], total = 0, gpus = number("gpus", -1, 1);
    for (int i = 0; i < gpus; i++) {
        int gpu = number("reversed", -1, 0) ? gpus - 1 - i : i;
        for (int copies = labs(number("mig_devices", gpu, -1)); copies && !number("lost", gpu, 0); copies--)
            usable[total++] = gpu;
    }
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (count = 0; !list && count < total; count++) visible[count] = usable[count];
    while (list && *list >= '0' && *list <= '9' && atoi(list) < total) {
        visible[count++] = usable[atoi(list)];
        list = strchr(list, ',') ? strchr(list, ',') + 1 : "";
    }
    return count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuDeviceGetCount(int *devices) {
    *devices = count;
    return count < 0 ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal < count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    snprintf(name, length, "%s", name_of(GPU));
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    ENTER("cuDeviceGetUuid", GPU);
    for (int i = 0; i < 16; i++) uuid->bytes[i] = uuid_byte(GPU, i);
    return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    *bytes = total_of(GPU);
    return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = number("compute", GPU, 89) / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = number("compute", GPU, 89) % 10; break;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: *value = bus_of(GPU); break;
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID: *value = 0; break;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = number("integrated", GPU, 0); break;
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: *value = number("watchdog", GPU, 0); break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER("cuDevicePrimaryCtxRetain", GPU);
    *context = (CUcontext)(size_t)(0x7f0000000000 + GPU); /* beyond 32 bits, so that a truncated handle shows */
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    current = -1;
    return outcome("cuDevicePrimaryCtxRelease", GPU);
}
CUresult cuCtxSetCurrent(CUcontext context) {
    if ((size_t)context < 0x7f0000000000) return CUDA_ERROR_INVALID_CONTEXT;
    current = (int)((size_t)context - 0x7f0000000000);
    return CUDA_SUCCESS;
}
CUresult cuCtxSynchronize(void) {
    IN_CONTEXT("cuCtxSynchronize");
    return late_error;
}
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    IN_CONTEXT("cuModuleLoadData");
    *module = (CUmodule)strdup(image);
    return CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    char entry[80];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    *function = (CUfunction)strstr((char *)module, entry);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes) {
    IN_CONTEXT("cuMemAlloc");
    *memory = (size_t)malloc(bytes);
    return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr memory) {
    free((void *)(size_t)memory);
    return CUDA_SUCCESS;
}
CUresult cuMemGetInfo(size_t *free_bytes, size_t *total) {
    IN_CONTEXT("cuMemGetInfo");
    *total = total_of(current);
    *free_bytes = (size_t)number("instance_free_mib", current, free_of(current) >> 20) << 20;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **memory, size_t bytes) {
    IN_CONTEXT("cuMemAllocHost");
    *memory = malloc(bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory) {
    free(memory);
    return CUDA_SUCCESS;
}

/* The device's clock, in milliseconds. A copy takes the time that its key, in GB/s, says. */
static double device_time;

static void copy(void *to, const void *from, size_t bytes, const char *speed, long usual) {
    static const void *last_to, *last_from;
    if (bytes < 1 << 20 || to != last_to || from != last_from) memcpy(to, from, bytes); /* a repeat changes nothing */
    last_to = to, last_from = from;
    device_time += bytes / 1e6 / number(speed, current, usual);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    IN_CONTEXT("cuMemcpyHtoD");
    copy((void *)(size_t)to, from, bytes, "to_gpu", 25);
#ifndef _WIN32
    if (bytes >= 1 << 20) setenv(load_mark(current), "1", 1);
#endif
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    IN_CONTEXT("cuMemcpyDtoD");
    copy((void *)(size_t)to, (void *)(size_t)from, bytes, "within_gpu", 450);
    if (number("spoils_copies", current, 0)) ((char *)(size_t)to)[bytes / 2] = ~((char *)(size_t)from)[bytes / 2];
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    IN_CONTEXT("cuMemcpyDtoH");
    copy(to, (void *)(size_t)from, bytes, "from_gpu", 26);
    if (number("flips_bit", current, 0)) ((char *)to)[bytes - 3] ^= 4;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
    IN_CONTEXT("cuEventCreate");
    *event = calloc(1, sizeof(double));
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    IN_CONTEXT("cuEventRecord");
    *(double *)event = device_time;
    return stream ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    IN_CONTEXT("cuEventSynchronize");
    return CUDA_SUCCESS;
}

/* A framework's work does not pass through this library. Each batch of it takes `batch_ms`. */
#ifdef OLD_DRIVER
#undef cuEventElapsedTime
#endif
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    double copying = *(double *)end - *(double *)start;
    *milliseconds = copying ? copying : number("batch_ms", current, 100);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y, unsigned int grid_z,
                        unsigned int block_x, unsigned int block_y, unsigned int block_z, unsigned int shared,
                        CUstream stream, void **parameters, void **extra) {
    IN_CONTEXT("cuLaunchKernel");
    if (grid_y * grid_z * block_y * block_z != 1 || stream || extra) return CUDA_ERROR_INVALID_VALUE;
    for (unsigned int i = 0; i < grid_x * block_x; i++) {
        Thread t = {.parameter = *(uint64_t *)parameters[0], .block = i / block_x, .threads = block_x, .thread = i % block_x};
        int ending = run_thread((const char *)function, t);
        if (!ending) return CUDA_ERROR_ILLEGAL_INSTRUCTION;
        if (ending < 0) late_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return CUDA_SUCCESS;
}

#ifndef _WIN32
#include <dlfcn.h>
/* The real CUDA runtime finds the driver's functions through this. It gets as far as cuInit. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *found) {
    *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
    if (!strcmp(name, "cuGetProcAddress")) *function = cuGetProcAddress;
    if (found && version >= 12000) *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
#endif
