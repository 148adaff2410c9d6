/* What the subcommands of `tactus` share: their table, flags, help and exit statuses. */
#pragma once

#include "common/base/error.h"

enum {
    EXIT_WRONG_CALL = 2, /* beside EXIT_SUCCESS and EXIT_FAILURE */
};

struct command {
    const char *name;
    const char *usage;          /* what follows the name */
    const char *summary;        /* one line */
    const char *details;        /* more lines for --help, or NULL */
    void (*list_choices)(void); /* prints what follows the details; or NULL */
    /* The first operand ends the flags, as it must where the operands are another command. */
    bool flags_come_first;
    bool has_short_output; /* -o stands for the first flag */
    bool refuses_repeats;  /* of a flag; elsewhere the last one counts */
    bool is_program;       /* of its own, and no subcommand */
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*run)(const struct command *command, int argc, char **argv);
};

/* A table of these ends with a zeroed one. */
struct flag {
    const char *name;
    const char *placeholder; /* NULL for a switch, whose value becomes "" when it is given */
    const char *help;
    const char **value;
};

struct operands {
    char **words; /* ends with NULL */
    int count;
};

/* The first thing that a program calls. */
void command_begin(void);

/* Gives the program's exit status: a failure, if standard output could not be written. */
int command_end(int status);

/*
 * Sets the flags' values and gives what remains; pass NULL where nothing may. Exits after
 * answering --help, and on a usage error.
 */
void command_parse(const struct command *command, const struct flag *flags, int argc, char **argv,
                   struct operands *operands);

/* Fails if an output has claimed one of the files, which is a usage error. */
bool command_check_inputs(const struct operands *files, struct error *error);

/* These print one line and return the exit status. */
int command_wrong_call(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int command_failed(const struct error *error);

/* Raises this process's limit on open descriptors as far as it may. */
void command_allow_max_descriptors(void);
