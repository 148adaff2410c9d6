#include "testbed/emulator/kernel/function.h"

#include "common/base/array.h"
#include "testbed/emulator/process.h"

#define REDUCTIONS 5
#define SUM 0

enum type {
    I8,
    U8,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    BF16,
    F8_E4M3,
    F8_E5M2,
    TYPES
};

/* After the one row of sends and receives: by reduction and type, algorithm, and protocol. */
static const struct section {
    enum kind kind;
    bool reduces;
    size_t algorithm_count;
    enum algorithm algorithms[6];
} sections[] = {
    {ALL_GATHER, false, 4, {ALGORITHM_RING, [3] = ALGORITHM_PAT}},
    {BROADCAST, false, 1, {ALGORITHM_RING}},
    {BROADCASTS, false, 1, {ALGORITHM_RING}},
    {ALL_REDUCE, true, 6, {ALGORITHM_TREE, ALGORITHM_RING}},
    {REDUCE, true, 1, {ALGORITHM_RING}},
    {REDUCE_SCATTER, true, 4, {ALGORITHM_RING, [3] = ALGORITHM_PAT}},
};

static struct {
    const int *numbers;
    size_t rows;
    bool merges_broadcasts;
} table;

static size_t rows_of(const struct section *section)
{
    if (section->kind == BROADCASTS && !table.merges_broadcasts)
        return 0;
    return (section->reduces ? REDUCTIONS * TYPES : 1) * section->algorithm_count * PROTOCOLS;
}

bool function_adopt_table(const int *numbers, size_t rows)
{
    size_t plain_rows = 2; /* the first, and one that marks the end */

    for (size_t i = 0; i < COUNT_OF(sections); i++)
        plain_rows += rows_of(&sections[i]);
    table.numbers = numbers;
    table.rows = rows;
    table.merges_broadcasts = rows == plain_rows + PROTOCOLS;
    return rows == plain_rows || table.merges_broadcasts;
}

struct function function_find(int64_t number)
{
    const struct section *section = sections;
    size_t row = 0;

    while (row < table.rows && table.numbers[row] != number)
        row++;
    if (row == table.rows)
        give_up("NCCL launched function %d, which its table lacks", (int)number);
    if (row == 0)
        return (struct function){.kind = SEND_RECEIVE};
    for (row--; row >= rows_of(section); section++)
        row -= rows_of(section);

    const size_t variant = row / PROTOCOLS / section->algorithm_count;

    return (struct function){
        .kind = section->kind,
        .algorithm = section->algorithms[row / PROTOCOLS % section->algorithm_count],
        .protocol = (enum protocol)(row % PROTOCOLS),
        .reduction = (int)(variant / TYPES),
        .type = (int)(variant % TYPES),
    };
}

int64_t function_element_bytes(const struct function *function)
{
    static const int64_t bytes[TYPES] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

    return bytes[function->type];
}

#define ADD_AS(element)                                          \
    for (size_t i = 0; i < (size_t)bytes / sizeof(element); i++) \
    ((element *)result)[i] = (element)(((const element *)a)[i] + ((const element *)b)[i])

void function_reduce(const struct function *function, void *result, const void *a, const void *b,
                     int64_t bytes)
{
    switch (function->reduction == SUM ? function->type : TYPES) {
    case I8:
    case U8:
        ADD_AS(uint8_t);
        break;
    case I32:
    case U32:
        ADD_AS(uint32_t);
        break;
    case I64:
    case U64:
        ADD_AS(uint64_t);
        break;
    case F32:
        ADD_AS(float);
        break;
    case F64:
        ADD_AS(double);
        break;
    default:
        give_up("of reductions, only sums of integers, floats and doubles are emulated");
    }
}
