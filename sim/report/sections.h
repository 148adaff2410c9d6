/* The page's sections, and what they are written from. Private to this folder. */
#pragma once

#include "sim/report/excerpt.h"
#include "sim/report/html.h"

struct page {
    FILE *stream;
    const struct study *study;
    struct findings findings;
    struct link_uses uses;
    struct excerpt excerpt;
};

void page_write_answer(const struct page *page);
void page_write_slowdowns(const struct page *page);
void page_write_utilisation(const struct page *page);
void page_write_transfers(const struct page *page);
void page_write_timelines(const struct page *page);
/* False when memory runs out. */
bool page_write_link_map(const struct page *page);

static inline const char *page_job_name(const struct page *page, size_t job)
{
    return page->study->scenario->jobs[job].name;
}
