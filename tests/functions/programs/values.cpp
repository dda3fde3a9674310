// Calls whose arguments, members and results are of every kind and in every place.
#include <sys/mman.h>

#include "probed.hpp"

namespace values {

enum class Tier : unsigned char { BASIC, SILVER = 5, GOLD = 200 };
enum Mood { GRIM = -2, CALM, GLAD = 70'000 };

struct Address {
  short zip;
  char city[12];
};

struct Entity {
  long serial;
};

struct User : Entity {
  const char* name;
  Tier tier;
  Address home;
  User* friend_of;
};

struct Order {
  int id;
  unsigned is_gift : 1;
  int change : 5;
  unsigned long wide : 41;
  Mood mood : 20;
  User* user;
  union {
    int cents;
    unsigned char lowest_byte;
  };

  int add(int amount);
};

struct Pair {
  int left, right;
  long far;
};

struct Bulk {
  long first, second, third;
};

long total;
Order* latest;
static int hidden;

// With a page to itself, far enough from the rest that no fault nearby maps it.
alignas(65536) const char distant[3 * 65536] = "untouched";

const char* name_of(Tier tier) { return tier == Tier::GOLD ? "GOLD" : tier == Tier::SILVER ? "SILVER" : "BASIC"; }
const char* name_of(Mood mood) { return mood == GRIM ? "GRIM" : mood == CALM ? "CALM" : "GLAD"; }

PROBED long in_registers(signed char a, unsigned char b, short c, unsigned short d, int e, unsigned long f, bool g) {
  use(a), use(b), use(c), use(d), use(e), use(f), use(g);
  return static_cast<long>(a) * e;
}

PROBED short on_stack(long a, long b, long c, long d, long e, long f, signed char g, long h, int i, short j) {
  use(a), use(b), use(c), use(d), use(e), use(f), use(g), use(h), use(i), use(j);
  return static_cast<short>(j - 1);
}

PROBED long by_value(Pair pair, Bulk bulk, const Pair& other) {
  // If it takes the register apart, Clang says nothing of it at the entry.
  long both = 0;
  memcpy(&both, &pair, sizeof both);
  use(both), use(pair.far), use(bulk.first), use(bulk.third), use(&other);
  return pair.far + bulk.second;
}

PROBED void inspect(Order* order) { use(order); }

PROBED void greet(const char* text) { use(text); }

PROBED int Order::add(int amount) {
  cents += amount;
  mood = cents > 0 ? GLAD : GRIM;
  total += amount;
  hidden = opaque(hidden) - 1;
  use(this);
  return cents;
}

PROBED User* owner(Order* order) {
  User* user = order->user;
  // At the exit, `order` is still to mean what was passed.
  order = opaque<Order*>(nullptr);
  use(order);
  return user;
}

static PROBED int forgetful(int needed, [[maybe_unused]] int needless) {
  use(needed);
  return needed + 1;
}

User users[] = {{{-1}, "ada", Tier::GOLD, {-300, "Oslo"}, &users[1]},
                {{1L << 40}, "ben", Tier::BASIC, {4000, "Ulaanbaatar"}, &users[2]},
                {{3}, "", Tier::SILVER, {0, ""}, &users[0]}};

Order order_of(int i) {
  const Mood moods[] = {GRIM, CALM, GLAD};
  Order order{i, 0, 0, 0, moods[i % 3], &users[i % 3], {-i}};
  order.is_gift = i % 2 != 0;
  order.change = i % 2 != 0 ? -16 : 15;
  order.wide = ((1UL << 40) + static_cast<unsigned>(i)) & ((1UL << 41) - 1);
  return order;
}

void play_registers() {
  for (int i = opaque(-2); i <= 2; ++i) {
    const auto a = static_cast<signed char>(i * 64);
    const auto b = static_cast<unsigned char>(i);
    const auto c = static_cast<short>(i * 16'000);
    const auto d = static_cast<unsigned short>(i);
    const int e = i * 1'000'000'000;
    const auto f = static_cast<unsigned long>(i);
    const long result = in_registers(a, b, c, d, e, f, i < 0);
    printf("1 values::in_registers a=%d b=%u c=%d d=%u e=%d f=%lu g=%s retval=%ld\n", a, b, c, d, e, f,
           i < 0 ? "true" : "false", result);
  }
}

void play_stack() {
  for (int i = opaque(-2); i <= 2; ++i) {
    const long big = i * (1L << 50);
    const short result =
        on_stack(i, 2, 3, 4, 5, big + 6, static_cast<signed char>(i), big, i * 9, static_cast<short>(i));
    printf("1 values::on_stack a=%d f=%ld g=%d h=%ld i=%d j=%d arg8=%d retval=%d\n", i, big + 6, i, big, i * 9, i,
           i * 9, result);
  }
}

void play_structs() {
  for (int i = opaque(1); i <= 3; ++i) {
    const long result = by_value({-i, i, i * 100L}, {i * 2L, i * 3L, i * -4L}, {7, i * 8, 9});
    printf("1 values::by_value pair.left=%d pair.right=%d pair.far=%d bulk.third=%d other.right=%d retval=%ld\n", -i, i,
           i * 100, i * -4, i * 8, result);
  }
}

void play_members() {
  for (int i = 0; i < 6; ++i) {
    Order order = order_of(i);
    const User& user = *order.user;
    inspect(&order);
    printf(
        "1 values::inspect order->user->tier=\"%s\" order->user->name=\"%s\" order->user->serial=%ld "
        "order->user->home.zip=%d order->user->home.city=\"%s\" order->user->friend_of->friend_of->home.zip=%d "
        "order->cents=%d order->lowest_byte=%u\n",
        name_of(user.tier), user.name, user.serial, user.home.zip, user.home.city, user.friend_of->friend_of->home.zip,
        order.cents, order.lowest_byte);
  }
}

void play_bits() {
  for (int i = 0; i < 6; ++i) {
    Order order = order_of(i);
    inspect(&order);
    printf("1 values::inspect order->is_gift=%d order->change=%d order->wide=%lu order->mood=\"%s\"\n", order.is_gift,
           order.change, static_cast<unsigned long>(order.wide), name_of(order.mood));
  }
}

void play_texts() {
  char built[200] = {};
  for (size_t length = 1; length < sizeof built; length *= 3) {
    memset(built, 'x', length);
    greet(built);
    printf("1 values::greet text=\"%s\"\n", built);
  }
  // It ends where its mapping does.
  char* pages =
      static_cast<char*>(mmap(nullptr, 2 * 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  munmap(pages + 65536, 65536);
  greet(strcpy(pages + 65536 - 5, "edge"));
  greet("twice");
  greet("twice");
  greet(nullptr);
  puts("1 values::greet text=\"edge\"\n2 values::greet text=\"twice\"\n1 values::greet");
}

void play_untouched() {
  greet(distant);
  puts("1 values::greet text=\"untouched\"");
}

void play_moments() {
  Order order = order_of(1);
  latest = &order;
  for (int amount = opaque(-3); amount < 9; amount += 4) {
    printf("1 values::Order::add this->cents=%d this->mood=\"%s\" values::total=%ld hidden=%d", order.cents,
           name_of(order.mood), total, hidden);
    const int result = order.add(amount);
    printf(" this->cents@exit=%d this->mood@exit=\"%s\" latest->cents@exit=%d retval=%d\n", order.cents,
           name_of(order.mood), order.cents, result);
  }
  latest = nullptr;
}

void play_results() {
  for (int i = 0; i < 3; ++i) {
    Order order = order_of(i);
    const User* user = owner(&order);
    printf("1 values::owner order->id@exit=%d retval->name=\"%s\" retval->tier=\"%s\"\n", i, user->name,
           name_of(user->tier));
  }
}

void play_conditions() {
  for (int i = 0; i < 30; ++i) {
    Order order = order_of(i);
    inspect(&order);
    if (order.user->tier != Tier::GOLD || order.cents >= -3 || i == 12) continue;
    printf("1 values::inspect order->id=%d\n", i);
  }
  inspect(nullptr);
}

void play_bad_pointers() {
  Order order = order_of(1);
  order.user = nullptr;
  inspect(&order);
  order.id = 2;
  order.user = reinterpret_cast<User*>(0x1000);
  inspect(&order);
  order.id = 3;
  order.user = reinterpret_cast<User*>(-4096L);
  inspect(&order);
  inspect(nullptr);
  for (int id = 1; id <= 3; ++id) printf("1 values::inspect order->id=%d\n", id);
  puts("1 values::inspect");
}

void play_forgotten() {
  for (int i = opaque(0); i < 3; ++i) {
    use(forgetful(i, opaque(i + 40)));
#ifdef __OPTIMIZE__
    printf("1 values::forgetful needed=%d\n", i);
#else
    printf("1 values::forgetful needed=%d needless=%d\n", i, i + 40);
#endif
  }
}

}  // namespace values

int main(int argc, char** argv) {
  using namespace values;
  return play_scene(argc, argv,
                    {{"registers", play_registers},
                     {"stack", play_stack},
                     {"structs", play_structs},
                     {"members", play_members},
                     {"bits", play_bits},
                     {"texts", play_texts},
                     {"untouched", play_untouched},
                     {"moments", play_moments},
                     {"results", play_results},
                     {"conditions", play_conditions},
                     {"bad_pointers", play_bad_pointers},
                     {"forgotten", play_forgotten}});
}
