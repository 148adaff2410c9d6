/*
 * Watches RDMA ports through libibverbs, which adds two things to sysfs: an event as soon as a port
 * changes, and its state and speed where sysfs hides them. One thread may use a watch.
 */
#pragma once

#include "agent/nic/list.h"
#include "agent/nic/reading.h"

struct verbs_watch;

/* NULL where there is no library or it has none of these ports. The other functions take NULL. */
struct verbs_watch *verbs_watch_open(const struct nic_list *list);
void verbs_watch_close(struct verbs_watch *watch);

/* Readable when verbs_watch_drain() has work; -1 where there is no watch. */
int verbs_watch_fd(const struct verbs_watch *watch);

/* Takes the events that have come, and returns whether a port has changed. */
bool verbs_watch_drain(struct verbs_watch *watch);

/* Fills in whichever of state and speed the reading of the list's `index`th NIC lacks. */
void verbs_watch_complete(const struct verbs_watch *watch, size_t index,
                          struct port_reading *reading);
