#include "testbed/standin/kernel.h"

#include "common/base/random.h"

#include <inttypes.h>

/*
 * Chunks that a rank sends before it needs any of its predecessor's. As in NCCL, it is half of the
 * buffer: with more, every rank of a ring could be waiting for room.
 */
#define ROUND_CHUNKS (NCCL_STEPS / 2)

/* Odd, so that the pattern takes 2^32 words to repeat. */
#define PATTERN_STRIDE 0x9e3779b1U

/* What a rank does to each chunk at one stage of the way round the ring. */
struct stage {
    bool receives;
    bool sends;
    bool adds;
    /* The chunk is then a result: the sum over so many positions, starting from `first_summed`. */
    uint32_t summed;
    uint32_t first_summed;
    uint32_t block;
};

static uint32_t count_stages(const struct kernel *kernel)
{
    switch (kernel->kind) {
    case COLLECTIVE_ALLREDUCE:
        return 2 * kernel->size - 1;
    case COLLECTIVE_ALLGATHER:
    case COLLECTIVE_REDUCESCATTER:
        return kernel->size;
    default:
        return 1;
    }
}

static struct stage describe_stage(const struct kernel *kernel, uint32_t index)
{
    const uint32_t size = kernel->size;
    const bool is_chain = count_stages(kernel) == 1;
    /* A broadcast starts at the first position, and a reduction ends there. */
    const uint32_t head = kernel->kind == COLLECTIVE_REDUCE ? 1 : 0;
    /* How far the chunk has come, and how far it goes in all. */
    const uint32_t hops = is_chain ? (kernel->position + size - head) % size : index;
    const uint32_t last_hop = is_chain ? size - 1 : count_stages(kernel) - 1;
    struct stage stage = {
        .receives = hops > 0,
        .sends = hops < last_hop,
        .block = (kernel->position + 2 * size - hops) % size,
    };

    if (kernel->kind == COLLECTIVE_ALLGATHER || kernel->kind == COLLECTIVE_BROADCAST) {
        stage.adds = hops == 0;
        stage.summed = 1;
        stage.first_summed = stage.block;
    } else {
        stage.adds = hops < size;
        stage.summed = hops >= size - 1 ? size : 0;
    }
    return stage;
}

/*
 * A round takes as long as the link's queue, however little it carries. A short last round is lost
 * in a real collective, but in a scaled-down one it would pull uncoordinated jobs into step, and so
 * flatter every policy. Hence chunks are cut to make the rounds equal.
 */
static uint32_t chunk_words(const struct kernel *kernel)
{
    const uint64_t rounds = divide_up(kernel->block_words, kernel->slot_words * ROUND_CHUNKS);

    return rounds > 1 ? (uint32_t)divide_up(kernel->block_words, rounds * ROUND_CHUNKS)
                      : kernel->slot_words;
}

static uint64_t count_block_chunks(const struct kernel *kernel)
{
    return divide_up(kernel->block_words, chunk_words(kernel));
}

static uint64_t count_transfers(const struct kernel *kernel, bool sends)
{
    uint64_t stages = 0;

    for (uint32_t i = 0; i < count_stages(kernel); i++) {
        const struct stage stage = describe_stage(kernel, i);

        stages += sends ? stage.sends : stage.receives;
    }
    return stages * count_block_chunks(kernel);
}

uint64_t kernel_receives(const struct kernel *kernel)
{
    return count_transfers(kernel, false);
}

uint64_t kernel_sends(const struct kernel *kernel)
{
    return count_transfers(kernel, true);
}

bool kernel_is_done(const struct kernel *kernel)
{
    return kernel->moves == count_stages(kernel) * count_block_chunks(kernel);
}

struct move {
    struct stage stage;
    uint64_t offset_words; /* in the block */
    uint32_t words;
};

/* A round takes a few chunks of each block through every stage. */
static struct move next_move(const struct kernel *kernel)
{
    const uint64_t round_moves = count_stages(kernel) * ROUND_CHUNKS;
    const uint64_t first_chunk = kernel->moves / round_moves * ROUND_CHUNKS;
    const uint64_t chunks_left = count_block_chunks(kernel) - first_chunk;
    const uint64_t chunks = chunks_left < ROUND_CHUNKS ? chunks_left : ROUND_CHUNKS;
    const uint64_t in_round = kernel->moves % round_moves;
    const uint64_t offset_words = (first_chunk + in_round % chunks) * chunk_words(kernel);
    const uint64_t words_left = kernel->block_words - offset_words;

    return (struct move){
        .stage = describe_stage(kernel, (uint32_t)(in_round / chunks)),
        .offset_words = offset_words,
        .words = words_left < chunk_words(kernel) ? (uint32_t)words_left : chunk_words(kernel),
    };
}

static uint32_t weigh(const struct kernel *kernel, uint32_t first_position, uint32_t count)
{
    uint32_t weight = 0;

    for (uint32_t i = 0; i < count; i++)
        weight += (uint32_t)random_mix(kernel->salt, first_position + i) | 1;
    return weight;
}

/* Returns the bits in which any word differs from the result that the stage should give. */
static uint32_t combine(const struct kernel *kernel, const struct move *move, const uint32_t *input,
                        uint32_t *output)
{
    const struct stage *stage = &move->stage;
    const uint32_t own_weight = weigh(kernel, kernel->position, stage->adds);
    const uint32_t result_weight = weigh(kernel, stage->first_summed, stage->summed);
    const uint32_t words = move->words;
    const uint64_t place = stage->block * kernel->block_words + move->offset_words;
    uint32_t pattern = (uint32_t)(kernel->salt + place) * PATTERN_STRIDE;
    uint32_t wrong_bits = 0;

    for (uint32_t i = 0; i < words; i++, pattern += PATTERN_STRIDE) {
        const uint32_t word = (input ? input[i] : 0) + own_weight * pattern;

        wrong_bits |= word ^ (result_weight * pattern);
        if (output)
            output[i] = word;
    }
    return stage->summed > 0 ? wrong_bits : 0;
}

static bool make_move(struct kernel *kernel, const struct move *move, struct error *error)
{
    const uint32_t bytes = move->words * (uint32_t)sizeof(uint32_t);
    const uint32_t *input = NULL;
    uint32_t *output = NULL;

    if (move->stage.receives) {
        const uint32_t found = kernel->input->filled_bytes[kernel->input->consumed % NCCL_STEPS];

        if (found != bytes)
            return error_set(error, "received a chunk of %" PRIu32 " bytes, not %" PRIu32, found,
                             bytes);
        input = fifo_slot(kernel->input, kernel->input->consumed);
    }
    if (move->stage.sends)
        output = fifo_slot(kernel->output, kernel->output->produced);
    if (combine(kernel, move, input, output) != 0)
        return error_set(error, "wrong result in the chunk at word %" PRIu64 " of block %" PRIu32,
                         move->offset_words, move->stage.block);
    if (input)
        fifo_consume(kernel->input);
    if (output)
        fifo_produce(kernel->output, bytes);
    return true;
}

bool kernel_advance(struct kernel *kernel, bool *moved, struct error *error)
{
    for (; !kernel_is_done(kernel); kernel->moves++) {
        const struct move move = next_move(kernel);

        if (move.stage.receives && !fifo_holds(kernel->input, kernel->input->consumed))
            break;
        if (move.stage.sends && !fifo_has_room_for(kernel->output, kernel->output->produced))
            break;
        if (!make_move(kernel, &move, error))
            return false;
        *moved = true;
    }
    return true;
}
