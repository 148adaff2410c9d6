#include "testbed/rehearsal/console.h"

#include "common/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static enum console_result end_line(struct console *console)
{
    const bool was_overlong = console->is_overlong;

    console->line[console->length] = '\0';
    console->length = 0;
    console->is_overlong = false;
    return was_overlong ? CONSOLE_OVERLONG : CONSOLE_LINE;
}

enum console_result console_read(struct console *console, int64_t deadline_ns)
{
    struct pollfd input = {console->fd, .events = POLLIN};

    while (!console->has_ended && clock_now_ns() < deadline_ns &&
           poll(&input, 1, clock_timeout_ms(deadline_ns, clock_now_ns())) > 0) {
        char byte;
        const ssize_t count = read(console->fd, &byte, 1);

        /* A terminal says EIO to a background job, which may yet come to the foreground. */
        if (count < 0 && (errno == EINTR || errno == EAGAIN || errno == EIO))
            break;
        console->has_ended = count <= 0;
        if (console->has_ended || byte == '\n')
            return end_line(console);
        if (console->length + 1 == sizeof console->line)
            console->is_overlong = true;
        else
            console->line[console->length++] = (char)(byte ? byte : '?');
    }
    clock_sleep_until(deadline_ns);
    return CONSOLE_NOTHING;
}
