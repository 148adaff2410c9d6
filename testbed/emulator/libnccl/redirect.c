#include "testbed/emulator/libnccl/redirect.h"

#include "testbed/emulator/cuda/memory.h"
#include "testbed/emulator/cuda/nvml.h"
#include "testbed/emulator/kernel/function.h"
#include "testbed/emulator/process.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* mov $target, %rax; jmp *%rax */
struct __attribute__((packed)) jump {
    uint8_t load[2];
    any_function *target;
    uint8_t go[2];
};

/* mov $argument, %rdi, and then a jump */
struct __attribute__((packed)) jump_with_argument {
    uint8_t load[2];
    const void *argument;
    struct jump jump;
};

struct symbol {
    const char *name;
    char *address;
    size_t bytes;
};

/* What has been found among the symbols. */
struct findings {
    bool has_runtime;
    bool has_nvml;
    bool has_functions;
    bool has_socket;
};

static struct jump jump_to(any_function *target)
{
    return (struct jump){{0x48, 0xb8}, target, {0xff, 0xe0}};
}

static char *page_of(char *address)
{
    return address - (uintptr_t)address % (size_t)getpagesize();
}

static void overwrite(const struct symbol *function, const void *code, size_t bytes)
{
    char *page = page_of(function->address);
    const size_t span = (size_t)(function->address - page) + bytes;

    if (mprotect(page, span, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        give_up("cannot write to libnccl's %s: %s", function->name, strerror(errno));
    memcpy(function->address, code, bytes);
    mprotect(page, span, PROT_READ | PROT_EXEC);
}

static void refuse_call(const char *name)
{
    give_up("NCCL called %s, which is not emulated", name);
}

static void redirect_runtime_call(const struct symbol *function, void *emulator)
{
    any_function *ours = dlsym(emulator, function->name);

    if (ours) {
        const struct jump code = jump_to(ours);

        overwrite(function, &code, sizeof code);
    } else {
        const struct jump_with_argument code = {
            {0x48, 0xbf}, function->name, jump_to((any_function *)refuse_call)};

        overwrite(function, &code, sizeof code);
    }
}

/* NCCL's own refuses device memory, and gives no handle, which means "not registered". */
static int register_any_memory(void *comm, void *data, size_t bytes, int type, void **handle)
{
    (void)data, (void)bytes, (void)type;
    *handle = comm;
    return 0;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void visit_function(const struct symbol *function, void *emulator, struct findings *findings)
{
    /* Anything shorter is itself a jump to another. A dot marks a part that was split off. */
    if (starts_with(function->name, "cuda") && isupper(function->name[4]) &&
        !strchr(function->name, '.') && function->bytes >= sizeof(struct jump_with_argument)) {
        redirect_runtime_call(function, emulator);
        findings->has_runtime = true;
    } else if (settings.has_gdr && starts_with(function->name, "_Z18ncclNetSocketRegMr") &&
               function->bytes >= sizeof(struct jump)) {
        const struct jump code = jump_to((any_function *)register_any_memory);

        overwrite(function, &code, sizeof code);
        findings->has_socket = true;
    }
}

static void visit_variable(const struct symbol *variable, struct findings *findings)
{
    char name[64];

    /* NCCL opens NVML's library only if these pointers are not yet set. */
    if (sscanf(variable->name, "_ZN12_GLOBAL__N_1%*[0-9]pfn_%63s", name) == 1 &&
        starts_with(name, "nvml")) {
        name[strlen(name) - 1] = '\0'; /* the E that closes the namespace */
        *(any_function **)variable->address = nvml_find(name);
        findings->has_nvml = true;
    } else if (strcmp(variable->name, "ncclDevFuncRowToId") == 0) {
        findings->has_functions =
            function_adopt_table((const int *)variable->address, variable->bytes / sizeof(int));
    }
}

static void visit_symbols(Elf *elf, Elf_Scn *table, size_t names, char *base,
                          struct findings *findings)
{
    Elf_Data *entries = elf_getdata(table, NULL);
    Dl_info self;
    GElf_Sym entry;

    dladdr(&settings, &self);

    void *emulator = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);

    for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
        const struct symbol symbol = {elf_strptr(elf, names, entry.st_name), base + entry.st_value,
                                      entry.st_size};

        if (symbol.name && GELF_ST_TYPE(entry.st_info) == STT_FUNC)
            visit_function(&symbol, emulator, findings);
        else if (symbol.name && GELF_ST_TYPE(entry.st_info) == STT_OBJECT)
            visit_variable(&symbol, findings);
    }
    dlclose(emulator);
}

/*
 * Points libnccl's own calls of memset() at memory_fill(), if this section lists its imports.
 * That only saves time, so a failure is ignored.
 */
static void redirect_memset(Elf *elf, Elf_Scn *relocations, size_t symbols, char *base)
{
    Elf_Scn *table = elf_getscn(elf, symbols);
    GElf_Shdr header;
    GElf_Rela entry;
    GElf_Sym symbol;

    for (int i = 0; gelf_getrela(elf_getdata(relocations, NULL), i, &entry); i++) {
        if (GELF_R_TYPE(entry.r_info) != R_X86_64_JUMP_SLOT || !gelf_getshdr(table, &header) ||
            !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
            return;

        char *slot = base + entry.r_offset;

        if (strcmp(elf_strptr(elf, header.sh_link, symbol.st_name), "memset") == 0 &&
            mprotect(page_of(slot), 1, PROT_READ | PROT_WRITE) == 0)
            *(any_function **)slot = (any_function *)memory_fill;
    }
}

bool redirect_libnccl(Elf *elf, char *base, struct error *error)
{
    struct findings findings = {0};
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_SYMTAB)
            visit_symbols(elf, section, header.sh_link, base, &findings);
        else if (header.sh_type == SHT_RELA)
            redirect_memset(elf, section, header.sh_link, base);
    }
    if (!findings.has_runtime || !findings.has_nvml)
        return error_set(error, "its symbols name no CUDA runtime or no NVML of its own");
    if (settings.has_kernels && !findings.has_functions)
        return error_set(error, "its table of device functions is of an unknown shape");
    if (settings.has_gdr && !findings.has_socket)
        return error_set(error, "it has no ncclNetSocketRegMr; unset TACTUS_EMULATOR_GDR");
    return true;
}
