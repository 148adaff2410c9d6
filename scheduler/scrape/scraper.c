#include "scheduler/scrape/scraper.h"

#include "common/base/units.h"

#include <curl/curl.h>
#include <pthread.h>
#include <sys/queue.h>

/* Once unpacked. infiniband_exporter writes about 3 KB for a port. */
#define MAX_TEXT_BYTES (256 << 20)

#define HTTP_OK 200

struct fetch {
    const struct scrape_target *target;
    CURL *easy;
    bool is_running;
    int64_t due_ns;
    struct scrape_history history;

    /* Of the running one. */
    struct scrape_parser parser;
    size_t text_bytes;
    int64_t answered_ns; /* our best guess at when the counters were read */
    struct error fault;

    /* Under the lock. */
    struct scrape *untaken;
    STAILQ_ENTRY(fetch) ended;
};

struct scraper {
    const struct scrape_config *config;
    const struct fabric *fabric;
    CURLM *multi;
    pthread_t thread;
    pthread_mutex_t lock;
    STAILQ_HEAD(, fetch) ended;
    bool stops;
    struct fetch fetches[];
};

static bool check_status(const struct fetch *fetch, struct error *error)
{
    long status = 0;

    curl_easy_getinfo(fetch->easy, CURLINFO_RESPONSE_CODE, &status);
    return status == HTTP_OK || error_set(error, "it answers with HTTP status %ld", status);
}

static bool take_text(struct fetch *fetch, const char *bytes, size_t count, struct error *error)
{
    if (fetch->text_bytes == 0)
        fetch->answered_ns = clock_now_ns();
    fetch->text_bytes += count;
    if (fetch->text_bytes > MAX_TEXT_BYTES)
        return error_set(error, "it sends more than %s", units_bytes(MAX_TEXT_BYTES).text);
    return check_status(fetch, error) &&
           (scrape_parser_feed(&fetch->parser, bytes, count, error) || error_wrap(error, "line "));
}

static size_t on_text(char *bytes, size_t size, size_t count, void *context)
{
    struct fetch *fetch = context;

    return take_text(fetch, bytes, size * count, &fetch->fault) ? size * count : 0;
}

static bool prepare(struct fetch *fetch, const struct scrape_config *config)
{
    CURL *easy = fetch->easy = curl_easy_init();

    if (!easy)
        return false;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, fetch);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_text);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(config->timeout_ns / MILLISECOND_NS));
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "tactus/" TACTUS_VERSION);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Or a name server that does not answer would hold up every other target, and a reload. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    if (fetch->target->ca_path) {
        /* Or the system's folder of authorities would be trusted too. */
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        if (curl_easy_setopt(easy, CURLOPT_CAINFO, fetch->target->ca_path) != CURLE_OK)
            return false;
    }
    /* A site's proxy is for the world outside, and its switches are not there. */
    return curl_easy_setopt(easy, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_URL, fetch->target->url) == CURLE_OK;
}

static void begin(struct scraper *scraper, struct fetch *fetch, int64_t now_ns)
{
    pthread_mutex_lock(&scraper->lock);

    const bool is_untaken = fetch->untaken != NULL;

    pthread_mutex_unlock(&scraper->lock);
    fetch->due_ns = now_ns + scraper->config->interval_ns;
    fetch->text_bytes = 0;
    fetch->fault.text[0] = '\0';
    fetch->is_running =
        !is_untaken && curl_multi_add_handle(scraper->multi, fetch->easy) == CURLM_OK;
}

static bool check_ending(const struct scraper *scraper, struct fetch *fetch, CURLcode result)
{
    struct error *error = &fetch->fault;

    if (error->text[0] != '\0')
        return false;
    if (result == CURLE_OPERATION_TIMEDOUT)
        return error_set(error, "it has not finished within %s",
                         units_time(clock_seconds(scraper->config->timeout_ns)).text);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(error, "its certificate is not trusted, has expired or is for another "
                                "name; give its authority's certificate as ca_file");
    if (result == CURLE_SSL_CACERT_BADFILE && fetch->target->ca_path)
        return error_set(error, "%s holds no PEM certificate", fetch->target->ca_path);
    if (result != CURLE_OK)
        return error_set(error, "%s", curl_easy_strerror(result));
    return check_status(fetch, error) &&
           (scrape_parser_finish(&fetch->parser, error) || error_wrap(error, "line "));
}

static void end(struct scraper *scraper, struct fetch *fetch, CURLcode result)
{
    const bool is_whole = check_ending(scraper, fetch, result);
    struct scrape *scrape = scrape_conclude(
        &fetch->history, is_whole ? &fetch->parser : NULL, fetch->target, scraper->fabric,
        is_whole && fetch->text_bytes > 0 ? fetch->answered_ns : clock_now_ns());

    curl_multi_remove_handle(scraper->multi, fetch->easy);
    scrape_parser_clear(&fetch->parser);
    fetch->is_running = false;
    if (!scrape)
        return;
    scrape->target = (size_t)(fetch - scraper->fetches);
    if (!is_whole)
        error_format(&scrape->fault, "its links are unknown: %s", fetch->fault.text);
    pthread_mutex_lock(&scraper->lock);
    fetch->untaken = scrape;
    STAILQ_INSERT_TAIL(&scraper->ended, fetch, ended);
    pthread_mutex_unlock(&scraper->lock);
}

static void transfer(struct scraper *scraper)
{
    int count;

    curl_multi_perform(scraper->multi, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(scraper->multi, &count));) {
        char *fetch;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &fetch);
        end(scraper, (struct fetch *)fetch, message->data.result);
    }
}

/* Returns when the next is due. */
static int64_t begin_those_due(struct scraper *scraper, int64_t now_ns)
{
    int64_t next_ns = now_ns + scraper->config->interval_ns;

    for (size_t i = 0; i < scraper->config->target_count; i++) {
        struct fetch *fetch = &scraper->fetches[i];

        if (!fetch->is_running && fetch->due_ns <= now_ns)
            begin(scraper, fetch, now_ns);
        if (!fetch->is_running)
            next_ns = clock_earlier(next_ns, fetch->due_ns);
    }
    return next_ns;
}

static void *run(void *argument)
{
    struct scraper *scraper = argument;

    pthread_setname_np(pthread_self(), "tactus-scraper");
    for (bool stops = false; !stops;) {
        transfer(scraper);

        const int64_t now_ns = clock_now_ns();

        curl_multi_poll(scraper->multi, NULL, 0,
                        clock_timeout_ms(begin_those_due(scraper, now_ns), now_ns), NULL);
        pthread_mutex_lock(&scraper->lock);
        stops = scraper->stops;
        pthread_mutex_unlock(&scraper->lock);
    }
    return NULL;
}

static void release(struct scraper *scraper)
{
    for (size_t i = 0; i < scraper->config->target_count; i++) {
        struct fetch *fetch = &scraper->fetches[i];

        if (fetch->is_running)
            curl_multi_remove_handle(scraper->multi, fetch->easy);
        curl_easy_cleanup(fetch->easy);
        scrape_parser_clear(&fetch->parser);
        scrape_history_clear(&fetch->history);
        free(fetch->untaken);
    }
    curl_multi_cleanup(scraper->multi);
    pthread_mutex_destroy(&scraper->lock);
    free(scraper);
}

static bool launch(struct scraper *scraper, struct error *error)
{
    const struct scrape_config *config = scraper->config;
    const int64_t now_ns = clock_now_ns();

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(scraper->multi = curl_multi_init()))
        return error_set(error, "cannot start libcurl");
    for (size_t i = 0; i < config->target_count; i++) {
        struct fetch *fetch = &scraper->fetches[i];

        fetch->target = &config->targets[i];
        /* Spread out, because many targets are one snmp_exporter. */
        fetch->due_ns = now_ns + config->interval_ns * (int64_t)i / (int64_t)config->target_count;
        if (!prepare(fetch, config))
            return error_no_memory(error);
    }

    const int failure = pthread_create(&scraper->thread, NULL, run, scraper);

    return !failure || error_set(error, "cannot start scraping: %s", strerror(failure));
}

struct scraper *scraper_start(const struct scrape_config *config, const struct fabric *fabric,
                              struct error *error)
{
    struct scraper *scraper =
        error_allocate(sizeof *scraper + config->target_count * sizeof *scraper->fetches, error);

    if (!scraper)
        return NULL;
    scraper->config = config;
    scraper->fabric = fabric;
    pthread_mutex_init(&scraper->lock, NULL);
    STAILQ_INIT(&scraper->ended);
    if (launch(scraper, error))
        return scraper;
    release(scraper);
    return NULL;
}

void scraper_stop(struct scraper *scraper)
{
    if (!scraper)
        return;
    pthread_mutex_lock(&scraper->lock);
    scraper->stops = true;
    pthread_mutex_unlock(&scraper->lock);
    curl_multi_wakeup(scraper->multi);
    pthread_join(scraper->thread, NULL);
    release(scraper);
}

struct scrape *scraper_take(struct scraper *scraper)
{
    struct scrape *scrape = NULL;

    pthread_mutex_lock(&scraper->lock);

    struct fetch *fetch = STAILQ_FIRST(&scraper->ended);

    if (fetch) {
        STAILQ_REMOVE_HEAD(&scraper->ended, ended);
        scrape = fetch->untaken;
        fetch->untaken = NULL;
    }
    pthread_mutex_unlock(&scraper->lock);
    return scrape;
}
