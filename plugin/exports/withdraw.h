/*
 * Takes an exported name back from the dynamic linker, so that LD_PRELOAD of the plugin cannot
 * crash a job that was not started by `tactus run`.
 *
 * LD_PRELOAD puts our names before those of every library loaded later, even one opened with
 * RTLD_LOCAL. A vendor's plugin that fills in its own tables by name, as HPC-X's does, would fill
 * in ours, and NCCL would call through the NULLs left in the vendor's.
 *
 * No linker flag prevents that. NCCL must find our tables with dlsym(), and whatever dlsym() finds
 * in a preloaded library, a later library's references find too, even under a symbol version.
 */
#pragma once

/* Call from a constructor, with an object that this library exports. Does nothing on failure. */
void withdraw_export(const void *object);
