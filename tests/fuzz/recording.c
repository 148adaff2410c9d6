/* Each piece is a record. It is framed here, because no change would get past a checksum. */
#include "analysis/attribution/inquiry.h"
#include "common/wire/record.h"
#include "sim/import/import.h"
#include "tests/fuzz/pieces.h"

#include <endian.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

static void write_frame(const struct pieces *pieces, FILE *stream)
{
    const uint32_t checksum =
        htobe32((uint32_t)crc32(0, pieces->piece, (unsigned)pieces->piece_bytes));
    const uint32_t length = htobe32((uint32_t)pieces->piece_bytes);

    fputs("\x92\xce", stream);
    fwrite(&checksum, sizeof checksum, 1, stream);
    fputs("\xc6", stream);
    fwrite(&length, sizeof length, 1, stream);
    fwrite(pieces->piece, 1, pieces->piece_bytes, stream);
}

static void explain(const char *path)
{
    const struct request request = {.job = "a", .tenant = "", .duration_ns = 60 * SECOND_NS};
    struct inquiry inquiry = {.files = {&path, 1, NULL}};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct error error;

    if (inquiry_open(&inquiry, &error))
        inquiry_explain(&inquiry, &request, zone, &(struct explanation){0}, &error);
    inquiry_close(&inquiry);
    msgpack_zone_free(zone);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    FILE *stream = fdopen(memfd_create("input", 0), "w");
    struct scenario scenario = {0};
    struct error error;
    char path[32];

    for (struct pieces pieces = {.rest = bytes, .rest_bytes = count}; pieces_next(&pieces);)
        write_frame(&pieces, stream);
    fflush(stream);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(stream));
    import_load(&scenario, (char *[]){path}, 1, &(struct import_options){0}, &error);
    scenario_clear(&scenario);
    explain(path);
    fclose(stream);
    return 0;
}
