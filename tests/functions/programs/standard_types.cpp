// The standard library's strings and smart pointers.
#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "places.hpp"

struct Parcel {
  std::string name = "a name too long to be kept inside";
  std::string empty;
  std::atomic<int> users = -2;
  std::array<short, 3> sizes{1, 2, 3};
  std::unique_ptr<Parcel> inner;
  std::shared_ptr<long> shared = std::make_shared<long>(55);
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): how a class is passed is under test
KEPT std::string wrap(const std::unique_ptr<Parcel>& parcel, std::string copy, std::string_view view, int last) {
  asm volatile("" : : "r"(&parcel), "r"(&copy), "r"(&view), "r"(&last) : "memory");
  return copy + "!";
}

int main() {
  const auto parcel = std::make_unique<Parcel>();
  parcel->inner = std::make_unique<Parcel>();
  parcel->inner->name = std::string(300, 'x');
  return wrap(parcel, "short", std::string_view("viewed, not this").substr(0, 6), 4).empty() ? 1 : 0;
}
