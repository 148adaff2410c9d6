/*
 * A private temporary folder that is removed however this process ends. A process in a session of
 * its own removes it, once this one and all that it started afterwards have ended.
 */
#pragma once

#include "common/base/error.h"

#include <limits.h>
#include <sys/types.h>

struct private_folder {
    char path[PATH_MAX];
    pid_t remover;
    int tether_fd; /* children inherit it, across exec too */
};

/* It may come to hold files and sockets, but no folders. */
bool private_folder_create(struct private_folder *folder, struct error *error);

/* Waits until it is gone, and so until every process that was started since has ended. */
void private_folder_remove(struct private_folder *folder);
