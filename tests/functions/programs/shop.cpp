// usage: shop [ORDERS]
//
// A small server. It places an order each millisecond, a thousand unless told otherwise, and prints its totals. Every
// hundredth order waits 20 ms for the stock, which another thread is counting.
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace shop {

enum class Tier { BASIC, SILVER, GOLD };
enum class State { NEW, PRICED, PLACED, REFUSED };

struct User {
  const char* name;
  Tier tier;
};

struct Order {
  long id;
  State state;
  unsigned is_gift : 1;
  unsigned items : 7;
  int cents;
  User* user;
};

long orders_placed;
pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
sem_t audit_due, audit_begun;

[[gnu::noinline]] void count_stock() {
  pthread_mutex_lock(&stock_lock);
  sem_post(&audit_begun);
  usleep(20'000);
  pthread_mutex_unlock(&stock_lock);
}

void* audit(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "auditor");
  while (sem_wait(&audit_due) == 0) count_stock();
  return nullptr;
}

[[gnu::noinline]] int price(Order* order) {
  order->cents = static_cast<int>(order->items) * (order->user->tier == Tier::GOLD ? 80 : 100);
  order->state = State::PRICED;
  return order->cents;
}

[[gnu::noinline]] bool reserve(Order* order) {
  pthread_mutex_lock(&stock_lock);
  const bool is_in_stock = order->items < 10;
  pthread_mutex_unlock(&stock_lock);
  return is_in_stock;
}

/// Returns the price, or -1.
[[gnu::noinline]] int place(Order* order) {
  const int cents = price(order);
  if (!reserve(order)) {
    order->state = State::REFUSED;
    return -1;
  }
  order->state = State::PLACED;
  ++orders_placed;
  return cents;
}

}  // namespace shop

int main(int argc, char** argv) {
  using namespace shop;
  const long orders = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1000;
  sem_init(&audit_due, 0, 0);
  sem_init(&audit_begun, 0, 0);
  pthread_t auditor{};
  pthread_create(&auditor, nullptr, audit, nullptr);

  User users[] = {{"ada", Tier::GOLD}, {"ben", Tier::BASIC}, {"cleo", Tier::SILVER}, {"dev", Tier::BASIC}};
  Order baskets[8] = {};
  long gold = 0;
  long audits = 0;
  for (long id = 1; id <= orders; ++id) {
    usleep(1000);
    if (id % 100 == 0) {
      sem_post(&audit_due);
      sem_wait(&audit_begun);
      ++audits;
    }
    Order& order = baskets[id % 8];
    order = {id, State::NEW, id % 5 == 0, static_cast<unsigned>(id % 10 + 1) & 127U, 0, &users[id % 4]};
    gold += order.user->tier == Tier::GOLD ? 1 : 0;
    place(&order);
  }
  std::printf("orders=%ld\nplaced=%ld\ngold=%ld\naudits=%ld\n", orders, orders_placed, gold, audits);
}
