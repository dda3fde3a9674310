// What the programs for the tests of the field compiler share. Each calls its functions once, with known values.
#pragma once

#ifdef __clang__
#define KEPT [[gnu::noinline]]
#else
#define KEPT [[gnu::noipa]]
#endif

template <typename T>
[[gnu::always_inline]] inline T veiled(T value) {
  asm volatile("" : "+m"(value));
  return value;
}

/// Defined in another unit, so that whatever it is given is needed.
void sink(long value, ...);

namespace depot {

struct Opaque;
Opaque* make_opaque();

/// Compilers describe it only where its first virtual function is defined.
struct Keyed {
  virtual ~Keyed();
  int key = 31;
};

}  // namespace depot
