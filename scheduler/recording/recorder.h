/*
 * Writes records to a file from a thread of its own, so that a slow or full disk costs records and
 * never time. One other thread may use a recorder.
 */
#pragma once

#include "common/base/log.h"
#include "common/wire/record.h"

struct recorder;

/*
 * Appends to `path`, which must be a recording if it has anything in it. At `file_bytes` the file
 * is renamed to PATH.N, with an N above any that was used. `log` must outlive it.
 */
struct recorder *recorder_open(const char *path, uint64_t file_bytes, struct log *log,
                               struct error *error);

typedef void recorder_reader(void *context, const uint8_t *frames, size_t bytes);

/* The same with no file: its thread hands whole frames to `reader`. */
struct recorder *recorder_open_reader(recorder_reader *reader, void *context, struct error *error);

/* Writes what is waiting, unless the disk takes more than a few seconds over it. */
void recorder_close(struct recorder *recorder);

/*
 * Call before each group of records that belong together. A new number means that a reader may not
 * have what came before, because records found no room: say it again. Never 0.
 */
uint64_t recorder_chapter(struct recorder *recorder);

void recorder_append(struct recorder *recorder, const struct record *record);

/* Records that did not reach the file. */
uint64_t recorder_dropped(struct recorder *recorder);
