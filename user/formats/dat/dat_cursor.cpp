#include "formats/dat/dat_cursor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/ftrace/paged_trace.hpp"

namespace waitscope::dat {

Error DatFile::damaged(std::string_view what) const {
  return {fmt::format("{} is damaged: {}", name, what), "copy it again, in binary mode"};
}

Error DatFile::cut_short() const {
  return {name + " is cut short or damaged: part of the description of its events lies past its end",
          "copy it again, or check that its recorder had finished writing it"};
}

void DatFile::charge(std::uint64_t bytes) {
  if (bytes > ftrace::max_description_bytes - described_bytes) {
    throw Error(fmt::format("{} has over {} MiB of formats, names and options, which is the limit", name,
                            ftrace::max_description_bytes >> 20U),
                "check that the file is not damaged");
  }
  described_bytes += bytes;
}

std::string_view DatCursor::bytes(std::uint64_t count) {
  if (const std::size_t held = buffer_.size() - next_; count > held) {
    if (!is_in_file_) throw file_.damaged("a section ends too soon");
    const std::uint64_t file_bytes = file_.store.size();
    if (count - held > file_bytes - std::min(offset_, file_bytes)) throw file_.cut_short();
    constexpr std::uint64_t least_read = 4096;
    const std::uint64_t wanted = std::max(count - held, least_read);
    file_.charge(wanted);
    const std::string more = file_.store.read(offset_, wanted);
    offset_ += more.size();
    buffer_.erase(0, std::exchange(next_, 0)).append(more);
    if (count > buffer_.size()) throw file_.cut_short();
  }
  next_ += count;
  return std::string_view(buffer_).substr(next_ - count, count);
}

void DatCursor::skip(std::uint64_t count) {
  const std::size_t held = std::min<std::uint64_t>(count, buffer_.size() - next_);
  next_ += held;
  offset_ += count - held;
}

std::string DatCursor::c_string() {
  constexpr std::size_t longest = 4096;
  std::string text;
  for (char c = bytes(1).front(); c != '\0'; c = bytes(1).front()) {
    if (text.size() == longest) throw file_.damaged("a name has no end");
    text += c;
  }
  return text;
}

ftrace::PageLayout DatCursor::page_layout() {
  if (c_string() != "header_page") throw file_.damaged("it does not describe its pages");
  const ftrace::PageLayout layout = ftrace::parse_header_page(sized<std::uint64_t>(), file_.name);
  if (c_string() != "header_event") throw file_.damaged("it does not describe its records");
  sized<std::uint64_t>();
  return layout;
}

void DatCursor::add_formats(const std::string& system, std::vector<ftrace::ListedFormat>& formats) {
  for (auto count = number<std::uint32_t>(); count > 0; --count) {
    file_.charge(sizeof(ftrace::ListedFormat) + system.size());
    formats.push_back({system, sized<std::uint64_t>()});
  }
}

void DatCursor::add_systems(std::vector<ftrace::ListedFormat>& formats) {
  for (auto count = number<std::uint32_t>(); count > 0; --count) add_formats(c_string(), formats);
}

}  // namespace waitscope::dat
