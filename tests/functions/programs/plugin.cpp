// A library that is loaded once tracing has begun.
#include "probed.hpp"

extern "C" int plugin_work(int phase) { return opaque(phase) + 1; }
