/* An all-reduce on a tree: sums go up while results come down, each in a fiber of its own. */
#include "testbed/emulator/kernel/algorithms.h"
#include "testbed/emulator/kernel/fiber.h"
#include "testbed/emulator/kernel/pipe.h"
#include "testbed/emulator/kernel/sizes.h"

static int64_t parent_of(const struct channel *channel)
{
    return channel_value(channel, layout.channel.parent);
}

static void add_children(struct pipe *pipe, void (*add)(struct pipe *, int64_t))
{
    const int *children = member_address(pipe->channel->state, layout.channel.children);

    for (int i = 0; i < MAX_FAN; i++)
        add(pipe, children[i]);
}

static void move_all(const struct share *share, const struct pipe *pipe, bool adds, bool keeps)
{
    for (int64_t done = 0; done < share->bytes; done += share->chunk_bytes)
        pipe_move(pipe, (struct move){.receives = true,
                                      .sends = true,
                                      .source = adds ? share->input + done : NULL,
                                      .target = keeps ? share->output + done : NULL,
                                      .bytes = smaller(share->chunk_bytes, share->bytes - done)});
}

static void pass_down(void *argument)
{
    const struct share *share = argument;
    struct pipe pipe = pipe_create(share->channel, share->function);

    pipe_receive_from(&pipe, parent_of(share->channel));
    add_children(&pipe, pipe_send_to);
    move_all(share, &pipe, false, true);
}

void tree_run(const struct share *share)
{
    const bool is_root = parent_of(share->channel) < 0;
    struct pipe pipe = pipe_create(share->channel, share->function);

    add_children(&pipe, pipe_receive_from);
    if (is_root) {
        add_children(&pipe, pipe_send_to);
    } else {
        pipe_send_to(&pipe, parent_of(share->channel));
        fiber_spawn(pass_down, (void *)share);
    }
    move_all(share, &pipe, true, is_root);
    fiber_join();
}
