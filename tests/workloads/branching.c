// branching COUNT
//
// Naps once under each of COUNT different stacks, up to 131,072, which are as deep as a compiler's.
#include <stdlib.h>
#include <unistd.h>

#define LEVELS 34

static void descend(long path, int level);

static void left(long path, int level) { descend(path, level); }
static void right(long path, int level) { descend(path, level); }

/// The 17 bits of `path` are used twice, so that stacks share neither end.
static void descend(long path, int level) {
  if (level == LEVELS) {
    usleep(20);
  } else {
    ((path >> (level % 17)) & 1 ? left : right)(path, level + 1);
  }
}

int main(int argc, char** argv) {
  const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  for (long path = 0; path < count; path++) descend(path, 0);
  return 0;
}
