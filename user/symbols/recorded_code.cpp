#include "symbols/recorded_code.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <vector>

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "symbols/module.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_recorded_files_open = 256;
constexpr std::size_t most_recorded_name_bytes = std::size_t{16} << 20U;

/// Where `perf record` keeps what it has seen, and `perf archive` is unpacked.
std::string in_perfs_cache(const std::string& path) {
  const char* home = std::getenv("HOME");
  return fmt::format("{}/.debug/{}", home != nullptr ? home : "", path);
}

std::string running_kernels_build_id() {
  const std::string notes = read_small_file("/sys/kernel/notes").value_or("");
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  Elf64_Nhdr note{};
  for (std::size_t at = 0; at + sizeof(note) <= notes.size(); at += padded(note.n_descsz)) {
    std::memcpy(&note, &notes[at], sizeof(note));
    const bool is_id = note.n_type == NT_GNU_BUILD_ID && notes.compare(at + sizeof(note), 3, "GNU") == 0;
    at += sizeof(note) + padded(note.n_namesz);
    if (is_id && at < notes.size()) return hex_text(std::string_view(notes).substr(at, note.n_descsz));
  }
  return "";
}

/// A kallsyms file's functions, at the addresses that they had in a recording.
class RecordedKallsyms {
 public:
  explicit RecordedKallsyms(const RecordedKernel& kernel) {
    utsname running{};
    uname(&running);
    if (!kernel.build_id.empty() && read(in_perfs_cache("[kernel.kallsyms]/" + kernel.build_id + "/kallsyms"), kernel))
      return;
    // Without a build id, only the same random address shows that it is the same kernel.
    if (kernel.build_id.empty() ? kernel.release == running.release : kernel.build_id == running_kernels_build_id())
      read("/proc/kallsyms", kernel);
    if (kernel.build_id.empty() && slide_ != 0) functions_.clear();
  }

  Frame frame_at(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(functions_, address - slide_, {}, &Function::start);
    if (after == functions_.begin() || after == functions_.end() || (after - 1)->name.empty() ||
        address - slide_ - (after - 1)->start > largest_function_bytes) {
      return {.module = "[kernel]", .offset = address, .in_kernel = true};
    }
    const std::vector<std::string_view> words = split((after - 1)->name, "\t");
    return {std::string(words[0]), std::string(words.size() > 1 ? words[1] : "[kernel]"), 0, true};
  }

 private:
  static constexpr std::uint64_t largest_function_bytes = 1 << 18;

  struct Function {
    std::uint64_t start;
    std::string name;  // then a tab and its module; empty for data
  };

  bool read(const std::string& path, const RecordedKernel& kernel) {
    std::ifstream file(path);
    bool is_placed = false;
    for (std::string line; std::getline(file, line);) {
      std::uint64_t start = 0;
      const std::string_view rest(std::from_chars(line.data(), line.data() + line.size(), start, 16).ptr);
      // Those without privileges are shown zeros.
      if (start == 0 || rest.size() < 4 || rest[3] == '\t') continue;
      const std::string_view name = rest.substr(3);
      if (name == kernel.symbol) slide_ = kernel.address - start;
      is_placed |= name == kernel.symbol;
      const bool is_code = std::string_view("tTwW").find(rest[1]) != std::string_view::npos;
      // Each boot puts modules elsewhere.
      if (slide_ != 0 && name.ends_with(']')) continue;
      functions_.push_back({start, std::string(is_code && !name.ends_with("etext") ? name : "")});
    }
    // Of several names for one address, the last is taken: one with few underscores.
    std::ranges::sort(functions_, {}, [](const Function& function) {
      return std::tuple<std::uint64_t, std::size_t, const std::string&>(
          function.start, ~function.name.find_first_not_of('_'), function.name);
    });
    if (!is_placed) functions_.clear();
    return is_placed;
  }

  std::vector<Function> functions_;
  std::uint64_t slide_ = 0;
};

class LocalCodeNames final : public CodeNames {
 public:
  explicit LocalCodeNames(timespec recorded) : recorded_(recorded.tv_sec, recorded.tv_nsec) {}

  Frame frame_in(const RecordedFile& file, std::uint64_t offset) override {
    if (modules_.size() >= most_recorded_files_open || shared_.cached_bytes > most_recorded_name_bytes) {
      modules_.clear();
      shared_.cached_bytes = 0;
    }
    const auto [entry, is_new] = modules_.try_emplace(file);
    if (is_new) entry->second = find(file);
    if (!entry->second) return {.module = file.path, .offset = offset};
    const std::string& name = entry->second->name_at(offset);
    return {name, file.path, name.empty() ? entry->second->address_of(offset) : 0};
  }

  Frame frame_in(const RecordedKernel& kernel, std::uint64_t address) override {
    if (!kallsyms_) kallsyms_.emplace(kernel);
    return kallsyms_->frame_at(address);
  }

 private:
  /// perf notes build ids only of the files that its samples end in. A linker's new file often has the old one's inode.
  bool is_unchanged(const RecordedFile& file, const Fd& opened) const {
    const FileStamp stamp = stamp_of(opened);
    long generation = 0;
    const bool has_generations = file.generation != 0 && ioctl(opened.get(), FS_IOC_GETVERSION, &generation) == 0;
    return file.inode != 0 && stamp.inode == file.inode &&
           std::pair(stamp.modified_s, stamp.modified_ns) <= recorded_ &&
           (!has_generations || static_cast<std::uint32_t>(generation) == file.generation);
  }

  /// No names are better than those of another build.
  std::unique_ptr<Module> find(const RecordedFile& file) {
    const std::string& id = file.build_id;
    std::vector<std::string> paths;
    if (file.path.starts_with('/')) paths.push_back(file.path);
    if (id.size() > 2) {
      const std::string cached = in_perfs_cache(".build-id/" + id.substr(0, 2) + "/" + id.substr(2));
      paths.insert(paths.end(), {cached + "/elf", cached + "/vdso", cached});
    }
    for (const std::string& path : paths) {
      Fd opened = open_regular(path);
      if (!opened || (id.empty() && !is_unchanged(file, opened))) continue;
      auto module = std::make_unique<Module>(shared_, file.path, file.inode);
      module->hold(std::move(opened));
      // Older releases of perf pad a short id with zeros.
      const std::string found = module->build_id();
      if (id.empty() || (!found.empty() && id.starts_with(found))) return module;
    }
    return nullptr;
  }

  std::pair<std::int64_t, std::int64_t> recorded_;
  Module::Shared shared_{ElfReader(Appetite::large)};
  std::map<RecordedFile, std::unique_ptr<Module>> modules_;
  std::optional<RecordedKallsyms> kallsyms_;
};

}  // namespace

std::unique_ptr<CodeNames> make_code_names(const std::string& recording) {
  struct stat status{};
  const bool is_dated = stat(recording.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  return std::make_unique<LocalCodeNames>(is_dated ? status.st_mtim : timespec{INT64_MAX, 0});
}

}  // namespace waitscope
