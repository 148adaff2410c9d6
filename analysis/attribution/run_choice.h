/* Which run of which job in some recordings a question is about. Private to inquiry.c. */
#pragma once

#include "analysis/recording/labels.h"
#include "common/wire/message.h"

struct run {
    struct archive_job job; /* made up, for a job of which only the health was recorded */
    int64_t until_ns;       /* as far as its health goes on after its last collective */
};

/* A zeroed one is empty. */
struct runs {
    struct run *items;
    size_t count;
    size_t capacity;
    bool ignores_labels; /* which depend on what other tenants have called their jobs */
};

/* The runs borrow the archive's keys. False when memory runs out. */
bool runs_find(struct runs *runs, const struct archive *archive);
void runs_clear(struct runs *runs);

enum label_match runs_match(const struct runs *runs, const struct run *run,
                            const struct request *request);

/* The same request, but about the Slurm job of that number if only that is there. */
struct request runs_resolve_name(const struct runs *runs, const struct request *request,
                                 char slurm_name[NAME_BYTES]);

/* The one that its label says, or else the last to have run at that time. NULL with an error. */
const struct run *runs_choose(const struct runs *runs, const struct request *request,
                              struct error *error);
