// What the probed programs share. Each says what it did in lines of `COUNT FUNCTION LABEL=VALUE...`, with values as
// JSON spells them, and gives other figures as `NAME=NUMBER`. They are built many times, so they keep to C's headers.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PROBED __attribute__((noinline))

/// Makes the compiler hold the value here, and keeps the call before it from being a tail call.
template <typename T>
__attribute__((always_inline)) inline void use(T value) {
  asm volatile("" : : "r"(value) : "memory");
}

/// A value that the compiler cannot foresee.
template <typename T>
__attribute__((always_inline)) inline T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

inline long clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

inline void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "not so: %s\n", what);
  _exit(1);
}

/// Prints a line, and waits for one or for the end of the input.
inline void pause_at(const char* line) {
  puts(line);
  fflush(stdout);
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';) {
  }
}

struct Scene {
  const char* name;
  void (*play)();
};

inline const char* scene_argument;

/// For `PROGRAM SCENE [ARGUMENT]`.
template <size_t count>
int play_scene(int argc, char** argv, const Scene (&scenes)[count]) {
  for (const Scene& scene : scenes) {
    if (argc < 2 || strcmp(argv[1], scene.name) != 0) continue;
    scene_argument = argv[2];
    pause_at("ready");
    scene.play();
    return 0;
  }
  fputs("no such scene\n", stderr);
  return 2;
}
