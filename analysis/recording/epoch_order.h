/* Puts the epochs of an archive on one line of time, whatever their clocks did. Private to this
 * folder. */
#pragma once

#include "analysis/recording/archive.h"

/* A file holds the records of `later` straight after those of `earlier`. */
void epoch_order_note_succession(struct archive_epoch *earlier, struct archive_epoch *later);

/*
 * Gives each epoch its `base_ns` and sorts them by that. It notes how it has read any time that two
 * schedulers both recorded. False when memory runs out.
 */
bool epoch_order_run(struct archive_epoch **epochs, size_t count, struct notes *notes);
