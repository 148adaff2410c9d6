/* The file of a Unix socket, which outlives a daemon that is killed. */
#pragma once

#include "common/base/error.h"

/*
 * Makes `path` ready to be bound: creates its folder, or removes a socket at which nobody listens.
 * Fails where that would mean removing anything else. An abstract "@name" needs nothing.
 */
bool socket_file_prepare(const char *path, struct error *error);
