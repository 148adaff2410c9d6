/*
 * Tables of the second profiler's handles (chain.h). A ticket is one entry. NCCL is given a word
 * that is our own handle for the same event, with the ticket's index in its high bits. Any word at
 * all is safe to look up. Any thread may call, and nothing here locks.
 */
#pragma once

#include <stdbool.h>

/* Kinds have tables of their own, so that a flood of steps cannot push out their operation. */
enum ticket_kind {
    TICKET_CONTEXT,
    TICKET_TASK, /* stays in use after its stop event, and so is never released */
    TICKET_OP,
    TICKET_BRIEF,
    TICKET_KINDS,
};

struct ticket {
    void *context;
    void *handle;
};

/* Must succeed before any other call. False when out of memory. */
bool tickets_create(void);

/* Returns the word. In a full table, it takes the place of an older ticket. */
void *tickets_issue(enum ticket_kind kind, void *own_handle, struct ticket ticket);

/* Zeroed if the word has no ticket, or no longer has. */
struct ticket tickets_find(void *word);

void tickets_release(void *word);

/* Our own part of a word. */
void *tickets_strip(void *word);

/* A context that stands in for another process's: of the same communicator, or else any. */
struct ticket tickets_find_stand_in(void *foreign_context);
