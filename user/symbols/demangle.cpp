#include "symbols/demangle.hpp"

#include <csetjmp>
#include <cstring>

#include "model/stack.hpp"

// Otherwise libiberty declares a `basename` that conflicts with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace waitscope {
namespace {

struct DemangledText {
  std::string text;
  std::jmp_buf full;
};

/// Back references let a short name stand for terabytes. The demanglers keep their state on the stack, so it is
/// safe to jump out of them.
void append_demangled(const char* piece, std::size_t size, void* target) {
  auto& out = *static_cast<DemangledText*>(target);
  out.text.append(piece, size);
  if (out.text.size() >= max_frame_text_bytes) std::longjmp(out.full, 1);
}

bool run_demangler(decltype(cplus_demangle_v3_callback)* demangler, const char* symbol, int options,
                   DemangledText& out) {
  out.text.clear();
  if (setjmp(out.full) != 0) return true;
  return demangler(symbol, options, append_demangled, &out) != 0 && !out.text.empty();
}

std::string demangled(const std::string& symbol, int options) {
  DemangledText out;
  // Rust's older names are valid C++ names too.
  const bool known = run_demangler(rust_demangle_callback, symbol.c_str(), DMGL_NO_OPTS, out) ||
                     run_demangler(cplus_demangle_v3_callback, symbol.c_str(), options, out);
  return (known ? out.text : symbol).substr(0, max_frame_text_bytes);
}

}  // namespace

std::string demangle(const std::string& symbol) { return demangled(symbol, DMGL_NO_OPTS); }

std::string demangle_with_parameters(const std::string& symbol) { return demangled(symbol, DMGL_PARAMS); }

}  // namespace waitscope
