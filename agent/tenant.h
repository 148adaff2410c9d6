/*
 * Whose process is at the other end of the agent's socket (docs/security.md). Only the kernel and
 * the kubelet are asked, never the process: it is its user's, or its Kubernetes namespace's.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/name.h"

#include <sys/socket.h>

#define TENANT_NAMESPACE_PREFIX "k8s:"

struct tenant_places {
    const char *processes; /* /proc */
    const char *pods;      /* where the kubelet keeps a folder NAMESPACE_NAME_UID for each pod */
};

extern const struct tenant_places tenant_usual_places;

/* Fails where the process might be a pod's, and there is no telling whose. */
bool tenant_find(const struct tenant_places *places, const struct ucred *credentials,
                 char tenant[NAME_BYTES], struct error *error);
