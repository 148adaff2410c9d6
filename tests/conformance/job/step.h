/* The steps that main.c lists. Each may print members of its line of JSON, each after a comma. */
#pragma once

#include "tests/conformance/job/rank.h"

#define MAX_NUMBERS 3

/* NAME[:NUMBER]... Numbers that are not given are zero. */
struct call {
    char name[32];
    int64_t numbers[MAX_NUMBERS];
    int number_count;
};

/* Reads one from the start of the text, and returns what follows it. */
const char *call_parse(struct call *call, const char *text);

void step_repeat(struct rank *rank, const char *text);

void step_beside(struct rank *rank, const int64_t *numbers);
void step_behind(struct rank *rank, const int64_t *numbers);
void step_stage(struct rank *rank, const int64_t *numbers);
