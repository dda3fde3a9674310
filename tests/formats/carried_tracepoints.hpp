#pragma once

#include <cstdint>
#include <string>

#include "abi/typed_event.hpp"

namespace waitscope::test {

/// A number of each sign, a fixed string and a dynamic one.
inline EventType disk_format(
    const std::string& print = R"x("%s %s: %d at %llu", REC->op, __get_str(path), REC->error, REC->sector)x") {
  return {.system = "disk",
          .name = "disk_done",
          .text =
              "name: disk_done\nID: 300\nformat:\n"
              "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
              "\tfield:unsigned long long sector;\toffset:8;\tsize:8;\tsigned:0;\n"
              "\tfield:__data_loc char[] path;\toffset:16;\tsize:4;\tsigned:0;\n"
              "\tfield:int error;\toffset:20;\tsize:4;\tsigned:1;\n"
              "\tfield:char op[8];\toffset:24;\tsize:8;\tsigned:0;\n\nprint fmt: " +
              print + "\n"};
}

inline std::string disk_record(const std::string& path, std::int32_t error = -5) {
  const struct {
    std::uint64_t common = ~0ULL;
    std::uint64_t sector = 1ULL << 40U;
    std::uint32_t place;
    std::int32_t error;
  } fixed{.place = static_cast<std::uint32_t>((path.size() + 1) << 16U | 32U), .error = error};
  return std::string(reinterpret_cast<const char*>(&fixed), sizeof(fixed)) + std::string("read\0\0\0\0", 8) + path +
         '\0';
}

inline TypedEvent carried(const EventType& format, const std::string& record) {
  return {.type = &format, .record = std::as_bytes(std::span(record))};
}

}  // namespace waitscope::test
