/* What the binding needs of C that Cython cannot say. */
#ifndef PYTHON_THREADS_H
#define PYTHON_THREADS_H

#include <pthread.h>
#include <stdbool.h>

/* Where one thread is. The objects are PyObject pointers. */
typedef struct thread_state {
    bool in_library; /* Any Python code that runs now is a callback, and must not call the library. */
    bool has_gate;
    bool is_alone; /* It holds the device's gate for writing. */
    void *held;    /* Borrowed: the stream whose lock it holds. */
    void *body;    /* Borrowed: the stream whose body it is running. */
    void *call;    /* The function call in progress. */
    void *error;   /* Owned: an exception on its way through C. */
} thread_state;

static inline thread_state *this_thread(void) {
    static _Thread_local thread_state state;
    return &state;
}

/* Writers go first, or threads that replay in a loop would keep a trace waiting for ever. */
static inline void gate_initialize(pthread_rwlock_t *gate) {
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
#ifdef __GLIBC__
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    pthread_rwlock_init(gate, &attributes);
    pthread_rwlockattr_destroy(&attributes);
}

#endif
