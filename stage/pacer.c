#include "stage/pacer.h"

#include "common/base/clock.h"
#include "stage/partial.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool is_paced(const struct pacer *pacer, enum move move)
{
    if (pacer->options->direction == TACTUS_READ)
        return move == MOVE_READ_SOURCE || move == MOVE_CHECK_SOURCE;
    return move == MOVE_WRITE_COPY || move == MOVE_CHECK_COPY;
}

void pacer_plan(struct pacer *pacer, enum move move, uint64_t bytes)
{
    if (!is_paced(pacer, move))
        return;
    pacer->tally->planned_bytes += bytes;
    pacer->read_back_bytes += move == MOVE_CHECK_COPY ? bytes : 0;
}

static struct tactus_transfer *begin(const struct staging_options *options,
                                     enum tactus_direction direction, uint64_t bytes)
{
    const int64_t within_ns = options->deadline_ns == NEVER_NS
                                  ? 0
                                  : clock_later(options->deadline_ns - clock_now_ns(), 1);

    return tactus_transfer_begin(options->peer, direction, bytes, within_ns);
}

void pacer_begin(struct pacer *pacer)
{
    pacer->transfer = begin(pacer->options, pacer->options->direction,
                            pacer->tally->planned_bytes - pacer->read_back_bytes);
}

void pacer_finish(struct pacer *pacer)
{
    tactus_transfer_finish(pacer->read_back);
    tactus_transfer_finish(pacer->transfer);
}

void pacer_replan(struct pacer *pacer, int64_t more_bytes)
{
    const int64_t bytes =
        (int64_t)(pacer->tally->planned_bytes - pacer->read_back_bytes) + more_bytes;

    if (pacer->tally->planned_bytes == 0 || more_bytes == 0 || bytes <= 0)
        return;
    pacer->tally->planned_bytes = (uint64_t)bytes + pacer->read_back_bytes;
    tactus_transfer_resize(pacer->transfer, (uint64_t)bytes);
}

static struct tactus_transfer *transfer_for(struct pacer *pacer, enum move move)
{
    if (!is_paced(pacer, move))
        return NULL;
    if (move != MOVE_CHECK_COPY)
        return pacer->transfer;
    if (!pacer->has_begun_read_back)
        pacer->read_back = begin(pacer->options, TACTUS_READ, pacer->read_back_bytes);
    pacer->has_begun_read_back = true;
    return pacer->read_back;
}

bool pacer_move(struct pacer *pacer, enum move move, int fd, void *block, uint64_t offset,
                size_t bytes, struct error *error)
{
    const bool is_write = move == MOVE_WRITE_COPY;
    struct tactus_transfer *transfer = transfer_for(pacer, move);
    uint64_t *counted_bytes = is_write || move == MOVE_READ_SOURCE ? &pacer->tally->moved_bytes
                                                                   : &pacer->tally->compared_bytes;

    for (size_t done = 0; done < bytes;) {
        const size_t allowed = tactus_transfer_pace(transfer, bytes - done);
        char *piece = (char *)block + done;
        const off_t place = (off_t)(offset + done);
        const ssize_t count =
            is_write ? pwrite(fd, piece, allowed, place) : pread(fd, piece, allowed, place);

        if (count < 0)
            return error_set(error, "cannot %s: %s", is_write ? "write" : "read", strerror(errno));
        if (count == 0)
            return error_set(error, "it changed while it was being copied");
        /*
         * Left to itself, the kernel would send it later and all at once. Small files bound for a
         * local disk are better written together.
         */
        if (is_write && (is_paced(pacer, move) || bytes == BLOCK_BYTES))
            sync_file_range(fd, place, count, SYNC_FILE_RANGE_WRITE);
        done += (size_t)count;
        tactus_transfer_moved(transfer, (size_t)count);
        *counted_bytes += is_paced(pacer, move) ? (uint64_t)count : 0;
        pacer->options->on_progress(pacer->options->context, pacer->tally);
    }
    return true;
}
