#include "common/input/source.h"

#include "common/base/array.h"
#include "common/base/claim.h"
#include "common/input/gunzip.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* How much is read at a time, and so how much of a file its format is recognised from. */
#define BLOCK_BYTES (256u << 10)

/* A progress bar can run for hours without a line feed; anything longer is not text. */
#define LONGEST_LINE_BYTES (64u << 20)

/* In UTF-8, UTF-16 and UTF-32 alike. */
#define MAX_CHARACTER_BYTES 4

/* Two bytes of UTF-16 become at most three of UTF-8, and no other encoding grows. */
#define DECODED_BLOCK_BYTES (2 * (size_t)BLOCK_BYTES)

struct mark {
    const char *bytes;
    size_t length;
    const char *encoding;
};

struct decoder {
    iconv_t iconv;
    const char *encoding;
    size_t line;      /* how many have been decoded */
    size_t raw_count; /* between blocks, the start of a character that the last one cut */
    char raw[MAX_CHARACTER_BYTES + BLOCK_BYTES];
};

/* Adds up to a block of the file, as it is, to the bytes at hand. */
static bool read_raw_block(struct source *source, struct error *error)
{
    size_t count;
    const enum gunzip_result result =
        gunzip_read(source->file, source->bytes + source->byte_count, BLOCK_BYTES, &count);

    if (result == GUNZIP_FAILED)
        return error_set(error, "%s: cannot read: %s", source->path, strerror(errno));
    source->byte_count += count;
    source->bytes[source->byte_count] = '\0';
    source->at_end = count < BLOCK_BYTES;
    if (result != GUNZIP_READ)
        return error_set(error, "%s: the gzip data is %s after %" PRIu64 " unpacked bytes",
                         source->path, result == GUNZIP_CUT_OFF ? "cut off" : "damaged",
                         source->offset + source->byte_count);
    return true;
}

/* Turns the bytes at hand from `start` on, which have just been read, into UTF-8. */
static bool decode(struct source *source, size_t start, struct error *error)
{
    struct decoder *decoder = source->decoder;
    char *raw = decoder->raw;
    char *end = source->bytes + start;
    size_t room = DECODED_BLOCK_BYTES;

    memcpy(raw + decoder->raw_count, end, source->byte_count - start);
    decoder->raw_count += source->byte_count - start;

    const bool is_valid =
        iconv(decoder->iconv, &raw, &decoder->raw_count, &end, &room) != (size_t)-1 ||
        (errno == EINVAL && !source->at_end && decoder->raw_count <= MAX_CHARACTER_BYTES);

    memmove(decoder->raw, raw, decoder->raw_count);
    *end = '\0';
    source->byte_count = (size_t)(end - source->bytes);
    for (const char *byte = source->bytes + start; byte < end; byte++)
        decoder->line += *byte == '\n';
    return is_valid ||
           error_set(error,
                     "%s:%zu: the file's byte-order mark says %s, but this line is not valid in "
                     "that; save the file again as UTF-8",
                     source->path, decoder->line + 1, decoder->encoding);
}

static bool read_block(struct source *source, struct error *error)
{
    const size_t start = source->byte_count;

    if (source->bytes != source->buffer)
        memmove(source->buffer, source->bytes, start);
    source->bytes = source->buffer;
    if (!ARRAY_RESERVE(source->buffer, source->capacity, start + DECODED_BLOCK_BYTES + 1))
        return error_no_memory(error);
    source->bytes = source->buffer;
    return read_raw_block(source, error) && (!source->decoder || decode(source, start, error));
}

static bool start_decoding(struct source *source, const struct mark *mark, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", mark->encoding);

    if (converter == (iconv_t)-1)
        return error_set(error, "%s: this system cannot decode %s; save the file as UTF-8",
                         source->path, mark->encoding);
    source->decoder = calloc(1, sizeof *source->decoder);
    if (!source->decoder) {
        iconv_close(converter);
        return error_no_memory(error);
    }
    source->decoder->iconv = converter;
    source->decoder->encoding = mark->encoding;
    source->byte_count -= mark->length;
    memmove(source->bytes, source->bytes + mark->length, source->byte_count);
    return decode(source, 0, error);
}

static bool obey_mark(struct source *source, struct error *error)
{
    /* That of UTF-32LE begins with that of UTF-16LE, so it comes first. */
    static const struct mark marks[] = {{"\xef\xbb\xbf", 3, "UTF-8"},
                                        {"\xff\xfe\0\0", 4, "UTF-32LE"},
                                        {"\0\0\xfe\xff", 4, "UTF-32BE"},
                                        {"\xff\xfe", 2, "UTF-16LE"},
                                        {"\xfe\xff", 2, "UTF-16BE"}};

    for (const struct mark *mark = marks; mark < marks + COUNT_OF(marks); mark++) {
        if (source->byte_count >= mark->length &&
            memcmp(source->bytes, mark->bytes, mark->length) == 0)
            return start_decoding(source, mark, error);
    }
    return true;
}

bool source_open(struct source *source, const char *path, struct error *error)
{
    *source = (struct source){.path = path};
    if (!claim_allows_reading(path, error))
        return false;
    source->file = gunzip_open(path);
    if (!source->file)
        return error_set(error, "%s: cannot open: %s", path, strerror(errno));
    if (read_block(source, error) && obey_mark(source, error) &&
        (source->byte_count > 0 || error_set(error, "%s: the file is empty", path)))
        return true;
    source_close(source);
    return false;
}

void source_close(struct source *source)
{
    gunzip_close(source->file);
    if (source->decoder)
        iconv_close(source->decoder->iconv);
    free(source->decoder);
    free(source->buffer);
    *source = (struct source){0};
}

bool source_want(struct source *source, size_t count, struct error *error)
{
    while (source->byte_count < count && !source->at_end) {
        if (!read_block(source, error))
            return false;
    }
    return true;
}

bool source_unpack_here(struct source *source)
{
    if (source->decoder || strncmp(source->bytes, GUNZIP_MAGIC, strlen(GUNZIP_MAGIC)) != 0 ||
        !gunzip_unread(source->file, source->bytes, source->byte_count))
        return false;
    source->byte_count = 0;
    source->bytes[0] = '\0';
    source->at_end = false;
    return true;
}

bool source_look_further(struct source *source, struct error *error)
{
    return source_want(source, LONGEST_LINE_BYTES, error);
}

void source_skip(struct source *source, size_t count)
{
    source->bytes += count;
    source->byte_count -= count;
    source->offset += count;
}

bool source_line(struct source *source, char **line, struct error *error)
{
    size_t searched = 0;
    const char *feed;

    while (!(feed = memchr(source->bytes + searched, '\n', source->byte_count - searched)) &&
           !source->at_end) {
        searched = source->byte_count;
        if (searched > LONGEST_LINE_BYTES)
            return error_set(error, "%s:%zu: a line of over %u MiB; this is not a text file",
                             source->path, source->line + 1, LONGEST_LINE_BYTES >> 20);
        if (!read_block(source, error))
            return false;
    }
    *line = NULL;
    if (source->byte_count == 0)
        return true;

    char *text = source->bytes;
    size_t length = feed ? (size_t)(feed - text) : source->byte_count;

    source_skip(source, length + (feed != NULL));
    source->line++;
    while (length > 0 && text[length - 1] == '\r')
        length--;
    for (char *nul = text; (nul = memchr(nul, '\0', length - (size_t)(nul - text)));)
        *nul = ' ';
    text[length] = '\0';
    *line = text;
    return true;
}

bool source_next_statement(struct source *source, char **line, struct error *error)
{
    do {
        if (!source_line(source, line, error))
            return false;
        if (!*line)
            return true;
        if (strchr(*line, '\r'))
            return source_fail(source, error,
                               "a carriage return inside a line; end lines with LF or CRLF");
        *line += strspn(*line, " \t");
    } while (**line == '\0' || **line == '#');
    for (char *end = strchr(*line, '\0'); end[-1] == ' ' || end[-1] == '\t';)
        *--end = '\0';
    return true;
}

static const char *next_line(const char *text)
{
    text = strchrnul(text, '\n');
    return text + strspn(text, " \t\r\n");
}

const char *source_first_line(const struct source *source)
{
    const char *line = source->bytes + strspn(source->bytes, " \t\r\n");

    while (*line == '#')
        line = next_line(line);
    return line;
}

bool source_has_line(const struct source *source, const char *start)
{
    for (const char *line = source_first_line(source); *line; line = next_line(line)) {
        if (strncasecmp(line, start, strlen(start)) == 0)
            return true;
    }
    return false;
}

bool source_has_text(const struct source *source, const char *text)
{
    return memmem(source->bytes, source->byte_count, text, strlen(text)) != NULL;
}

bool path_is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *path_beside(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    const int folder_length = slash && name[0] != '/' ? (int)(slash + 1 - path) : 0;
    char *result;

    return asprintf(&result, "%.*s%s", folder_length, path, name) < 0 ? NULL : result;
}
