/*
 * Distinguishes a folder that is only a copy, whose mode follows its original's, from one such as
 * /tmp or a team's, which others must still get into. An attribute on the folder records what
 * cannot be seen later; where it is missing, the folder's mode, owners and contents decide.
 */
#pragma once

#include <stdbool.h>

/* For a folder that has just been made as a copy. */
void sharing_mark_copy(int fd);

/* Where someone has made an empty folder for the copy, notes whose copy it is to be. */
void sharing_note_original(int fd, int original_fd);

/* Whether the folder, or one below it, is there for others too. This may read its whole tree. */
bool sharing_serves_others(int fd);

/* Whether the folder was in use before anything of `original_fd` came into it, as a home is. */
bool sharing_has_other_use(int fd, int original_fd);
