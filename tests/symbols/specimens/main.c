// Prints a return address in ns::Type::method, then exits at the end of its input.
// With an argument, it first makes anonymous code, names it as a JIT does, and prints its address too.

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void specimen_outer(void (*callback)(void*, void*), void* argument);

static void print_caller(void* stream, void* return_address) { fprintf(stream, "%p\n", return_address); }

int main(int argc, char** argv) {
  specimen_outer(print_caller, stdout);
  if (argc > 1) {
    void* code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE* map = fopen(path, "wx");
    if (map == NULL) return 1;
    fprintf(map, "%p 100 %s\n", code, argv[1]);
    fclose(map);
    printf("%p\n", code);
  }
  fflush(stdout);
  while (getchar() != EOF) continue;
  return 0;
}
