/*
 * Atomic access to plain fields. Shared pages are laid out in plain integers, so that their layout
 * does not depend on a compiler's idea of _Atomic and C++ tests can include the same headers.
 */
#pragma once

#define load_relaxed(field) __atomic_load_n(field, __ATOMIC_RELAXED)
#define load_acquire(field) __atomic_load_n(field, __ATOMIC_ACQUIRE)
#define store_relaxed(field, value) __atomic_store_n(field, value, __ATOMIC_RELAXED)
#define store_release(field, value) __atomic_store_n(field, value, __ATOMIC_RELEASE)

/* Adds to a counter that only this thread writes, without a locked instruction. */
#define add_as_sole_writer(field, amount) store_relaxed(field, load_relaxed(field) + (amount))

/* These are sequentially consistent. */
#define fetch_and_add(field, amount) __atomic_fetch_add(field, amount, __ATOMIC_SEQ_CST)
#define fetch_and_or(field, bits) __atomic_fetch_or(field, bits, __ATOMIC_SEQ_CST)
#define fetch_and_store(field, value) __atomic_exchange_n(field, value, __ATOMIC_SEQ_CST)
#define compare_and_swap(field, expected, value) \
    __atomic_compare_exchange_n(field, expected, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
