#include "cli/flags/unwind_flag.hpp"

#include "base/error.hpp"

namespace waitscope {

Flag unwind_flag() {
  return {0,
          "unwind",
          "HOW",
          "fp walks stacks in the kernel (the default); dwarf copies each, costs more and cuts at 32 kB",
          {"fp", "dwarf"}};
}

Unwind read_unwind(const Arguments& arguments) {
  const std::string name = arguments.last("unwind").value_or("fp");
  if (name == "fp") return Unwind::frame_pointers;
  if (name == "dwarf") return Unwind::dwarf;
  throw UsageError("--unwind: '" + name + "' is not a way to walk stacks", "choose fp or dwarf");
}

}  // namespace waitscope
