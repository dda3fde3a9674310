#include "model/chain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace waitscope {
namespace {

/// Interpreters and templates, whose frames are the same whatever the program does.
bool is_scaffolding(std::string_view name) {
  constexpr auto starts = std::to_array<std::string_view>(
      {"_start", "_Py", "PyEval_", "PyObject_", "Py_", "Builtins_", "StubRoutines", "std::_Function_handler",
       "std::thread::", "void std::__invoke", "std::__invoke", "std::function::operator()", "__gthread_",
       "std::mutex::", "std::lock_guard", "std::unique_lock", "std::scoped_lock"});
  return name == "Interpreter" ||
         std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

}  // namespace

std::string short_symbol(std::string_view name) {
  constexpr std::string_view nowhere = "(anonymous namespace)::";
  std::string shown;
  for (std::size_t depth = 0; !name.empty(); name.remove_prefix(1)) {
    if (name.starts_with(nowhere)) name.remove_prefix(nowhere.size());
    if (name.empty()) break;
    const char next = name.front();
    const bool is_operator =
        shown.ends_with("operator") || shown.ends_with("operator<") || shown.ends_with("operator-");
    // Go writes a method as in net.(*conn).Read, and Rust as in <Conn as Read>::read.
    const bool opens =
        (next == '<' || next == '(') && (depth > 0 || (!is_operator && !shown.empty() && !shown.ends_with('.')));
    if (opens) ++depth;
    if (depth == 0) shown += next;
    if (depth > 0 && (next == '>' || next == ')')) --depth;
  }
  if (shown.ends_with(" const")) shown.resize(shown.size() - 6);
  return shown;
}

std::string in_new_home(const ChainLink& link, const ChainLink* before, const OwnerTable& owners) {
  const std::string home = owners.in_home(link.cgroup.value_or(""));
  return before != nullptr && owners.in_home(before->cgroup.value_or("")) == home ? "" : home;
}

std::string chain_text(const Chain& chain, const OwnerTable& owners) {
  std::vector<std::string> names;
  for (const ChainLink* before = nullptr; const ChainLink& link : chain) {
    names.push_back(terminal_safe(link.comm) + in_new_home(link, std::exchange(before, &link), owners));
  }
  if (chain.empty()) return "";
  return fmt::format("{}{}{}", fmt::join(names, " < "), chain.back().is_rival ? "" : ", ",
                     chain.back().is_rival ? "" : entry_of(chain.back().reason).key);
}

std::string code_text(const Stack& stack) {
  constexpr std::size_t shown = 3;
  std::vector<std::string> names;
  // Between a program's own functions and the innermost frame, there is only its runtime.
  const bool is_managed = std::ranges::any_of(
      stack.frames, [](const Frame& frame) { return frame.module == "[jit]" && !is_scaffolding(frame.name); });
  for (const bool in_kernel : {false, true}) {
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend() && names.size() < shown; ++frame) {
      if (frame->in_kernel != in_kernel || frame->name.empty() || is_in_runtime(*frame)) continue;
      if (is_managed && !names.empty() && frame->module != "[jit]") continue;
      if (!is_scaffolding(frame->name)) names.push_back(terminal_safe(short_symbol(frame->name)));
    }
    // The kernel's frames matter only for a thread that has no others, and how it goes to sleep says nothing.
    if (!names.empty() || stack.frames.empty() || !stack.frames.front().in_kernel ||
        stack.frames.back().name.find("schedule") != std::string::npos ||
        stack.frames.back().name.find("sleep") != std::string::npos)
      break;
  }
  return fmt::format("{}", fmt::join(names, " < "));
}

}  // namespace waitscope
