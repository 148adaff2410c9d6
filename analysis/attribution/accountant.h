/*
 * Reads records, from a file or a running scheduler, and enters in the books what each job lost and
 * to what. The same records give the same books. One thread may use an accountant.
 */
#pragma once

#include "analysis/attribution/books.h"
#include "common/wire/record.h"

/* A collective is judged when its rivals have ended too, and its links' counters have come. */
#define ACCOUNTANT_DELAY_NS (3 * SECOND_NS)

struct accountant;

/* The books must outlive it. NULL when memory runs out. */
struct accountant *accountant_create(struct books *books);
void accountant_destroy(struct accountant *accountant);

/* Fails on a cable that cannot be. */
bool accountant_take(struct accountant *accountant, const struct record *record,
                     struct error *error);

/* No more records will come: judges all that was waiting for them. */
void accountant_finish(struct accountant *accountant);
