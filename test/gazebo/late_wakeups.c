// Preloaded, this wakes a thread 20 ms late from a timed wait, as a busy machine may.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *until) {
  __typeof__(pthread_cond_timedwait) *wait = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
  int result = wait(condition, mutex, until);
  pthread_mutex_unlock(mutex);
  usleep(20000);
  pthread_mutex_lock(mutex);
  return result;
}
