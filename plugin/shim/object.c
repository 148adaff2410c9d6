#include "plugin/shim/object.h"

#include <sys/mman.h>
#include <unistd.h>

struct search {
    const void *address;
    struct object *object;
};

static bool covers(const struct object *object, const ElfW(Phdr) * segment, const void *address,
                   size_t bytes)
{
    const uintptr_t offset = (uintptr_t)address - (object->base + segment->p_vaddr);

    return offset < segment->p_memsz && bytes <= segment->p_memsz - offset;
}

static uintptr_t page_of(uintptr_t address)
{
    return address - address % (uintptr_t)sysconf(_SC_PAGESIZE);
}

/* The loader leaves a last page alone that also holds variables. */
static bool is_relro(const struct object *object, const ElfW(Phdr) * segment, const void *address,
                     size_t bytes)
{
    return (uintptr_t)address + bytes <=
           page_of(object->base + segment->p_vaddr + segment->p_memsz);
}

bool object_set_writable(void *address, size_t bytes, bool is_writable)
{
    const uintptr_t page = page_of((uintptr_t)address);

    return mprotect((void *)page, (uintptr_t)address + bytes - page,
                    PROT_READ | (is_writable ? PROT_WRITE : 0)) == 0;
}

enum object_memory object_memory_at(const struct object *object, const void *address, size_t bytes)
{
    enum object_memory memory = OBJECT_OUTSIDE;

    for (const ElfW(Phdr) *segment = object->segments;
         segment < object->segments + object->segment_count; segment++) {
        if (segment->p_type == PT_GNU_RELRO && covers(object, segment, address, 1))
            return is_relro(object, segment, address, bytes) ? OBJECT_RELRO : OBJECT_CONSTANT;
        if (segment->p_type != PT_LOAD || !covers(object, segment, address, bytes))
            continue;
        if (segment->p_flags & PF_W)
            memory = OBJECT_VARIABLE;
        else
            memory = segment->p_flags & PF_X ? OBJECT_CODE : OBJECT_CONSTANT;
    }
    return memory;
}

static int try_object(struct dl_phdr_info *info, size_t size, void *context)
{
    const struct search *search = context;

    (void)size;
    *search->object =
        (struct object){info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return object_memory_at(search->object, search->address, 1) != OBJECT_OUTSIDE;
}

bool object_find(const void *address, struct object *object)
{
    return dl_iterate_phdr(try_object, &(struct search){address, object}) != 0;
}

void object_visit_variables(const struct object *object, size_t bytes,
                            void (*visit)(void *address, void *context), void *context)
{
    for (const ElfW(Phdr) *segment = object->segments;
         segment < object->segments + object->segment_count; segment++) {
        const uintptr_t start = object->base + segment->p_vaddr;

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (uintptr_t word = start + -start % sizeof word;
             word + bytes <= start + segment->p_memsz; word += sizeof word)
            visit((void *)word, context);
    }
}
