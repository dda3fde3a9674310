#include "formats/import/sorter.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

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

/// Where no thread can be started, the work is done as it is awaited.
constexpr auto aside_if_possible = std::launch::async | std::launch::deferred;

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

/// A stretch is opened only when its time has come, so few are open at once where the input is roughly in order.
class Sorter::Merge {
 public:
  /// `open` makes the cursor for the bytes between two offsets, given how many others are open.
  using Open = std::function<Cursor(std::uint64_t from, std::uint64_t to, std::size_t others)>;

  Merge(std::vector<Stretch> stretches, std::uint64_t end, Open open)
      : stretches_(std::move(stretches)), open_cursor_(std::move(open)), cursors_(stretches_.size()) {
    for (const Stretch& stretch : stretches_) closed_.push_back({stretch.first_ns, closed_.size()});
    std::sort(closed_.begin(), closed_.end());
    stretches_.push_back({0, end});
  }
  explicit Merge(Batch& batch)
      : Merge(std::exchange(batch.stretches, {}), std::exchange(batch.used, 0),
              [&batch](std::uint64_t from, std::uint64_t to, std::size_t /*others*/) {
                return Cursor({&batch.bytes[from], to - from});
              }) {}

  /// Gives the next records, with their heads: at least that many bytes, or all that are left.
  void fill(std::string& out, std::size_t least_bytes) {
    out.clear();
    while (out.size() < least_bytes && (!closed_.empty() || !open_.empty())) {
      Turn& turn = next_turn();
      Turn rival = closed_.empty() ? Turn{UINT64_MAX, SIZE_MAX} : closed_.back();
      if (open_.size() > 1) rival = std::max(rival, open_.front());
      std::unique_ptr<Cursor>& cursor = cursors_[turn.number];
      std::string_view record = cursor->peek();
      for (; !record.empty(); record = cursor->peek()) {
        turn.time_ns = sorted_head_at(&record.front()).time_ns;
        if (turn < rival || out.size() >= least_bytes) break;
        out += record;
        cursor->skip(record.size());
      }
      if (record.empty()) {
        cursor.reset();
        open_.pop_back();
      } else {
        std::push_heap(open_.begin(), open_.end());
      }
    }
  }

 private:
  /// The greatest comes first.
  struct Turn {
    std::uint64_t time_ns;
    std::size_t number;
    bool operator<(const Turn& other) const {
      return time_ns != other.time_ns ? time_ns > other.time_ns : number > other.number;
    }
  };

  /// Leaves it at the end of `open_`, outside the heap.
  Turn& next_turn() {
    if (closed_.empty() || (!open_.empty() && closed_.back() < open_.front())) {
      std::pop_heap(open_.begin(), open_.end());
      return open_.back();
    }
    const std::size_t number = closed_.back().number;
    cursors_[number] =
        std::make_unique<Cursor>(open_cursor_(stretches_[number].offset, stretches_[number + 1].offset, open_.size()));
    open_.push_back(closed_.back());
    closed_.pop_back();
    return open_.back();
  }

  std::vector<Stretch> stretches_;
  Open open_cursor_;
  std::vector<std::unique_ptr<Cursor>> cursors_;
  std::vector<Turn> closed_;  // sorted
  std::vector<Turn> open_;    // a heap
};

char* Sorter::make_room(std::uint64_t time_ns, std::size_t size) {
  if (filled_.used >= batch_bytes_) spill();
  auto& [bytes, used, stretches] = filled_;
  if (used == 0 || time_ns < last_ns_) stretches.push_back({time_ns, used});
  last_ns_ = time_ns;
  const std::size_t start = std::exchange(used, used + sizeof(SortedHead) + size);
  if (used > bytes.size()) bytes.resize(used + std::min(used, batch_bytes_ / 16));
  const SortedHead head{time_ns, static_cast<std::uint32_t>(size)};
  std::memcpy(&bytes[start], &head, sizeof(head));
  return bytes.data() + start + sizeof(head);
}

void Sorter::spill() {
  if (spilling_.valid()) spilling_.get();
  if (!file_) file_.emplace();
  std::swap(filled_, spilled_);
  spilling_ = std::async(aside_if_possible, [this] {
    Merge(spilled_).fill(merged_, SIZE_MAX);
    in_file_.push_back({sorted_head_at(merged_.data()).time_ns, file_->append(merged_)});
  });
}

void Sorter::play(const Take& take, const std::function<void(std::uint64_t, std::uint64_t)>& on_progress) {
  if (file_) spill();
  if (spilling_.valid()) spilling_.get();
  const auto open_in_file = [this](std::uint64_t from, std::uint64_t to, std::size_t others) {
    return Cursor(*file_, from, to, std::max<std::size_t>(batch_bytes_ / (others + 16), 4096));
  };
  Merge merge = file_ ? Merge(std::move(in_file_), file_->size(), open_in_file) : Merge(filled_);
  std::string played;
  const auto fill = [&] { merge.fill(merged_, batch_bytes_); };
  fill();
  for (std::uint64_t done = 0; !merged_.empty(); done += played.size()) {
    played.swap(merged_);
    std::future<void> filling = std::async(file_ ? aside_if_possible : std::launch::deferred, fill);
    for (std::string_view rest = played; !rest.empty();) {
      const SortedHead head = sorted_head_at(&rest.front());
      take(head.time_ns, rest.substr(sizeof(head), head.size));
      rest.remove_prefix(sizeof(head) + head.size);
    }
    filling.get();
    if (file_ && on_progress) on_progress(done, file_->size());
  }
}

}  // namespace waitscope::import
