#include "formats/import/sorter.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace waitscope::test {
namespace {

TEST(Sorter, OrdersByTimeAndThenByArrivalWhateverTheBatch) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937_64 random(seed);
    import::Sorter sorter(seed % 3 == 0 ? 1 << 20 : 200 + random() % 9000);
    std::multimap<std::uint64_t, std::string> expected;
    std::uint64_t time_ns = 0;
    for (std::size_t count = random() % 1500; count > 0; --count) {
      time_ns = random() % (2 + seed) == 0 ? random() % 300 : time_ns + random() % 2;
      if (random() % 500 == 0) time_ns = UINT64_MAX;
      const std::string padding(random() % 100 == 0 ? 10'000 : random() % 4, '.');
      sorter.add(time_ns, padding, std::to_string(count));
      expected.emplace(time_ns, padding + std::to_string(count));
    }
    std::vector<std::pair<const std::uint64_t, std::string>> played;
    sorter.play([&](std::uint64_t at_ns, std::string_view record) { played.emplace_back(at_ns, record); });
    EXPECT_TRUE(std::ranges::equal(played, expected)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace waitscope::test
