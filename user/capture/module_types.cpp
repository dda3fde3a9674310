// Where the kernel lacks a type or function that the probes can do without, libbpf looks for it in the modules. Listing
// those takes CAP_SYS_ADMIN, and before 1.3 it fails the whole load if that is refused. The linker sends it here.
#include <cerrno>
#include <cstdint>

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming): the linker's names
extern "C" int __real_bpf_btf_get_next_id(std::uint32_t after, std::uint32_t* next);

extern "C" int __wrap_bpf_btf_get_next_id(std::uint32_t after, std::uint32_t* next) {
  const int result = __real_bpf_btf_get_next_id(after, next);
  if (result != -EPERM) return result;
  errno = ENOENT;
  return -ENOENT;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-identifier-naming)
