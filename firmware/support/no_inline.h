#ifndef TINES_NO_INLINE_H
#define TINES_NO_INLINE_H

/* For where GCC's inlining would cost flash, or add one large stack frame to another. */
#ifdef __GNUC__
#define TN_NO_INLINE __attribute__((noinline))
#else
#define TN_NO_INLINE
#endif

#endif
