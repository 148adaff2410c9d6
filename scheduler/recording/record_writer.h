/*
 * Puts records into files so that each file can be read alone, whether it was rotation that began
 * it or somebody's deleting, renaming or truncating the last. One thread may use a writer.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/log.h"

struct record_writer;

/* As recorder_open(). */
struct record_writer *record_writer_open(const char *path, uint64_t file_bytes, struct log *log,
                                         struct error *error);
void record_writer_close(struct record_writer *writer);

/* Returns how many of these whole frames were lost. Call it regularly, even with none. */
uint64_t record_writer_write(struct record_writer *writer, const char *frames, size_t bytes);
