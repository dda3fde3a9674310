#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// Decimal digits and nothing else; null for other text, or on overflow.
std::optional<std::uint64_t> to_number(std::string_view text);

// The parsers throw a UsageError that names `flag`.

/// "500ms", "1.5s", "2h", "1m30s"; a bare number is seconds. The result fits an int64_t.
std::uint64_t parse_duration_ns(std::string_view text, std::string_view flag);
/// "64K", "4MiB", "1.5GB", all in powers of 1024; a bare number is bytes.
std::uint64_t parse_size(std::string_view text, std::string_view flag);
/// "0-3,7", sorted and without repeats. Refuses numbers above `max`.
std::vector<std::uint32_t> parse_number_list(std::string_view text, std::string_view flag, std::uint32_t max);

/// "850 ns", "3 us", "4.1 s", "236 s", "25 min", "2.5 h"; zero is "0 s".
std::string format_duration(std::uint64_t ns);
/// "65,476".
std::string format_count(std::uint64_t count);
/// "1 wait", "2,000 waits".
std::string counted(std::uint64_t count, std::string_view noun);
/// "512 B", "9.8 MB", in powers of 1000.
std::string format_bytes(std::uint64_t bytes);
/// "41%", to the nearest; "0%" of nothing.
std::string format_percent(std::uint64_t part, std::uint64_t whole);
/// "0-3,7", from sorted numbers.
std::string format_number_list(const std::vector<std::uint32_t>& numbers);
/// "2026-12-25T10:00:05.000Z".
std::string format_iso_time(std::int64_t unix_ns);
/// "10:00:03.114", in the local zone.
std::string format_clock_time(std::int64_t unix_ns);

}  // namespace waitscope
