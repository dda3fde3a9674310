// For each line of input, calls the function that it names many times, and prints the CPU nanoseconds of one call.
#include <cstdio>
#include <cstring>
#include <ctime>

// bpftrace_order_fields knows these offsets.
struct User {
  long since;
  int tier;
};

struct Order {
  long id;
  int items;
  User* user;
};

extern "C" {

[[gnu::noinline]] long unprobed(const Order* order) { return order->id + order->user->since; }

[[gnu::noinline]] long plain(const Order* order) { return order->id * order->items + order->user->tier; }

[[gnu::noinline]] long pushing(Order* order) {
  order->user->since = unprobed(order) & 1;
  return order->items;
}
}

namespace {

double cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

}  // namespace

int main() {
  constexpr int calls = 2000;
  User user{0, 2};
  Order order{0, 3, &user};
  for (char line[32]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    const bool is_plain = std::strcmp(line, "plain\n") == 0;
    const double start_ns = cpu_ns();
    for (int call = 0; call < calls; ++call) {
      order.id = call % 8;
      const long result = is_plain ? plain(&order) : pushing(&order);
      asm volatile("" : : "r"(result), "r"(&order) : "memory");
    }
    std::printf("%f\n", (cpu_ns() - start_ns) / calls);
    if (std::fflush(stdout) != 0) return 1;
  }
}
