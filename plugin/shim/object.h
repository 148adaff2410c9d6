/* A library or program as it lies in this process's memory. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Valid while the object stays loaded. */
struct object {
    const char *path; /* "" for the program */
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t segment_count;
};

enum object_memory {
    OBJECT_OUTSIDE,
    OBJECT_CONSTANT,
    OBJECT_CODE,
    OBJECT_VARIABLE,
    OBJECT_RELRO, /* constants that the loader relocates, and then makes read-only */
};

/* Finds the object that holds an address. */
bool object_find(const void *address, struct object *object);

/* What the object keeps in so many bytes from an address. */
enum object_memory object_memory_at(const struct object *object, const void *address, size_t bytes);

/* Lets the pages of RELRO memory be written to, or protects them again. */
bool object_set_writable(void *address, size_t bytes, bool is_writable);

/* Calls `visit` for each word of the object's variables that has `bytes` of them from there on. */
void object_visit_variables(const struct object *object, size_t bytes,
                            void (*visit)(void *address, void *context), void *context);
