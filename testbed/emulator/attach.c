/* Before main(): if the program links libnccl, describes it and points it at the emulator. */
#include "testbed/emulator/libnccl/layout.h"
#include "testbed/emulator/libnccl/redirect.h"
#include "testbed/emulator/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool attach_to(const Dl_info *library, int release, struct error *error)
{
    static Elf *elf;
    const int file = open(library->dli_fname, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return error_set(error, "%s", strerror(errno));
    elf_version(EV_CURRENT);

    /* Mapped, so that only the pages that are looked at are read, of some 400 MB. */
    elf = elf_begin(file, ELF_C_READ_MMAP, NULL);

    const bool is_attached = (!settings.has_kernels || layout_read(elf, release, error)) &&
                             redirect_libnccl(elf, library->dli_fbase, error);

    elf_cntl(elf, ELF_C_FDDONE);
    close(file);
    return is_attached;
}

__attribute__((constructor)) static void attach(void)
{
    int (*get_version)(int *) = dlsym(RTLD_NEXT, "ncclGetVersion");
    Dl_info library;
    struct error error;
    int release;

    if (!get_version || !dladdr(get_version, &library))
        return;
    get_version(&release);
    if (!settings_read(&error))
        give_up("%s", error.text);
    if (!attach_to(&library, release, &error))
        give_up("cannot emulate a GPU for NCCL %d.%d.%d (%s): %s", release / 10000,
                release / 100 % 100, release % 100, library.dli_fname, error.text);
}
