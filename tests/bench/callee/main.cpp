// For each line of input, calls the function that it names many times, and prints the CPU nanoseconds of one call.
#include <cstdio>
#include <ctime>
#include <string_view>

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

[[gnu::noinline]] long pointed_to(Order* order) {
  order->user->since = unprobed(order) & 2;
  return order->items;
}
}

namespace {

double cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

template <typename Call>
[[gnu::noinline]] double ns_per_call(Call call) {
  constexpr int calls = 2000;
  User user{0, 2};
  Order order{0, 3, &user};
  const double start_ns = cpu_ns();
  for (int done = 0; done < calls; ++done) {
    order.id = done % 8;
    asm volatile("" : : "r"(call(&order)), "r"(&order) : "memory");
  }
  return (cpu_ns() - start_ns) / calls;
}

double ns_per_call_of(std::string_view line) {
  if (line == "plain\n") return ns_per_call([](Order* order) { return plain(order); });
  if (line == "pushing\n") return ns_per_call([](Order* order) { return pushing(order); });
  long (*volatile pointer)(Order*) = pointed_to;
  return ns_per_call(pointer);
}

}  // namespace

int main() {
  for (char line[32]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    std::printf("%f\n", ns_per_call_of(line));
    if (std::fflush(stdout) != 0) return 1;
  }
}
