/* Just enough of a PTX interpreter to run the probe's kernel from its real text, one thread at a time. */
#include <stdint.h>

typedef struct {
    uint64_t narrow[32], wide[32], parameter, block, threads, thread, ignored;
} Thread;

static uint64_t *operand(Thread *t, const char *name) {
    name += strspn(name, " [");
    if (!strncmp(name, "%rd", 3)) return &t->wide[atoi(name + 3) % 32];
    if (!strncmp(name, "%r", 2)) return &t->narrow[atoi(name + 2) % 32];
    if (!strncmp(name, "%ctaid.x", 8)) return &t->block;
    if (!strncmp(name, "%ntid.x", 7)) return &t->threads;
    if (!strncmp(name, "%tid.x", 6)) return &t->thread;
    t->ignored = strtoull(name, NULL, 0);
    return &t->ignored;
}

/* Returns 0 for an instruction that it does not know, and -1 for a store into the first page. */
static int run_thread(const char *ptx, Thread t) {
    for (const char *at = strchr(ptx, '{') + 1; strchr(at, ';'); at = strchr(at, ';') + 1) {
        char op[32] = "", a[32] = "", b[32] = "", c[32] = "", d[32] = "";
        sscanf(at, " %31[^ ;] %31[^,;],%31[^,;],%31[^,;],%31[^,;]", op, a, b, c, d);
        uint64_t x = *operand(&t, b), y = *operand(&t, c), z = *operand(&t, d), *to = operand(&t, a);
        if (!strcmp(op, "ld.param.u64")) *to = t.parameter;
        else if (!strcmp(op, "cvta.to.global.u64") || !strcmp(op, "mov.u32")) *to = x;
        else if (!strcmp(op, "mad.lo.u32")) *to = (uint32_t)(x * y + z);
        else if (!strcmp(op, "mul.wide.u32")) *to = x * y;
        else if (!strcmp(op, "add.u64")) *to = x + y;
        else if (!strcmp(op, "ld.global.u32")) *to = *(uint32_t *)(size_t)x;
        else if (!strcmp(op, "st.global.u32") && *to < 4096) return -1;
        else if (!strcmp(op, "st.global.u32")) *(uint32_t *)(size_t)*to = (uint32_t)x;
        else if (!strcmp(op, "ret")) return 1;
        else if (strcmp(op, ".reg")) return 0;
    }
    return 0;
}
