// What a return probe would break: exceptions, and fibers that change threads in the middle of a call. Each scene makes
// as many probed calls as its argument says, and checks every result.
#include <pthread.h>
#include <ucontext.h>

#include "probed.hpp"

namespace throwing {

long unwound;

struct Guard {
  ~Guard() { ++unwound; }
};

PROBED long inner(long n) {
  if (n % 4 == 0) throw n;
  return opaque(n) * 2;
}

PROBED long outer(long n) {
  const Guard guard;
  return inner(n) + 1;
}

}  // namespace throwing

/// So that the calls' frames are not always the same.
PROBED long call_at_depth(long depth, long n) {
  return opaque(depth == 0 ? throwing::outer(n) : call_at_depth(depth - 1, n));
}

void play_throwing() {
  const long rounds = atol(scene_argument) / 2;
  long thrown = 0;
  for (long n = 0; n < rounds; ++n) {
    try {
      require(call_at_depth(n % 3, n) == n * 2 + 1, "a call gives its result");
    } catch (long caught) {
      require(caught == n, "what was thrown is caught");
      ++thrown;
    }
  }
  require(throwing::unwound == rounds && thrown == (rounds + 3) / 4, "every destructor and handler runs");
  printf("%ld throwing::inner\n%ld throwing::inner never_returned\n", rounds - thrown, thrown);
  printf("%ld throwing::Guard::~Guard\n", rounds);
  printf("%ld throwing::outer\n%ld throwing::outer never_returned\n", rounds - thrown, thrown);
}

struct Fiber {
  ucontext_t context;
  ucontext_t* scheduler;
  long thread;
  long calls;
  char stack[65536];
};

constexpr long fiber_count = 200;
Fiber all_fibers[fiber_count];
long turns;
pthread_barrier_t turn_end;

namespace fibers {

PROBED long step(Fiber* fiber, long n) {
  const long thread = fiber->thread;
  swapcontext(&fiber->context, fiber->scheduler);
  require(fiber->thread != thread, "a fiber wakes on the other thread");
  return n * 7;
}

}  // namespace fibers

void run_fiber(int index) {
  Fiber* fiber = &all_fibers[index];
  for (; fiber->calls < turns; ++fiber->calls) {
    require(fibers::step(fiber, fiber->calls + index) == (fiber->calls + index) * 7, "a call gives its result");
  }
  setcontext(fiber->scheduler);
}

void* schedule(void* argument) {
  const auto thread = reinterpret_cast<long>(argument);
  ucontext_t own;
  for (long turn = 0; turn <= turns; ++turn) {
    for (long i = (turn + thread) % 2; i < fiber_count; i += 2) {
      all_fibers[i].scheduler = &own;
      all_fibers[i].thread = thread;
      swapcontext(&own, &all_fibers[i].context);
    }
    pthread_barrier_wait(&turn_end);
  }
  return nullptr;
}

void play_fibers() {
  turns = atol(scene_argument) / fiber_count;
  for (int i = 0; i < fiber_count; ++i) {
    Fiber& fiber = all_fibers[i];
    getcontext(&fiber.context);
    fiber.context.uc_stack.ss_sp = fiber.stack;
    fiber.context.uc_stack.ss_size = sizeof fiber.stack;
    makecontext(&fiber.context, reinterpret_cast<void (*)()>(run_fiber), 1, i);
  }
  pthread_barrier_init(&turn_end, nullptr, 2);
  pthread_t other{};
  pthread_create(&other, nullptr, schedule, reinterpret_cast<void*>(1));
  schedule(nullptr);
  pthread_join(other, nullptr);
  long calls = 0;
  for (const Fiber& fiber : all_fibers) calls += fiber.calls;
  printf("%ld fibers::step\n", calls);
}

void park_fiber(int index) {
  if (index == 3) pause_at("parked");
  use(fibers::step(&all_fibers[index], 0));
}

void start_parked(int index) {
  ucontext_t own;
  Fiber& fiber = all_fibers[index];
  fiber.scheduler = &own;
  getcontext(&fiber.context);
  fiber.context.uc_stack.ss_sp = fiber.stack;
  fiber.context.uc_stack.ss_size = sizeof fiber.stack;
  makecontext(&fiber.context, reinterpret_cast<void (*)()>(park_fiber), 1, index);
  swapcontext(&own, &fiber.context);
}

/// Leaves three calls under way, one by a thread that is gone, and pauses on a stack just above theirs. That thread has
/// also thrown out of a call on its own stack.
void play_parked() {
  const auto run = [](void*) -> void* {
    try {
      use(call_at_depth(100, 0));
    } catch (long caught) {
      use(caught);
    }
    start_parked(0);
    return nullptr;
  };
  pthread_t other{};
  pthread_create(&other, nullptr, run, nullptr);
  pthread_join(other, nullptr);
  for (int index = 1; index <= 3; ++index) start_parked(index);
}

int main(int argc, char** argv) {
  return play_scene(argc, argv, {{"throwing", play_throwing}, {"fibers", play_fibers}, {"parked", play_parked}});
}
