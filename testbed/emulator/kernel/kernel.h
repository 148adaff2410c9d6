/* Emulates one launch of NCCL's kernel, with a fiber for each channel. */
#pragma once

/* `arguments` is NCCL's ncclDevKernelArgs and what follows it. Returns at the kernel's end. */
void kernel_run(void *arguments);
