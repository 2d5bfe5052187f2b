/* The simulated driver is steered by SIM_DRIVER, a list of `key=value` ended by semicolons. A key may be prefixed
 * with `gpuN.` for one GPU. A function's own name as a key makes it return that number, or `hang` or `crash`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *lookup(const char *key) {
    static char value[512];
    const char *at = getenv("SIM_DRIVER");
    size_t length = strlen(key);
    for (; at && *at; at = strchr(at, ';') + 1)
        if (!strncmp(at, key, length) && at[length] == '=') {
            snprintf(value, sizeof value, "%.*s", (int)strcspn(at + length + 1, ";"), at + length + 1);
            return value;
        }
    return NULL;
}

static const char *text(const char *key, int gpu, const char *otherwise) {
    char own[128];
    snprintf(own, sizeof own, "gpu%d.%s", gpu, key);
    const char *value = lookup(own);
    value = value ? value : lookup(key);
    return value ? value : otherwise;
}

static long number(const char *key, int gpu, long otherwise) {
    const char *value = text(key, gpu, NULL);
    return value ? strtol(value, NULL, 0) : otherwise;
}

static int outcome(const char *function, int gpu) {
    const char *value = text("trace", gpu, NULL);
    FILE *trace = value ? fopen(value, "a") : NULL;
    if (trace) {
        fprintf(trace, "%s %d\n", function, gpu);
        fclose(trace);
    }
    value = text(function, gpu, "0");
    while (!strcmp(value, "hang")) sleep(1);
    if (!strcmp(value, "crash")) *(volatile int *)0 = 0;
    return atoi(value);
}

#define ENTER(function, gpu) \
    do { \
        int status = outcome(function, gpu); \
        if (status) return status; \
    } while (0)

static unsigned char uuid_byte(int gpu, int index) { return (unsigned char)(0xa1 + 17 * gpu + 29 * index); }
static int bus_of(int gpu) { return 0x10 + gpu; }
static const char *name_of(int gpu) { return text("name", gpu, "NVIDIA GeForce RTX 4090"); }
static unsigned long long total_of(int gpu) { return (unsigned long long)number("total_mib", gpu, 24564) << 20; }
static unsigned long long free_of(int gpu) { return (unsigned long long)number("free_mib", gpu, (total_of(gpu) >> 20) - 400) << 20; }

/* The two libraries share only the process: libcuda leaves a variable to tell NVML that it is loading a GPU's link. */
static const char *load_mark(int gpu) {
    static char name[32];
    snprintf(name, sizeof name, "SIM_LOADED_%d", gpu);
    return name;
}
