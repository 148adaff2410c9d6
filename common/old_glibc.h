/*
 * Put in front of every source of the plugin (cmake/Toolchain.cmake), which is built on a host and
 * then mounted into containers with an older C library.
 *
 * glibc 2.34 moved these functions into libc, and gave them new versions that behave as the old
 * ones do. Asking for the old ones keeps the plugin loadable from glibc 2.28. Built on glibc 2.38
 * or later, it still asks for newer symbols, unless -DCMAKE_SYSROOT names an older sysroot.
 */
#pragma once

#if defined(__x86_64__)
#define OLD_GLIBC(name) __asm__(".symver " #name "," #name "@GLIBC_2.2.5")
__asm__(".symver dladdr1,dladdr1@GLIBC_2.3.3");
#elif defined(__aarch64__)
#define OLD_GLIBC(name) __asm__(".symver " #name "," #name "@GLIBC_2.17")
OLD_GLIBC(dladdr1);
#endif

#ifdef OLD_GLIBC
OLD_GLIBC(dladdr);
OLD_GLIBC(dlclose);
OLD_GLIBC(dlerror);
OLD_GLIBC(dlopen);
OLD_GLIBC(dlsym);
OLD_GLIBC(dlvsym);
OLD_GLIBC(pthread_mutex_trylock);
OLD_GLIBC(pthread_once);
#endif
