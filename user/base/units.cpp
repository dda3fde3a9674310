#include "base/units.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <ctime>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace waitscope {
namespace {

using Wide = unsigned __int128;

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

constexpr std::uint64_t second = 1'000'000'000;
constexpr auto shown_durations = std::to_array<Unit>(
    {{"ns", 1}, {"us", 1000}, {"ms", 1'000'000}, {"s", second}, {"min", 60 * second}, {"h", 3600 * second}});
constexpr auto other_durations =
    std::to_array<Unit>({{"µs", 1000}, {"sec", second}, {"m", 60 * second}, {"d", 86400 * second}});
constexpr auto shown_sizes =
    std::to_array<Unit>({{"B", 1}, {"kB", 1000}, {"MB", 1'000'000}, {"GB", 1'000'000'000}, {"TB", 1'000'000'000'000}});

constexpr std::string_view number_characters = "0123456789.";

std::string_view take_until(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

/// "1.5" times `factor`, exactly, rounded down.
std::optional<Wide> scale_decimal(std::string_view number, std::uint64_t factor) {
  const std::string_view whole = take_until(number, number.find('.'));
  const std::string_view fraction = number.substr(number.empty() ? 0 : 1);
  if ((whole.empty() && fraction.empty()) || fraction.find('.') != std::string_view::npos) return std::nullopt;
  Wide part = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    part = (part + Wide{factor} * static_cast<unsigned>(*digit - '0')) / 10;
  }
  // Too many digits stay too large, for the caller to refuse.
  return Wide{whole.empty() ? 0 : to_number(whole).value_or(UINT64_MAX)} * factor + part;
}

std::optional<std::uint64_t> duration_factor(std::string_view name) {
  for (const std::span<const Unit> units : {std::span<const Unit>(shown_durations), {other_durations}}) {
    for (const Unit& unit : units) {
      if (unit.name == name) return unit.factor;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> size_factor(std::string_view typed) {
  std::string name(typed);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name.empty() || name == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(name[0]);
  const std::string rest = name.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
    return std::nullopt;
  }
  return std::uint64_t{1} << (10 * (power + 1));
}

UsageError bad_value(std::string_view flag, std::string_view text, std::string_view problem, std::string hint) {
  return {fmt::format("{}: '{}' {}", flag, text, problem), std::move(hint)};
}

Wide divide_rounding(Wide value, std::uint64_t by) { return (value + by / 2) / by; }

/// In the first unit that needs at most three digits, with a decimal below 10.
std::string format_scaled(std::uint64_t value, std::span<const Unit> units) {
  while (units.size() > 1 && divide_rounding(value, units[0].factor) >= 1000) units = units.subspan(1);
  const Unit& unit = units[0];
  const auto tenths = static_cast<std::uint64_t>(divide_rounding(Wide{value} * 10, unit.factor));
  if (tenths < 100 && tenths % 10 != 0) return fmt::format("{}.{} {}", tenths / 10, tenths % 10, unit.name);
  return fmt::format("{} {}", static_cast<std::uint64_t>(divide_rounding(value, unit.factor)), unit.name);
}

/// `convert` is gmtime_r or localtime_r.
std::string format_time(std::int64_t unix_ns, decltype(gmtime_r) convert, fmt::format_string<std::tm&> layout) {
  using namespace std::chrono;
  const std::time_t whole = floor<seconds>(nanoseconds(unix_ns)).count();
  std::tm parts{};
  convert(&whole, &parts);
  return fmt::format(layout, parts) +
         fmt::format(".{:03}", (floor<milliseconds>(nanoseconds(unix_ns)) - seconds(whole)).count());
}

}  // namespace

std::optional<std::uint64_t> to_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::uint64_t parse_duration_ns(std::string_view text, std::string_view flag) {
  std::string_view rest = trim(text);
  const bool is_bare = rest.find_first_not_of(number_characters) == std::string_view::npos;
  Wide total = 0;
  do {
    const std::string_view number = take_until(rest, rest.find_first_not_of(number_characters));
    const auto factor =
        is_bare ? second : duration_factor(trim(take_until(rest, rest.find_first_of(number_characters))));
    const auto ns = factor ? scale_decimal(number, *factor) : std::nullopt;
    if (!ns)
      throw bad_value(flag, text, "is not a duration", "give a number and a unit, as in 50us, 500ms, 2s, 5m or 1h");
    total += *ns;
    if (total > INT64_MAX) throw bad_value(flag, text, "is too long", "give less than 292 years");
  } while (!rest.empty());
  return static_cast<std::uint64_t>(total);
}

std::uint64_t parse_size(std::string_view text, std::string_view flag) {
  std::string_view rest = trim(text);
  const std::string_view number = take_until(rest, rest.find_first_not_of(number_characters));
  const auto factor = size_factor(trim(rest));
  const auto bytes = factor ? scale_decimal(number, *factor) : std::nullopt;
  if (!bytes) throw bad_value(flag, text, "is not a size", "give a number and a unit, as in 512K, 16M or 1G");
  if (*bytes > INT64_MAX) throw bad_value(flag, text, "is too large", "give a size such as 16M or 1G");
  return static_cast<std::uint64_t>(*bytes);
}

std::vector<std::uint32_t> parse_number_list(std::string_view text, std::string_view flag, std::uint32_t max) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  // Spaces separate too, as in the output of pidof and pgrep.
  for (const std::string_view item : split(text, ", \t\n")) {
    const std::size_t dash = item.find('-');
    const auto first = to_number(item.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : to_number(item.substr(dash + 1));
    if (!first || !last) throw bad_value(flag, item, "is not a number or a range", "give a list such as 3 or 0-3,7");
    if (*first > *last) throw bad_value(flag, item, "runs backwards", fmt::format("write {}-{}", *last, *first));
    if (*last > max) throw bad_value(flag, item, "is out of range", fmt::format("the most that it can be is {}", max));
    ranges.emplace_back(*first, *last);
  }
  if (ranges.empty()) throw UsageError(fmt::format("{}: the list is empty", flag), "give a list such as 3 or 0-3,7");

  std::sort(ranges.begin(), ranges.end());
  std::vector<std::uint32_t> numbers;
  std::uint64_t next = 0;
  for (const auto& [first, last] : ranges) {
    for (next = std::max(next, first); next <= last; ++next) numbers.push_back(static_cast<std::uint32_t>(next));
  }
  return numbers;
}

std::string format_duration(std::uint64_t ns) { return ns == 0 ? "0 s" : format_scaled(ns, shown_durations); }

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_bytes(std::uint64_t bytes) { return format_scaled(bytes, shown_sizes); }

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_percent(std::uint64_t part, std::uint64_t whole) {
  return fmt::format("{}%", whole == 0 ? 0 : static_cast<std::uint64_t>(divide_rounding(Wide{part} * 100, whole)));
}

std::string format_number_list(const std::vector<std::uint32_t>& numbers) {
  std::string text;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
    first = last + 1;
  }
  return text;
}

std::string format_iso_time(std::int64_t unix_ns) { return format_time(unix_ns, gmtime_r, "{:%FT%T}") + "Z"; }

std::string format_clock_time(std::int64_t unix_ns) { return format_time(unix_ns, localtime_r, "{:%T}"); }

}  // namespace waitscope
