/* The flags of `tactus testbed --keep` that go to its scheduler. */
#pragma once

#include "cli/command.h"
#include "testbed/options.h"

/* Four entries for a table of flags, which set members of a struct testbed_options. */
/* clang-format off */
#define REHEARSAL_FLAGS(options) \
    {"mode", "MODE", "with --keep: observe, shadow or active (default)", &(options).mode}, \
    {"keys", "DIR", "with --keep: use these keys, from `tactus keygen`", &(options).keys}, \
    {"http", "HOST:PORT", "with --keep: serve /metrics and /healthz", &(options).http}, \
    {"metrics-token", "FILE", "with --http: name jobs only to clients that send this token", \
     &(options).metrics_token}
/* clang-format on */

/* Fails on a flag that means nothing with --keep, or nothing without it. That is a usage error. */
bool rehearsal_flags_check_effect(const struct flag *flags, bool keeps, struct error *error);

/* A failure is a usage error. */
bool rehearsal_flags_check(const struct testbed_options *options, struct error *error);
