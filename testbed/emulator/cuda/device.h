/* The emulated GPUs: Hoppers, at the PCI addresses 0000:e0:00.0, 0000:e1:00.0 and so on. */
#pragma once

#define COMPUTE_CAPABILITY 9

/* The calling thread's. */
int device_current(void);

/* The index that a GPU at this PCI address would have, which may be out of range. */
int device_at(const char *address);
