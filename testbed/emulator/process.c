#include "testbed/emulator/process.h"

#include "common/base/clock.h"
#include "common/base/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The kernel's timer slack adds 50 µs to each sleep, so a shorter one would gain little. */
#define DEFAULT_POLL_NS (20 * MICROSECOND_NS)

struct settings settings = {.gpus = 1};

static bool read_count(const char *name, uint64_t min, uint64_t max, uint64_t *count,
                       struct error *error)
{
    const char *text = getenv(name);

    return !text || units_parse_count(text, min, max, count, error) ||
           error_wrap(error, "%s: ", name);
}

bool settings_read(struct error *error)
{
    uint64_t gpus = 1;
    uint64_t has_gdr = 0;
    uint64_t has_kernels = 1;
    uint64_t poll_ns = DEFAULT_POLL_NS;

    if (!read_count("TACTUS_EMULATOR_GPUS", 1, MAX_GPUS, &gpus, error) ||
        !read_count("TACTUS_EMULATOR_GDR", 0, 1, &has_gdr, error) ||
        !read_count("TACTUS_EMULATOR_KERNELS", 0, 1, &has_kernels, error) ||
        !read_count("TACTUS_EMULATOR_POLL_NS", 0, SECOND_NS, &poll_ns, error))
        return false;
    settings = (struct settings){(int)gpus, has_gdr, has_kernels, (int64_t)poll_ns};
    return true;
}

void give_up(const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tactus-emulator: %s\n", text);
    _Exit(EXIT_FAILURE);
}

void *reallocate(void *memory, size_t bytes)
{
    memory = realloc(memory, bytes > 0 ? bytes : 1);
    if (!memory)
        give_up("out of memory");
    return memory;
}
