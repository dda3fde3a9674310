// Functions that are entered and left in every way that a compiler has.
#include <setjmp.h>

#include "probed.hpp"

PROBED int helper(int value) { return opaque(value) + 1; }
PROBED __attribute__((cold)) void complain(int value) { use(value); }
PROBED int nap(unsigned us) { return opaque(usleep(us)); }

namespace shapes {

long entries;

PROBED int fibonacci(int n) {
  ++entries;
  return n < 2 ? n : opaque(opaque(fibonacci(n - 1)) + opaque(fibonacci(n - 2)));
}

/// Optimized, it loops back to its first instruction.
PROBED void drain(volatile int* level) {
  do {
    *level = *level - 1;
  } while (*level > 0);
}

PROBED int with_cold_part(int n) {
  if (n % 4 == 0) {
    complain(n);
    complain(helper(n));
    return -n;
  }
  return opaque(helper(n));
}

PROBED int with_table(int n) {
  switch (n) {
    case 0:
      return opaque(10);
    case 1:
      return opaque(helper(n)) * 3;
    case 2:
      return helper(n + 5);
    case 3:
      return opaque(n) << 4;
    case 4:
      return opaque(helper(helper(n))) - 9;
    case 5:
      return opaque(n) ^ 77;
    case 6:
      return -opaque(n);
    default:
      return 0;
  }
}

PROBED void empty() { asm volatile(""); }

}  // namespace shapes

namespace copies {

__attribute__((always_inline)) inline int inlined(int n) {
  const int first = helper(n);
  return opaque(helper(first + n));
}

PROBED int once(int n) { return opaque(inlined(n) + 1); }

PROBED int in_a_loop(int n) {
  int sum = 0;
  for (int i = 0; i < n; ++i) sum += inlined(100 + i);
  return sum;
}

}  // namespace copies

namespace tails {

PROBED int direct(unsigned us) { return nap(us + 1); }
PROBED int through_plt(unsigned us) { return usleep(us + 1); }
PROBED int indirect(int (*next)(unsigned), unsigned us) { return next(us + 1); }

}  // namespace tails

namespace mutual {

int is_odd(int n);
PROBED int is_even(int n) { return opaque(n) == 0 ? 1 : is_odd(n - 1); }
PROBED int is_odd(int n) { return opaque(n) == 0 ? 0 : is_even(n - 1); }

}  // namespace mutual

namespace leaving {

struct Guard {
  ~Guard() { use(this); }
};

jmp_buf escape;

PROBED int thrower(int n) {
  if (n % 3 == 0) throw n;
  return n;
}

PROBED int passer(int n) {
  const Guard guard;
  return thrower(n) + 1;
}

PROBED int catcher(int n) {
  try {
    return passer(n);
  } catch (int) {
    return -1;
  }
}

PROBED int jumper(int n) {
  if (n % 5 == 0) longjmp(escape, 1);
  return opaque(n);
}

PROBED int lander(int n) {
  if (setjmp(escape) != 0) return -1;
  return opaque(jumper(n));
}

PROBED int forwarder(int (*next)(int), int n) { return next(n); }

/// Its handler goes on at the place that the call returns to.
PROBED void shrugger(int n) {
  try {
    forwarder(opaque(&thrower), n);
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
  use(n);
}

}  // namespace leaving

PROBED int relay(int n) { return opaque(n) + 2; }
PROBED int inquire(int n) { return opaque(leaving::thrower(n)); }

namespace leaving {

/// After it has thrown, the function that it ends with is called in the same frame.
PROBED int relayer(int n) { return relay(inquire(n)); }

/// It could return, but its caller knows better, and has the handler right after the call.
PROBED void failer(int n) { use(inquire(n)); }

PROBED void doomer(int n) {
  const Guard guard;
  failer(n);
  __builtin_unreachable();
}

PROBED void quitter(bool quits) {
  if (quits) exit(0);
  use(quits);
}

}  // namespace leaving

void play_shapes() {
  use(shapes::fibonacci(opaque(10)));
  printf("%ld shapes::fibonacci\n", shapes::entries);
  for (int i = 0; i < 16; ++i) {
    volatile int level = 5;
    shapes::drain(&level);
    shapes::empty();
    use(shapes::with_cold_part(opaque(i)));
    use(shapes::with_table(opaque(i % 8)));
  }
  puts("16 shapes::drain\n16 shapes::empty\n16 shapes::with_cold_part\n16 shapes::with_table");
}

void play_exits() {
  for (int n = opaque(0); n < 8; ++n) {
    printf("1 shapes::with_cold_part n=%d retval=%d\n", n, shapes::with_cold_part(n));
    printf("1 shapes::with_table n=%d retval=%d\n", n, shapes::with_table(n));
  }
  for (int n = opaque(0), before = 1, last = 0; n <= 6; ++n) {
    // Working out the seventh takes so many of each.
    const int calls[] = {5, 8, 5, 3, 2, 1, 1};
    printf("%d shapes::fibonacci n=%d retval=%d\n", calls[n], n, last);
    last += before;
    before = last - before;
  }
  use(shapes::fibonacci(opaque(6)));
}

void play_copies() {
  for (int n = opaque(0); n < 4; ++n) {
    use(copies::once(n));
    use(copies::in_a_loop(n));
    use(opaque(&copies::inlined)(n));
  }
  puts("14 copies::inlined");
}

void play_tails() {
  long spent_ns[3] = {};
  for (int i = 0; i < 20; ++i) {
    const long start_ns = clock_ns();
    use(tails::direct(opaque(5000U)));
    const long second_ns = clock_ns();
    use(tails::through_plt(opaque(5000U)));
    const long third_ns = clock_ns();
    use(tails::indirect(opaque(&nap), opaque(5000U)));
    spent_ns[0] += second_ns - start_ns;
    spent_ns[1] += third_ns - second_ns;
    spent_ns[2] += clock_ns() - third_ns;
    // Their callees' other calls are not theirs.
    use(nap(1));
  }
  printf("tails::direct=%ld\ntails::through_plt=%ld\ntails::indirect=%ld\n", spent_ns[0], spent_ns[1], spent_ns[2]);
}

void play_mutual() {
  for (int i = 0; i < 3; ++i) use(mutual::is_even(opaque(9)));
#ifdef __OPTIMIZE__
  // The five calls of each share a frame.
  puts("3 mutual::is_even\n12 mutual::is_even untimed\n3 mutual::is_odd\n12 mutual::is_odd untimed");
#else
  puts("15 mutual::is_even\n15 mutual::is_odd");
#endif
}

void play_leaving() {
  int caught = 0;
  int landed = 0;
  for (int n = opaque(1); n <= 30; ++n) {
    caught += leaving::catcher(n) < 0;
    landed += leaving::lander(n) < 0;
    leaving::shrugger(n);
  }
  printf("30 leaving::catcher\n%d leaving::passer\n%d leaving::thrower\n", 30 - caught, 2 * (30 - caught));
  printf("%d leaving::passer never_returned\n%d leaving::thrower never_returned\n", caught, 2 * caught);
  printf("30 leaving::shrugger\n%d leaving::forwarder\n%d leaving::forwarder never_returned\n", 30 - caught, caught);
  printf("30 leaving::lander\n%d leaving::jumper\n%d leaving::jumper never_returned\n", 30 - landed, landed);
  puts("1 leaving::quitter\n1 leaving::quitter never_returned");
  leaving::quitter(opaque(false));
  leaving::quitter(opaque(true));
}

void play_sharing() {
  for (int n = opaque(1); n <= 30; ++n) {
    try {
      use(opaque(&leaving::relayer)(n));
    } catch (int) {
      use(relay(n));
    }
    try {
      leaving::doomer(n * 3);
    } catch (int) {
      use(n);
    }
  }
  puts("20 leaving::relayer\n10 leaving::relayer never_returned\n30 leaving::failer never_returned");
}

int main(int argc, char** argv) {
  return play_scene(argc, argv,
                    {{"shapes", play_shapes},
                     {"exits", play_exits},
                     {"copies", play_copies},
                     {"tails", play_tails},
                     {"mutual", play_mutual},
                     {"leaving", play_leaving},
                     {"sharing", play_sharing}});
}
