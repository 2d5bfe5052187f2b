/* A simulated libnvidia-ml. NVIDIA's own header checks every signature and layout. */
#include "scenario.h"
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#define GPU ((int)(size_t)device - 1)
#define QUERY(function) \
    if (number("lost", GPU, 0)) return NVML_ERROR_GPU_IS_LOST; \
    ENTER(function, GPU)

nvmlReturn_t nvmlInitWithFlags(unsigned int flags) { return outcome("nvmlInit", -1); }
nvmlReturn_t nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
nvmlReturn_t nvmlInit(void) { return nvmlInitWithFlags(0); }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }
const char *nvmlErrorString(nvmlReturn_t result) { return "simulated"; }

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length) {
    snprintf(version, length, "%s", text("driver", -1, "580.65.06"));
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *level) {
    *level = number("level", -1, 13000);
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count) {
    *count = number("gpus", -1, 1);
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device) {
    ENTER("nvmlDeviceGetHandleByIndex", index);
    *device = (nvmlDevice_t)(size_t)(index + 1);
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length) {
    QUERY("nvmlDeviceGetName");
    snprintf(name, length, "%s", name_of(GPU));
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length) {
    QUERY("nvmlDeviceGetUUID");
    uuid += sprintf(uuid, "%s", number("bare_uuid", GPU, 0) ? "" : "GPU-");
    for (int i = 0; i < 16; i++)
        uuid += sprintf(uuid, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", uuid_byte(GPU, i));
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    QUERY("nvmlDeviceGetPciInfo");
    memset(pci, 0, sizeof *pci);
    pci->bus = bus_of(GPU);
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, pci->bus, 0);
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    QUERY("nvmlDeviceGetCudaComputeCapability");
    *major = number("compute", GPU, 89) / 10;
    *minor = number("compute", GPU, 89) % 10;
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    QUERY("nvmlDeviceGetMemoryInfo");
    memory->total = total_of(GPU);
    memory->free = free_of(GPU);
    memory->used = memory->total - memory->free;
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode) {
    QUERY("nvmlDeviceGetComputeMode");
    const char *name = text("mode", GPU, "");
    *mode = !strcmp(name, "exclusive")    ? NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
            : !strcmp(name, "prohibited") ? NVML_COMPUTEMODE_PROHIBITED
                                          : NVML_COMPUTEMODE_DEFAULT;
    return NVML_SUCCESS;
}
static nvmlReturn_t list_processes(int gpu, int jobs, unsigned int *count, nvmlProcessInfo_t *infos) {
    unsigned int room = *count, windows = number("desktop_programs", gpu, 0);
    *count = windows + jobs;
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned int i = 0; i < *count; i++)
        infos[i] = (nvmlProcessInfo_t){.pid = 4000 + i, .usedGpuMemory = i < windows ? NVML_VALUE_NOT_AVAILABLE : 3ull << 30};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count, nvmlProcessInfo_t *infos) {
    QUERY("nvmlDeviceGetComputeRunningProcesses");
    return list_processes(GPU, number("processes", GPU, 0), count, infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned int *count, nvmlProcessInfo_t *infos) {
    QUERY("nvmlDeviceGetGraphicsRunningProcesses");
    return list_processes(GPU, 0, count, infos);
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned int pid, char *name, unsigned int length) {
    ENTER("nvmlSystemGetProcessName", -1);
    snprintf(name, length, "%s", text("program", -1, "/opt/conda/bin/python3"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    QUERY("nvmlDeviceGetUtilizationRates");
    *rates = (nvmlUtilization_t){.gpu = number("utilization", GPU, 0), .memory = 99};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *current, unsigned int *pending) {
    QUERY("nvmlDeviceGetMigMode");
    if (number("mig_devices", GPU, -1) < 0) return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = NVML_DEVICE_MIG_ENABLE;
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *count) {
    *count = number("mig_devices", GPU, -1) < 0 ? 0 : 7;
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int index, nvmlDevice_t *instance) {
    *instance = device;
    return index < number("mig_devices", GPU, 0) ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t device, nvmlEnableState_t *current, nvmlEnableState_t *pending) {
    QUERY("nvmlDeviceGetEccMode");
    if (number("ecc_errors", GPU, -1) < 0) return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = NVML_FEATURE_ENABLED;
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long *count) {
    QUERY("nvmlDeviceGetTotalEccErrors");
    if (number("ecc_errors", GPU, -1) < 0) return NVML_ERROR_NOT_SUPPORTED;
    /* A healthy card may well have corrected errors, and uncorrected ones in its past. */
    *count = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && counter == NVML_VOLATILE_ECC ? number("ecc_errors", GPU, 0) : 99;
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned int *degrees) {
    QUERY("nvmlDeviceGetTemperature");
    *degrees = number("temperature", GPU, 41);
    return sensor == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}
#include "health.h"
