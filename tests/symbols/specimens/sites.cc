// Functions that count their own calls. It prints `COUNT NAME`, and `COUNT NAME!` for those that did not return.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define APART __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

extern "C" {
__attribute__((used, section(".probes"))) unsigned short shop_begin_semaphore, shop_end_semaphore, shop_tick_semaphore;
}

struct Tally {
  const char* name;
  volatile long count;
};

#define TALLIES(EACH)                                                                                                 \
  EACH(leaf, "counted::leaf") EACH(cold, "counted::cold") EACH(table, "counted::table")                               \
  EACH(leaf_table, "counted::leaf_table") EACH(direct, "counted::direct") EACH(imported, "counted::imported")         \
  EACH(indirect, "counted::indirect") EACH(split, "counted::split") EACH(cloned, "counted::cloned")                   \
  EACH(recursive, "counted::recursive") EACH(variadic, "counted::variadic") EACH(grows, "counted::grows")             \
  EACH(throws, "counted::throws") EACH(thrown, "counted::throws!") EACH(jumps, "counted::jumps")                      \
  EACH(jumped, "counted::jumps!") EACH(catches, "counted::catches") EACH(destructor, "counted::Base::~Base")          \
  EACH(branching, "counted::branching") EACH(looping, "counted::looping") EACH(tail, "counted::tail")                 \
  EACH(outer, "counted::outer") EACH(hidden, "counted::(anonymous namespace)::hidden")                                \
  EACH(constructor, "counted::Base::Base") \
  EACH(unrolled, "doubtful::unrolled") EACH(risky, "doubtful::risky") EACH(risked, "doubtful::risky!")
#define DEFINE_TALLY(key, name) Tally key##_tally{name, 0};
#define LIST_TALLY(key, name) &key##_tally,
TALLIES(DEFINE_TALLY)
#define COUNT(key) (key##_tally.count = key##_tally.count + 1)

volatile int sink;
volatile int twelve = 12;
jmp_buf escape;

APART int work(int n) { return sink = n + sink % 3; }
APART __attribute__((cold)) void complain(int n) { sink = n; }
int (*volatile some_work)(int) = work;

namespace counted {

APART int leaf(int a, int b) { return COUNT(leaf), a * b + 1; }

APART int cold(int n) {
  COUNT(cold);
  if (n % 4 != 0) return work(n) + 1;
  complain(n);
  complain(work(n));
  return -n;
}

APART int table(int n) {
  COUNT(table);
  switch (n) {
    case 0: return work(1) + 4;
    case 1: return work(n + 5);
    case 2: return work(work(n)) - 9;
    case 3: return complain(n), 7;
    case 4: return work(8) * 5;
    case 5: return -work(n);
    default: return 0;
  }
}

APART int leaf_table(int n) {
  COUNT(leaf_table);
  switch (n) {
    case 0: return sink + 4;
    case 1: return sink * 7;
    case 2: return sink = 9;
    case 3: return sink ^ 5;
    case 4: return sink << 3;
    case 5: return -sink;
    default: return 0;
  }
}

APART int direct(int n) { return COUNT(direct), work(n + 1); }
APART int imported(int n) { return COUNT(imported), close(-1 - n); }
APART int indirect(int n) { return COUNT(indirect), some_work(n); }

/// GCC inlines the test, and leaves the rest as a function of its own.
static int split(int n) {
  COUNT(split);
  if (__builtin_expect(n % 3 != 0, 1)) return 0;
  for (int i = 0; i < n; ++i) sink = work(i) + work(i + 1) * work(i + 2) + work(i + 3) * work(i + 4) - work(i + 5);
  return work(work(work(n) + 1) + 2) * work(work(n) + 3) - work(work(n) + 4) + work(work(n) + 5);
}
int (*volatile whole_split)(int) = split;

APART static int cloned(int n, int unused, int fixed) { return COUNT(cloned), (void)unused, work(n * fixed) + 1; }

APART int recursive(int n) {
  COUNT(recursive);
  return n < 2 ? n : work(recursive(n - 1) + recursive(n - 2)) + 1;
}

APART double variadic(int count, ...) {
  COUNT(variadic);
  __builtin_va_list rest;
  __builtin_va_start(rest, count);
  double sum = 0;
  while (count-- > 0) sum += __builtin_va_arg(rest, double);
  __builtin_va_end(rest);
  return sum;
}

APART int grows(int n) {
  COUNT(grows);
  for (int i = 1; i < n; ++i) {
    char text[i + 8];
    sink = snprintf(text, sizeof text, "%d", i);
  }
  return n;
}

APART int throws(int n) {
  if (n % 5 == 0) COUNT(thrown), throw n;
  return COUNT(throws), n;
}

APART int catches(int n) {
  COUNT(catches);
  try {
    return throws(n) + 1;
  } catch (int) {
    return -1;
  }
}

APART void jumps(int n) {
  if (n % 5 == 0) COUNT(jumped), longjmp(escape, 1);
  COUNT(jumps);
}

struct Base {
  Base() { COUNT(constructor); }
  virtual ~Base();
};
Base::~Base() { COUNT(destructor), work(1); }

INLINED int branching(int n) {
  COUNT(branching);
  return n % 2 == 0 ? work(n) + 1 : work(work(n)) * 3;
}

INLINED void looping(int n) {
  COUNT(looping);
  for (int i = 0; i < n; ++i) work(i);
}

INLINED int tail(int n) { return COUNT(tail), work(n); }
INLINED int outer(int n) { return COUNT(outer), work(branching(work(n))) + 1; }

namespace {
INLINED void hidden(int n) { COUNT(hidden), work(n); }
}  // namespace

}  // namespace counted

// A compiler may make copies of these that cannot be timed. They must then be reported as missed.
namespace doubtful {

INLINED void unrolled(int n) { COUNT(unrolled), work(n); }

INLINED void risky(int n) {
  COUNT(risked);
  counted::throws(n);
  risked_tally.count = risked_tally.count - 1;
  COUNT(risky);
}

}  // namespace doubtful

namespace named {

APART int place(int n) { return sink = n; }
APART int place(const char* text, double) { return sink = text[0]; }
template <typename T>
APART T twice(T value) {
  return sink = 2, value + value;
}
APART __attribute__((abi_tag("v2"))) int tagged(int n) { return sink = n + 2; }
extern "C" APART int first_alias(int n) { return sink = n + 3; }
extern "C" int second_alias(int n) __attribute__((alias("first_alias")));

}  // namespace named

extern "C" APART int (*choose_work())(int) { return work; }
extern "C" int chosen(int) __attribute__((ifunc("choose_work")));

APART int host_of_tail(int n) { return counted::tail(work(n)); }

APART void host_of_copies(int n) {
  if (n % 3 == 0) sink = counted::branching(n);
  counted::looping(n % 4);
  sink = counted::outer(n);
  for (int i = 0; i < n; ++i) counted::hidden(i);
  sink = counted::split(n) + counted::split(n + 1);
}

APART void host_of_doubts(int n) {
#pragma GCC unroll 3
  for (int i = 0; i < 3; ++i) doubtful::unrolled(i);
  try {
    doubtful::risky(n);
  } catch (int) {
  }
}

APART void host_of_jump(int n) {
  if (setjmp(escape) == 0) counted::jumps(n);
}

int main() {
  using namespace counted;
  int (*volatile unseen)(int) = imported;
  for (int n = 0; n < twelve; ++n) {
    DTRACE_PROBE1(shop, begin, n);
    sink = leaf(n, sink) + cold(n) + table(n) + leaf_table(n) + direct(n) + imported(n) + unseen(n) + indirect(n);
    sink = whole_split(n) + split(n + 2) + cloned(n, n, 7) + recursive(n % 5) + grows(n % 4) + catches(n) + host_of_tail(n);
    sink = static_cast<int>(variadic(2, 1.0, 2.0) + variadic(0));
    Base* volatile object = new Base;
    delete object;
    host_of_copies(n);
    host_of_doubts(n);
    host_of_jump(n);
    if (n % 2 == 0) DTRACE_PROBE(shop, tick);
    DTRACE_PROBE1(shop, end, n);
  }
  sink = named::place(sink) + named::place(leaf_tally.name, sink) + named::twice(+sink) + static_cast<int>(named::twice(1L + sink)) +
         named::tagged(sink) + named::second_alias(sink) + chosen(sink);
  const Tally* const tallies[] = {TALLIES(LIST_TALLY)};
  for (const Tally* tally : tallies) printf("%ld %s\n", tally->count, tally->name);
}
