#include "cli/command.h"

#include "common/base/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_FLAGS 48

/* getopt_long() returns this plus the flag's index, clear of every character. */
#define FIRST_FLAG_CODE 256

/*
 * The next file to be opened would take a closed stream's number, and our messages with it. These
 * stand-ins face the wrong way, so that using one still fails.
 */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    }
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

void command_begin(void)
{
    occupy_closed_streams();
    /* So that the write fails. Unlike SIG_IGN, a handler does not pass to the job of `run`. */
    if (signal(SIGPIPE, do_nothing) == SIG_IGN)
        signal(SIGPIPE, SIG_IGN);
}

int command_end(int status)
{
    const bool failed_earlier = ferror(stdout);
    /* A shared file system may report a full disk only at the close. `pipe` has made its own. */
    const bool fails_now = fflush(stdout) != 0 || (close(STDOUT_FILENO) != 0 && errno != EBADF);

    if (fails_now)
        fprintf(stderr, "tactus: cannot write standard output: %s\n", strerror(errno));
    else if (failed_earlier && status == EXIT_SUCCESS)
        fputs("tactus: cannot write standard output\n", stderr);
    return status == EXIT_SUCCESS && (fails_now || failed_earlier) ? EXIT_FAILURE : status;
}

static const char *prefix_of(const struct command *command)
{
    return command->is_program ? "" : "tactus ";
}

int command_wrong_call(const struct command *command, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "%s%s: ", prefix_of(command), command->name);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, " (see %s%s --help)\n", prefix_of(command), command->name);
    return EXIT_WRONG_CALL;
}

int command_failed(const struct error *error)
{
    fprintf(stderr, "tactus: %s\n", error->text);
    return EXIT_FAILURE;
}

static void print_help(const struct command *command, const struct flag *flags)
{
    printf("Usage: %s%s %s\n\n%s.\n", prefix_of(command), command->name, command->usage,
           command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->list_choices)
        command->list_choices();
    putchar('\n');
    for (const struct flag *flag = flags; flag->name; flag++) {
        char form[64];

        snprintf(form, sizeof form, "--%s %s", flag->name,
                 flag->placeholder ? flag->placeholder : "");
        printf("  %-24s %s\n", form, flag->help);
    }
}

static int reject_flag(const struct command *command, const struct flag *flags, const char *word)
{
    if (optopt == 0)
        return command_wrong_call(command, "unknown flag %s", word);
    if (optopt < FIRST_FLAG_CODE)
        return command_wrong_call(command, "unknown flag -%c", optopt);

    const struct flag *flag = &flags[optopt - FIRST_FLAG_CODE];

    if (flag->placeholder)
        return command_wrong_call(command, "--%s needs its %s", flag->name, flag->placeholder);
    return command_wrong_call(command, "--%s takes no value", flag->name);
}

void command_parse(const struct command *command, const struct flag *flags, int argc, char **argv,
                   struct operands *operands)
{
    struct option options[MAX_FLAGS + 2] = {{"help", no_argument, NULL, 'h'}};
    const char *letters = command->flags_come_first   ? "+h"
                          : command->has_short_output ? "ho:"
                                                      : "h";

    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++) {
        const int argument = flags[i].placeholder ? required_argument : no_argument;

        options[i + 1] = (struct option){flags[i].name, argument, NULL, FIRST_FLAG_CODE + i};
    }
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (code == 'h') {
            print_help(command, flags);
            exit(command_end(EXIT_SUCCESS));
        }
        if (code == 'o')
            code = FIRST_FLAG_CODE;
        if (code == '?' && optopt == 'o' && command->has_short_output)
            optopt = FIRST_FLAG_CODE;
        if (code < FIRST_FLAG_CODE)
            exit(reject_flag(command, flags, argv[optind - 1]));

        const struct flag *flag = &flags[code - FIRST_FLAG_CODE];

        if (command->refuses_repeats && *flag->value)
            exit(command_wrong_call(command, "give --%s once in a call", flag->name));
        *flag->value = optarg ? optarg : "";
    }
    if (operands)
        *operands = (struct operands){argv + optind, argc - optind};
    else if (optind < argc)
        exit(command_wrong_call(command, "unexpected \"%s\"", argv[optind]));
}

bool command_check_inputs(const struct operands *files, struct error *error)
{
    for (int i = 0; i < files->count; i++) {
        if (!claim_allows_reading(files->words[i], error))
            return false;
    }
    return true;
}

void command_allow_max_descriptors(void)
{
    struct rlimit descriptors;

    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}
