/* The part of the simulated NVML that tells a card's state. A feature whose key is not set is "not supported".
 * With OLD_DRIVER, the functions that came after driver 470 are not in the library at all. */

#define FEATURE(function, key) \
    QUERY(function); \
    if (number(key, GPU, -1) < 0) return NVML_ERROR_NOT_SUPPORTED

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values) {
    QUERY("nvmlDeviceGetFieldValues");
    for (nvmlFieldValue_t *it = values; it < values + count; it++) {
        it->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        it->value.ullVal = 0x5a5a5a5a5a5a5a5aull; /* what a failed field, or a read of the wrong width, would show */
        it->nvmlReturn = NVML_ERROR_INVALID_ARGUMENT;
#ifndef OLD_DRIVER
        if (it->fieldId != NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) continue;
        it->nvmlReturn = number("recovery", GPU, -1) < 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
        if (!it->nvmlReturn) it->value.uiVal = number("recovery", GPU, 0);
#endif
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned int *correctable, unsigned int *uncorrectable,
                                       unsigned int *pending, unsigned int *failed) {
    FEATURE("nvmlDeviceGetRemappedRows", "remapped_rows");
    *correctable = 2;
    *uncorrectable = number("remapped_rows", GPU, 0);
    *pending = number("remap_pending", GPU, 0);
    *failed = number("remap_failed", GPU, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRetiredPages(nvmlDevice_t device, nvmlPageRetirementCause_t cause, unsigned int *count,
                                       unsigned long long *addresses) {
    FEATURE("nvmlDeviceGetRetiredPages", "retired_pages");
    unsigned int room = *count, all = number("retired_pages", GPU, 0);
    *count = cause == NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR ? all / 2 : all - all / 2;
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t *pending) {
    FEATURE("nvmlDeviceGetRetiredPagesPendingStatus", "retired_pages");
    *pending = number("retirement_pending", GPU, 0) ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryErrorCounter(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                             nvmlMemoryLocation_t location, unsigned long long *count) {
    FEATURE("nvmlDeviceGetMemoryErrorCounter", "sram_errors");
    *count = number(type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED ? "sram_errors" : "sram_corrected", GPU, 0);
    if (counter != NVML_VOLATILE_ECC || location != NVML_MEMORY_LOCATION_SRAM) *count = 99999;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t *state) {
    QUERY("nvmlDeviceGetPerformanceState");
    *state = number("performance_state", GPU, number("utilization", GPU, 0) ? NVML_PSTATE_2 : NVML_PSTATE_8);
    return NVML_SUCCESS;
}

/* An idle card is at generation 1, and a laptop's may narrow its link as well. */
static int is_loaded(int gpu) { return getenv(load_mark(gpu)) || number("utilization", gpu, 0) >= 50; }

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned int *generation) {
    QUERY("nvmlDeviceGetCurrPcieLinkGeneration");
    *generation = is_loaded(GPU) ? number("generation", GPU, number("max_generation", GPU, 4)) : 1;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned int *width) {
    QUERY("nvmlDeviceGetCurrPcieLinkWidth");
    *width = number("width", GPU, 16);
    if (!is_loaded(GPU)) *width = number("idle_width", GPU, *width);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned int *generation) {
    QUERY("nvmlDeviceGetMaxPcieLinkGeneration");
    *generation = number("max_generation", GPU, 4);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned int *width) {
    QUERY("nvmlDeviceGetMaxPcieLinkWidth");
    *width = number("max_width", GPU, 16);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned int *count) {
    static int readings[64];
    QUERY("nvmlDeviceGetPcieReplayCounter");
    *count = number("replays", GPU, 0) + number("replays_a_reading", GPU, 0) * readings[GPU]++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned int link, nvmlEnableState_t *state) {
    FEATURE("nvmlDeviceGetNvLinkState", "nvlinks");
    if (link >= NVML_NVLINK_MAX_LINKS) return NVML_ERROR_INVALID_ARGUMENT;
    if (link >= number("nvlinks", GPU, 0)) return NVML_ERROR_NOT_SUPPORTED;
    *state = link < number("nvlinks_down", GPU, 0) ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned int *milliwatts) {
    QUERY("nvmlDeviceGetPowerManagementDefaultLimit");
    *milliwatts = number("default_watts", GPU, 450) * 1000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned int *milliwatts) {
    QUERY("nvmlDeviceGetPowerManagementLimit");
    *milliwatts = number("watts", GPU, number("default_watts", GPU, 450)) * 1000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned int *milliwatts) {
    QUERY("nvmlDeviceGetEnforcedPowerLimit");
    *milliwatts = number("enforced_watts", GPU, number("watts", GPU, number("default_watts", GPU, 450))) * 1000;
    return NVML_SUCCESS;
}

/* `slowdown` holds further bits, and `slowdown_readings` says for how many readings they stay. */
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *reasons) {
    static int readings[64];
    QUERY("nvmlDeviceGetCurrentClocksThrottleReasons");
    *reasons = nvmlClocksEventReasonGpuIdle | nvmlClocksEventReasonSwPowerCap;
    if (number("hot", GPU, 0)) *reasons |= nvmlClocksThrottleReasonHwThermalSlowdown;
    if (readings[GPU]++ < number("slowdown_readings", GPU, 1000)) *reasons |= number("slowdown", GPU, 0);
    return NVML_SUCCESS;
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *reasons) {
    return nvmlDeviceGetCurrentClocksThrottleReasons(device, reasons);
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t *status) {
    FEATURE("nvmlDeviceGetSramEccErrorStatus", "sram_errors");
    if (status->version != nvmlEccSramErrorStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    status->aggregateUncParity = status->aggregateUncSecDed = 1; /* in its past */
    status->volatileUncParity = number("sram_errors", GPU, 0) / 2;
    status->volatileUncSecDed = number("sram_errors", GPU, 0) - status->volatileUncParity;
    status->volatileCor = number("sram_corrected", GPU, 0);
    status->bThresholdExceeded = number("sram_over_threshold", GPU, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetC2cModeInfoV(nvmlDevice_t device, nvmlC2cModeInfo_v1_t *info) {
    FEATURE("nvmlDeviceGetC2cModeInfoV", "c2c");
    info->isC2cEnabled = number("c2c", GPU, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t *info) {
    QUERY("nvmlDeviceGetGpuFabricInfo");
    info->state = number("fabric", GPU, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED);
    info->status = number("fabric_status", GPU, NVML_SUCCESS);
    return NVML_SUCCESS;
}

/* `fabric_version` is the newest layout that this driver knows. */
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *info) {
    QUERY("nvmlDeviceGetGpuFabricInfoV");
    int version = info->version == nvmlGpuFabricInfo_v3 ? 3 : info->version == nvmlGpuFabricInfo_v2 ? 2 : 99;
    if (version > number("fabric_version", GPU, 3)) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    info->state = number("fabric", GPU, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED);
    info->status = number("fabric_status", GPU, NVML_SUCCESS);
    info->healthMask = (number("fabric_degraded", GPU, 0) ? NVML_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE
                                                          : NVML_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_FALSE)
                       << NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW;
    if (version == 3) info->healthSummary = number("fabric_summary", GPU, NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY);
    return NVML_SUCCESS;
}
#endif
