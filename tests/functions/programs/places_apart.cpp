// A second unit for places.cpp.
#include "places.hpp"

static int twin = 2;
static int stranger = 77;

void sink(long value, ...) {
  twin += veiled(0);
  stranger += veiled(0);
  asm volatile("" : : "r"(value) : "memory");
}

namespace depot {

struct Opaque {
  long secret = 99;
};

Opaque* make_opaque() { return new Opaque; }

Keyed::~Keyed() = default;

}  // namespace depot
