#include "formats/import/sorter.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>

namespace waitscope::import {
namespace {

struct [[gnu::packed]] SortedHead {
  std::uint64_t time_ns;
  std::uint32_t size;
};

SortedHead sorted_head_at(const char* bytes) {
  SortedHead head{};
  std::memcpy(&head, bytes, sizeof(head));
  return head;
}

}  // namespace

/// Steps through one stretch.
class Sorter::Cursor {
 public:
  explicit Cursor(std::string_view stretch) : rest_(stretch) {}
  Cursor(const SpoolFile& file, std::uint64_t from, std::uint64_t to, std::size_t read_bytes)
      : file_(&file), next_(from), end_(to), read_bytes_(read_bytes) {}

  /// With its head. Empty after the last.
  std::string_view peek() {
    if (rest_.size() < sizeof(SortedHead) && !read(sizeof(SortedHead))) return {};
    const std::size_t size = sizeof(SortedHead) + sorted_head_at(&rest_.front()).size;
    if (rest_.size() < size) read(size);
    return rest_.substr(0, size);
  }
  void skip(std::size_t size) { rest_.remove_prefix(size); }

 private:
  bool read(std::size_t least) {
    if (next_ == end_) return false;
    next_ -= rest_.size();
    buffer_.resize(std::min<std::uint64_t>(std::max(least, read_bytes_), end_ - next_));
    file_->pread(next_, buffer_);
    next_ += buffer_.size();
    rest_ = {buffer_.data(), buffer_.size()};
    return true;
  }

  std::string_view rest_;
  const SpoolFile* file_ = nullptr;
  std::uint64_t next_ = 0;
  std::uint64_t end_ = 0;
  std::size_t read_bytes_ = 0;
  std::vector<char> buffer_;
};

void Sorter::add(std::uint64_t time_ns, std::initializer_list<std::string_view> parts) {
  SortedHead head{time_ns, 0};
  for (const std::string_view part : parts) head.size += static_cast<std::uint32_t>(part.size());
  if (used_ >= batch_bytes_) spill();
  if (used_ == 0 || time_ns < last_ns_) in_batch_.push_back({time_ns, used_});
  last_ns_ = time_ns;
  const std::size_t end = used_ + sizeof(head) + head.size;
  if (end > batch_.size()) batch_.resize(end + std::min(end, batch_bytes_ / 16));
  std::memcpy(&batch_[used_], &head, sizeof(head));
  used_ += sizeof(head);
  for (const std::string_view part : parts) used_ += part.copy(batch_.data() + used_, part.size());
}

/// A stretch is opened only when its time has come, so few are open at once where the input is roughly in order.
template <typename Visit>
void Sorter::merge(std::vector<Stretch>& stretches, bool in_file, const Visit& visit) {
  struct Turn {
    std::uint64_t time_ns;
    std::size_t number;
    bool operator<(const Turn& other) const {
      return time_ns != other.time_ns ? time_ns > other.time_ns : number > other.number;
    }
  };
  std::vector<Turn> closed;  // the first last
  for (const Stretch& stretch : stretches) closed.push_back({stretch.first_ns, closed.size()});
  std::sort(closed.begin(), closed.end());
  stretches.push_back({0, in_file ? file_->size() : used_});
  std::vector<std::optional<Cursor>> cursors(closed.size());
  std::vector<Turn> open;  // a heap
  while (!closed.empty() || !open.empty()) {
    if (!closed.empty() && (open.empty() || open.front() < closed.back())) {
      const std::size_t number = closed.back().number;
      const std::uint64_t from = stretches[number].offset;
      const std::uint64_t to = stretches[number + 1].offset;
      const std::size_t read_bytes = std::max<std::size_t>(batch_bytes_ / (open.size() + 16), 4096);
      cursors[number] = in_file ? Cursor(*file_, from, to, read_bytes) : Cursor({&batch_[from], to - from});
      open.push_back(closed.back());
      closed.pop_back();
    } else {
      std::pop_heap(open.begin(), open.end());
    }
    Turn& turn = open.back();
    Turn rival = closed.empty() ? Turn{UINT64_MAX, SIZE_MAX} : closed.back();
    if (open.size() > 1) rival = std::max(rival, open.front());
    Cursor& cursor = *cursors[turn.number];
    std::string_view record = cursor.peek();
    for (; !record.empty(); record = cursor.peek()) {
      turn.time_ns = sorted_head_at(&record.front()).time_ns;
      if (turn < rival) break;
      visit(turn.time_ns, record);
      cursor.skip(record.size());
    }
    if (record.empty()) {
      cursors[turn.number].reset();
      open.pop_back();
    } else {
      std::push_heap(open.begin(), open.end());
    }
  }
  stretches.clear();
}

void Sorter::spill() {
  if (!file_) file_.emplace();
  in_file_.push_back({std::ranges::min(in_batch_, {}, &Stretch::first_ns).first_ns, file_->size()});
  merged_.clear();
  merged_.reserve(used_);
  merge(in_batch_, false, [&](std::uint64_t /*time_ns*/, std::string_view record) { merged_ += record; });
  file_->append(merged_);
  used_ = 0;
}

void Sorter::play(const Take& take, const std::function<void(std::uint64_t, std::uint64_t)>& on_progress) {
  if (file_) spill();
  std::uint64_t done = 0;
  std::uint64_t told = 0;
  merge(file_ ? in_file_ : in_batch_, file_.has_value(), [&](std::uint64_t time_ns, std::string_view record) {
    take(time_ns, record.substr(sizeof(SortedHead)));
    done += record.size();
    if (done - told > batch_bytes_ && file_ && on_progress) on_progress(told = done, file_->size());
  });
}

}  // namespace waitscope::import
