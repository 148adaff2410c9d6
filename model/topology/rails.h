/*
 * Hosts with several NICs. Most topology files list each host once, whatever it has, so `nics` and
 * `rails` say the rest (docs/fabrics.md).
 */
#pragma once

#include "model/topology/reading.h"

/*
 * Applies the options' `nics` and `rails` to the fabric that was just read from `path`, which may
 * renumber it. If hosts have several links there, the options must agree with them.
 */
bool rails_apply(struct topology *topology, const char *path, struct error *error);

/*
 * Fails if the fabric, whose nodes are all there, would have too many cables once it had these and
 * rails_apply() had multiplied them.
 */
bool rails_check_size(const struct topology *topology, size_t host_cables, size_t switch_cables,
                      struct error *error);

/* Notes that one NIC is assumed, if neither the file nor the options give any host more. */
void rails_note_default(const struct topology *topology, const char *path);
