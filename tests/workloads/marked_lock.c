// usage: marked_lock [TRACE_MARKER]
//
// What other tools record in the tests. `holder` sleeps under a lock that `victim` wants, three times, beside three
// hogs. `victim` writes markers as an Android application does.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { rounds = 3, hogs = 3 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t is_held;
static pthread_barrier_t is_free;
static atomic_int is_done;
static int markers = -1;

static void mark(char phase, const char* name, int number) {
  if (markers >= 0)
    dprintf(markers, phase == 'B' || phase == 'E' ? "%c|%d|%s" : "%c|%d|%s|%d", phase, getpid(), name, number);
}

static void* hold(void* unused) {
  pthread_setname_np(pthread_self(), "lock holder");
  for (int round = 0; round < rounds; ++round) {
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&is_held);
    usleep(100000);
    pthread_mutex_unlock(&lock);
    pthread_barrier_wait(&is_free);
  }
  return unused;
}

static void* draw(void* unused) {
  pthread_setname_np(pthread_self(), "victim");
  for (int round = 0; round < rounds; ++round) {
    pthread_barrier_wait(&is_held);
    mark('S', "load", round);
    mark('B', "drawFrame", 0);
    mark('B', "take lock", 0);
    pthread_mutex_lock(&lock);
    mark('E', "", 0);
    mark('C', "queued", round + 1);
    pthread_mutex_unlock(&lock);
    mark('E', "", 0);
    mark('F', "load", round);
    pthread_barrier_wait(&is_free);
  }
  is_done = 1;
  return unused;
}

static void* hog(void* unused) {
  pthread_setname_np(pthread_self(), "hog");
  while (!is_done) {
  }
  return unused;
}

int main(int argc, char** argv) {
  if (argc > 1) markers = open(argv[1], O_WRONLY);
  pthread_barrier_init(&is_held, NULL, 2);
  pthread_barrier_init(&is_free, NULL, 2);
  pthread_t threads[2 + hogs];
  for (int place = 0; place < 2 + hogs; ++place)
    pthread_create(&threads[place], NULL, place == 0 ? hold : place == 1 ? draw : hog, NULL);
  for (int place = 0; place < 2 + hogs; ++place) pthread_join(threads[place], NULL);
  return 0;
}
