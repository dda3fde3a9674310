// Values of every kind, in every place that a compiler or a calling convention puts them.
#include "places.hpp"

static int twin = 1;
thread_local int per_thread = 3;

namespace depot {

enum class Grade : unsigned char { LOW, HIGH = 200, TOP = 200 };
enum Drift { BACK = -2, STILL = 0, AHEAD = 70'000 };
using Label = char*;

struct [[gnu::packed]] Tight {
  char first;
  unsigned low : 3;
  int across : 31;
  unsigned long wide : 41;
  bool flag : 1;
};

struct Left {
  long left = 1;
  int both = 5;
};
struct Right {
  long right = 2;
  int both = 6;
};
struct Shared {
  int shared = 8;
};
struct Diamond : virtual Shared {};

struct Crate : Left, Right {
  int id = 7;
  Grade grade = Grade::HIGH;
  Drift drift = BACK;
  Drift odd = static_cast<Drift>(5);
  Tight tight{'a', 5, -1'000'000'000, (1UL << 40) + 3, true};
  union {
    int cents = -4;
    struct {
      unsigned char lowest;
    } bytes;
  };
  float ratio = 0.1F;
  double weight = -2.5;
  double nothing = -0.0;
  char code[4] = {'f', 'u', 'l', 'l'};
  char city[12] = "Oslo";
  Label label = city;
  const char* absent = nullptr;
  short grid[2][3] = {{1, 2, 3}, {4, 5, -6}};
  Crate* next = this;
  Crate* none = nullptr;
  struct {
    unsigned long len;
    const unsigned char* data;
  } counted{3, reinterpret_cast<const unsigned char*>("abcdef")};
  __int128_t huge = 0;
  static int made;

  int grow(int amount);
  int peek() const;
};

int Crate::made = 12;
long total = 100;
Crate* latest;
const int limit = 64;

struct Pair {
  int low, high;
  long far;
};
struct Mixed {
  double real;
  long whole;
};
struct Bulk {
  long first, second, third;
};
struct Owner {
  long held;
  ~Owner() { sink(held); }
};

KEPT int Crate::grow(int amount) {
  static int calls = 40;
  sink(++calls, &calls, this);
  id += amount;
  total += amount;
  city[0] = 'A';
  return -id;
}

KEPT int Crate::peek() const { return id; }

KEPT void inspect(Crate* crate, const Crate& same, int* count) {
  const int local = veiled(1);
  sink(local, crate, &same, count, twin, per_thread, limit, Crate::made);
}

KEPT short narrow(signed char a, unsigned char b, short c, unsigned d, bool e, Grade f) {
  sink(a, b, c, d, e, f);
  return static_cast<short>(c - 1);
}

KEPT void many(long a, long b, long c, long d, long e, long f, long g, long h, signed char i, long j) {
  sink(0);
  sink(a, b, c, d, e, f, g, h, i, j);
}

KEPT void addressed(int first, Pair pair, long last) { sink(0, &first, &pair, &last); }

KEPT Pair by_value(Mixed mixed, Pair pair, Bulk bulk, Owner owner, int after) {
  sink(mixed.whole, mixed.real, pair.low, pair.high, pair.far, bulk.third, owner.held, after);
  return {after, -after, bulk.second};
}

KEPT Bulk returns_bulk(long seed) {
  sink(0, &seed);
  return {seed, seed + 1, seed + 2};
}

KEPT Owner returns_owner(long seed) {
  sink(0, &seed);
  return {seed};
}

KEPT double reals(double real, int whole) {
  sink(whole, real);
  return real;
}

KEPT Crate* redirected(Crate* crate, int step) {
  step += 5;
  Crate* const given = crate;
  crate->id = step;
  crate = veiled<Crate*>(nullptr);
  sink(step, crate);
  return given;
}

KEPT void advanced(long step) {
  step += 5;
  sink(step * 2);
}

KEPT void elsewhere(Opaque* opaque, Keyed* keyed, Diamond* diamond) { sink(0, opaque, keyed, diamond); }

[[gnu::noinline]] static long reshaped([[maybe_unused]] int needless, const Pair* pair, int constant, long needed) {
  sink(pair->far, constant, needed);
  return needed * 2;
}

[[gnu::always_inline]] inline void folded(const Crate* crate, int step) {
  step += 5;
  sink(crate->id, step);
  sink(step);
}

KEPT void hosts_a_copy(Crate* crate, int step) {
  sink(0);
  folded(crate, step + 1);
  sink(step, crate);
}

KEPT int declared(const char* const* names, int (*compare)(const void*, long), short (&row)[3], ...) {
  sink(0, names, compare, row);
  return 0;
}

}  // namespace depot

int main() {
  using namespace depot;
  Crate crate;
  latest = &crate;
  int count = -9;
  twin += veiled(0);
  inspect(&crate, crate, &count);
  sink(crate.peek(), narrow(-3, 250, -300, 4'000'000'000, true, Grade::HIGH));
  many(1, 2, 3, 4, 5, 6, 7, 8, -9, 1L << 50);
  addressed(-1, {2, 3, 4}, 5);
  sink(by_value({1.5, 2}, {-3, 4, 5}, {6, 7, 8}, {9}, 10).far);
  sink(returns_bulk(20).first, returns_owner(30).held, reals(2.5, 4));
  Keyed keyed;
  Diamond diamond;
  elsewhere(make_opaque(), &keyed, &diamond);
  const Pair pair{1, 2, veiled(3L)};
  reshaped(veiled(50), &pair, 60, veiled(70L));
  hosts_a_copy(&crate, 10);
  advanced(1);
  declared(nullptr, nullptr, crate.grid[0]);
  sink(crate.grow(3));
  sink(0, redirected(&crate, 50));
}
