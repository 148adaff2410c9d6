#include "stage/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* Small enough to stay in the processor's cache between the read and the write. */
#define BUFFER_BYTES ((size_t)128 << 10)

/* Whether a call that failed should be repeated. The shell may have left `fd` non-blocking. */
static bool may_repeat(int fd, short events)
{
    return errno == EINTR || (errno == EAGAIN && poll(&(struct pollfd){fd, events, 0}, 1, -1) >= 0);
}

static bool write_all(const char *bytes, size_t count, struct error *error)
{
    for (size_t done = 0; done < count;) {
        const ssize_t written = write(STDOUT_FILENO, bytes + done, count - done);

        if (written >= 0)
            done += (size_t)written;
        else if (!may_repeat(STDOUT_FILENO, POLLOUT))
            return error_set(error, "cannot write standard output: %s", strerror(errno));
    }
    return true;
}

static bool copy_through_buffer(struct tactus_transfer *transfer, struct error *error)
{
    static _Alignas(4096) char buffer[BUFFER_BYTES];

    for (;;) {
        const ssize_t count =
            read(STDIN_FILENO, buffer, tactus_transfer_pace(transfer, sizeof buffer));

        if (count == 0)
            return true;
        if (count < 0 && may_repeat(STDIN_FILENO, POLLIN))
            continue;
        if (count < 0)
            return error_set(error, "cannot read standard input: %s", strerror(errno));
        tactus_transfer_moved(transfer, (size_t)count);
        if (!write_all(buffer, (size_t)count, error))
            return false;
    }
}

/*
 * Moves what the kernel can without showing it to us, and leaves errors and the end of the input
 * for the buffer to find. A file is not spliced into a pipe, whose reader would then see changes
 * made to it after we had gone.
 */
static void copy_in_kernel(struct tactus_transfer *transfer, bool is_from_pipe)
{
    for (;;) {
        const size_t bytes = tactus_transfer_pace(transfer, INT32_MAX);
        const ssize_t count =
            is_from_pipe ? splice(STDIN_FILENO, NULL, STDOUT_FILENO, NULL, bytes, 0)
                         : copy_file_range(STDIN_FILENO, NULL, STDOUT_FILENO, NULL, bytes, 0);

        if (count <= 0)
            return;
        tactus_transfer_moved(transfer, (size_t)count);
    }
}

bool pipe_examine(struct pipe_ends *ends, struct error *error)
{
    const struct stat *input = &ends->input;

    if (fstat(STDIN_FILENO, &ends->input) != 0)
        return error_set(error, "cannot read standard input: %s", strerror(errno));
    if (fstat(STDOUT_FILENO, &ends->output) != 0)
        return error_set(error, "cannot write standard output: %s", strerror(errno));

    const off_t offset = S_ISREG(input->st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;

    ends->input_bytes =
        offset >= 0 && offset < input->st_size ? (uint64_t)(input->st_size - offset) : 0;
    return !S_ISREG(input->st_mode) || input->st_dev != ends->output.st_dev ||
           input->st_ino != ends->output.st_ino ||
           error_set(error, "standard input and standard output are the same file");
}

bool pipe_copy(const struct pipe_ends *ends, struct tactus_transfer *transfer, struct error *error)
{
    const bool is_from_pipe = S_ISFIFO(ends->input.st_mode);

    /* Splicing into a file would keep the pipe locked, and its writer idle, during each write. */
    if (is_from_pipe != S_ISREG(ends->output.st_mode))
        copy_in_kernel(transfer, is_from_pipe);

    const bool is_copied = copy_through_buffer(transfer, error);

    tactus_transfer_finish(transfer);
    /* A shared file system may report a full disk only at the close. */
    return is_copied && (close(STDOUT_FILENO) == 0 ||
                         error_set(error, "cannot write standard output: %s", strerror(errno)));
}
