#include "scheduler/recording/search_worker.h"

#include "analysis/attribution/search.h"
#include "common/base/name.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* Further askers find room when they ask again. */
#define MAX_QUESTIONS 64

/* An asker may spend three seconds on a scheduler that is down before it comes to this one. */
#define ABANDONED_AFTER_NS (5 * SECOND_NS)

#define CLOSING_PATIENCE_NS (3 * SECOND_NS)

/* The scheduler's loop comes first. */
#define NICENESS 10

enum question_state {
    QUESTION_NONE,
    QUESTION_WAITING,
    QUESTION_RUNNING, /* only `asked_ns` may then be changed, and only the thread uses `answer` */
    QUESTION_ANSWERED,
};

struct question {
    enum question_state state;
    uint64_t serial;
    int64_t asked_ns; /* most lately */
    char asker[NAME_BYTES];
    struct job_key job;
    struct request request; /* whose names are those of `job` */
    struct search_answer answer;
};

struct search_worker {
    char *path;
    struct search_limits limits;
    pthread_t thread;

    /* The lock is never held over a read. */
    pthread_mutex_t lock;
    pthread_cond_t wakeup;
    struct question questions[MAX_QUESTIONS];
    uint64_t last_serial;
    bool is_closing;

    /* Its thread's. */
    struct question *running;
    int64_t deadline_ns;
    bool is_given_up;
};

static bool is_abandoned(const struct question *question)
{
    return clock_now_ns() - question->asked_ns > ABANDONED_AFTER_NS;
}

static void drop(struct question *question)
{
    msgpack_zone_free(question->answer.zone);
    question->answer.zone = NULL;
    question->state = QUESTION_NONE;
}

static void drop_abandoned(struct search_worker *worker)
{
    for (size_t i = 0; i < MAX_QUESTIONS; i++) {
        struct question *question = &worker->questions[i];

        if (question->state != QUESTION_NONE && question->state != QUESTION_RUNNING &&
            is_abandoned(question))
            drop(question);
    }
}

/* NULL where none is waiting. */
static struct question *first_waiting(struct search_worker *worker)
{
    struct question *first = NULL;

    drop_abandoned(worker);
    for (size_t i = 0; i < MAX_QUESTIONS; i++) {
        struct question *question = &worker->questions[i];

        if (question->state == QUESTION_WAITING && (!first || question->serial < first->serial))
            first = question;
    }
    return first;
}

static bool has_time(void *context)
{
    struct search_worker *worker = context;

    pthread_mutex_lock(&worker->lock);
    worker->is_given_up |= worker->is_closing || is_abandoned(worker->running);
    pthread_mutex_unlock(&worker->lock);
    return !worker->is_given_up && clock_now_ns() < worker->deadline_ns;
}

static void answer(struct search_worker *worker, struct question *question)
{
    struct budget budget = {
        .max_bytes = worker->limits.memory_bytes, .has_time = has_time, .context = worker};
    struct search search = {
        .path = worker->path, .budget = &budget, .cheap_bytes = worker->limits.cheap_bytes};
    struct search_answer *answer = &question->answer;

    worker->running = question;
    worker->deadline_ns = clock_now_ns() + worker->limits.time_ns;
    worker->is_given_up = false;
    answer->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    answer->is_explained = (answer->zone || error_no_memory(&answer->error)) &&
                           search_explain(&search, &question->request, answer->zone,
                                          &answer->explanation, &answer->error);
    answer->is_error_private = search.is_error_private;
}

static void *answer_until_closed(void *argument)
{
    struct search_worker *worker = argument;

    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    pthread_mutex_lock(&worker->lock);
    while (!worker->is_closing) {
        struct question *question = first_waiting(worker);

        if (!question) {
            pthread_cond_wait(&worker->wakeup, &worker->lock);
            continue;
        }
        question->state = QUESTION_RUNNING;
        pthread_mutex_unlock(&worker->lock);
        answer(worker, question);
        pthread_mutex_lock(&worker->lock);
        question->state = QUESTION_ANSWERED;
        if (worker->is_given_up)
            drop(question);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void release(struct search_worker *worker)
{
    for (size_t i = 0; i < MAX_QUESTIONS; i++)
        drop(&worker->questions[i]);
    free(worker->path);
    free(worker);
}

static int start_thread(struct search_worker *worker)
{
    sigset_t all;
    sigset_t before;

    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->wakeup, NULL);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    const int failure = pthread_create(&worker->thread, NULL, answer_until_closed, worker);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

struct search_worker *search_worker_start(const char *path, struct search_limits limits,
                                          struct error *error)
{
    struct search_worker *worker = error_allocate(sizeof *worker, error);

    if (!worker)
        return NULL;
    worker->limits = limits;
    /* It is the file that rotates, and not a link to it. A pipe may have no real path. */
    worker->path = realpath(path, NULL);
    if (!worker->path)
        worker->path = strdup(path);

    const int failure = worker->path ? start_thread(worker) : ENOMEM;

    if (!failure)
        return worker;
    error_format(error, "cannot start the reader of recordings: %s", strerror(failure));
    release(worker);
    return NULL;
}

void search_worker_stop(struct search_worker *worker)
{
    const struct timespec deadline = clock_timespec(clock_unix_ns() + CLOSING_PATIENCE_NS);

    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->is_closing = true;
    pthread_cond_signal(&worker->wakeup);
    pthread_mutex_unlock(&worker->lock);
    if (pthread_timedjoin_np(worker->thread, NULL, &deadline) == 0)
        release(worker);
    else
        pthread_detach(worker->thread);
}

/* The asker's own, or else a free one. NULL where there is neither. */
static struct question *find_place(struct search_worker *worker, const char *asker)
{
    struct question *vacant = NULL;

    for (size_t i = 0; i < MAX_QUESTIONS; i++) {
        struct question *question = &worker->questions[i];

        if (question->state == QUESTION_NONE)
            vacant = question;
        else if (strcmp(question->asker, asker) == 0)
            return question;
    }
    return vacant;
}

static void enqueue(struct search_worker *worker, struct question *question, const char *asker,
                    const struct request *request)
{
    *question = (struct question){.state = QUESTION_WAITING,
                                  .serial = ++worker->last_serial,
                                  .job = job_key_of(request->job, request->tenant),
                                  .request = *request};
    name_copy(question->asker, asker);
    question->request.job = question->job.name;
    question->request.tenant = question->job.tenant;
    pthread_cond_signal(&worker->wakeup);
}

static bool is_repeat(const struct request *first, const struct request *request)
{
    return strcmp(first->job, request->job) == 0 && strcmp(first->tenant, request->tenant) == 0 &&
           first->duration_ns == request->duration_ns && first->ago_ns == request->ago_ns &&
           (request->ago_ns != 0 || first->at_unix_ns == request->at_unix_ns);
}

static bool take_answer(struct question *question, struct search_answer *answer)
{
    question->asked_ns = clock_now_ns();
    if (question->state != QUESTION_ANSWERED)
        return false;
    *answer = question->answer;
    question->answer.zone = NULL;
    drop(question);
    return true;
}

bool search_worker_ask(struct search_worker *worker, const char *asker,
                       const struct request *request, struct search_answer *answer)
{
    /* The thread may have lost its core while it held the lock. */
    if (pthread_mutex_trylock(&worker->lock) != 0)
        return false;
    drop_abandoned(worker);

    struct question *question = find_place(worker, asker);

    if (question && question->state == QUESTION_NONE)
        enqueue(worker, question, asker, request);

    const bool is_answered =
        question && is_repeat(&question->request, request) && take_answer(question, answer);

    pthread_mutex_unlock(&worker->lock);
    return is_answered;
}
