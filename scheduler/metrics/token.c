#include "scheduler/metrics/token.h"

#include "common/input/source.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* Guesses are not slowed down, so it must be too long to guess. */
#define MIN_TOKEN_BYTES 16

/* It must fit in a request's headers. */
#define MAX_TOKEN_BYTES 1024

/* Digests are compared, so that the time of a comparison tells nothing, not even a length. */
static struct token digest_of(const char *text)
{
    struct token token;

    crypto_generichash(token.digest, sizeof token.digest, (const uint8_t *)text, strlen(text), NULL,
                       0);
    return token;
}

static bool is_token(const char *text)
{
    size_t length = 0;

    while (isgraph((unsigned char)text[length]))
        length++;
    return text[length] == '\0' && length >= MIN_TOKEN_BYTES && length <= MAX_TOKEN_BYTES;
}

/* Prometheus sends all of its copy of the file but the blanks around it, so nothing else may be
 * there. */
static bool parse(struct source *source, struct token *token, struct error *error)
{
    static const char blanks[] = " \t\r\n";

    if (!source_want(source, (size_t)2 * MAX_TOKEN_BYTES, error))
        return false;

    char *text = source->bytes + strspn(source->bytes, blanks);

    for (size_t length = strlen(text); length > 0 && strchr(blanks, text[length - 1]);)
        text[--length] = '\0';
    if (!is_token(text))
        return error_set(error,
                         "%s: a token is one word of %d to %d ASCII characters; make one with "
                         "`head -c 24 /dev/urandom | base64`",
                         source->path, MIN_TOKEN_BYTES, MAX_TOKEN_BYTES);
    *token = digest_of(text);
    return true;
}

bool token_read(struct token *token, const char *path, struct error *error)
{
    struct source source;
    struct stat file;

    if (sodium_init() < 0)
        return error_set(error, "libsodium cannot start");
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & (S_IROTH | S_IWOTH)))
        return error_set(error, "%s: every user can read or change this token; `chmod o-rw` it",
                         path);
    if (!source_open(&source, path, error))
        return false;

    const bool is_read = parse(&source, token, error);

    source_close(&source);
    return is_read;
}

bool token_matches(const struct token *token, const char *authorization)
{
    static const char scheme[] = "Bearer ";

    if (strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;

    const char *text = authorization + strlen(scheme);
    const struct token offered = digest_of(text + strspn(text, " "));

    return sodium_memcmp(offered.digest, token->digest, sizeof offered.digest) == 0;
}
