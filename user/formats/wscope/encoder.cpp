#include "formats/wscope/encoder.hpp"

#include <zstd.h>

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/wscope/events_encoder.hpp"

namespace waitscope::wscope {
namespace {

constexpr int compression_level = 1;
constexpr std::uint64_t max_block_ns = 1'000'000'000;
/// Past this a frame ends early, so that compressing one never keeps the rings waiting for long.
constexpr std::size_t full_frame_bytes = std::size_t{256} << 10U;
constexpr std::uint64_t checkpoint_events_per_task = 64;

/// Compresses messages, and hands them on behind their labels.
class BlockPacker {
 public:
  explicit BlockPacker(BlockSink sink) : sink_(std::move(sink)) {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, compression_level);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  void pack(Label label, std::string_view message) {
    const std::size_t bound = ZSTD_compressBound(message.size());
    if (bound > max_frame_bytes) {
      throw Error("an event of " + format_bytes(message.size()) + " is too large for a .wscope",
                  "check that the input is not damaged");
    }
    block_.resize(std::max(block_.size(), label_bytes + bound));
    if (!message.empty()) {
      const std::size_t size =
          ZSTD_compress2(context_.get(), &block_[label_bytes], bound, message.data(), message.size());
      if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // with room for the bound, nothing else can fail
      label.frame_bytes = static_cast<std::uint32_t>(size);
    }
    write_label(label, block_.data());
    sink_(label, {block_.data(), label.block_bytes()});
  }

 private:
  BlockSink sink_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string block_;
};

Label label_at(BlockKind kind, std::uint64_t time_ns, std::uint64_t events_before) {
  return {.kind = kind, .first_ns = time_ns, .last_ns = time_ns, .events_before = events_before};
}

/// Nothing can be read without the header, so it is there twice.
void pack_opening(BlockPacker& packer, const Header& header) {
  std::string message;
  encode_header(message, header);
  const Label label = label_at(BlockKind::header, header.stream.start_ns, header.events_before);
  packer.pack(label, message);
  packer.pack(label, message);
}

}  // namespace

class Encoder::State {
 public:
  State(BlockSink sink, EncoderOptions options)
      : packer_(std::move(sink)), options_(options), events_(threads_, stacks_, options.frame_events) {}

  void begin(const StreamHeader& header) {
    header_.stream = header;
    flushed_ns = last_ns_ = header.start_ns;
    threads_.begin(header);
    pack_opening(packer_, header_);
  }

  void event(const Event& event) {
    if (event.synthetic) return;
    const std::uint64_t time_ns = std::max(event.time_ns, last_ns_);
    if (events_.count() > 0 && time_ns - first_event_ns_ >= max_block_ns) flush(time_ns);
    if (events_.count() == 0) first_event_ns_ = time_ns;
    events_.add(event, time_ns - std::exchange(last_ns_, time_ns));
    threads_.apply(event);
    const bool is_large = events_.loose_bytes() >= full_frame_bytes || stacks_.is_full();
    if (events_.count() >= options_.frame_events || is_large) flush(0);
  }

  void end(std::uint64_t end_ns) {
    if (events_.count() > 0) pack_events(0);
    packer_.pack(label_at(BlockKind::end, std::max({end_ns, last_ns_, flushed_ns}), events_before_), {});
  }

  void flush(std::uint64_t now_ns) {
    pack_events(now_ns);
    const std::uint64_t spacing =
        std::max(options_.checkpoint_events, checkpoint_events_per_task * threads_.threads().size());
    if (events_before_ - checkpointed_events_ >= spacing) checkpoint();
  }

  void checkpoint() {
    if (events_.count() > 0) pack_events(0);
    checkpointed_events_ = events_before_;
    encode_header(message_, header_);
    pack_message(label_at(BlockKind::header, last_ns_, events_before_));

    stacks_.start_table();
    std::uint32_t part = 0;
    std::string entry;
    threads_.forget_old_owners(last_ns_);
    for (const OwnerTable::Entry& named : threads_.owners().entries()) {
      if (message_.size() >= full_frame_bytes) pack_checkpoint(part++, false);
      entry.clear();
      encode_extra(entry, *named);
      protozero::pbf_writer(message_).add_message(static_cast<std::uint32_t>(CheckpointField::owners), entry);
    }
    for (const KnownThread* thread : threads_.named_threads()) {
      if (message_.size() + stacks_.pending_bytes() >= full_frame_bytes || stacks_.is_full()) {
        pack_checkpoint(part++, false);
      }
      entry.clear();
      encode_task(entry, thread->task);
      encode_task_state(entry, threads_.as_found(*thread), thread->cpu, stacks_.number_of(thread->stack.get()));
      protozero::pbf_writer(message_).add_message(static_cast<std::uint32_t>(CheckpointField::threads), entry);
    }
    pack_checkpoint(part, true);
  }

  StreamState& threads() { return threads_; }

  std::uint64_t flushed_ns = 0;

 private:
  void pack_message(const Label& label) {
    packer_.pack(label, message_);
    message_.clear();
  }

  void pack_events(std::uint64_t now_ns) {
    // Times go on from the last event, not from `now_ns`, so that an event that comes late still keeps its own.
    flushed_ns = std::max({flushed_ns, last_ns_, now_ns});
    const Label label{.first_ns = std::exchange(block_start_ns_, last_ns_).value_or(header_.stream.start_ns),
                      .last_ns = flushed_ns,
                      .events_before = events_before_,
                      .event_count = events_.count()};
    events_before_ += events_.count();
    events_.finish(message_);
    pack_message(label);
  }

  void pack_checkpoint(std::uint32_t part, bool is_last) {
    stacks_.finish(message_, static_cast<std::uint32_t>(CheckpointField::stack_table));
    protozero::pbf_writer message(message_);
    message.add_uint32(static_cast<std::uint32_t>(CheckpointField::part), part);
    message.add_bool(static_cast<std::uint32_t>(CheckpointField::is_last), is_last);
    pack_message(label_at(BlockKind::checkpoint, last_ns_, events_before_));
  }

  BlockPacker packer_;
  EncoderOptions options_;
  Header header_;
  StreamState threads_;
  StacksEncoder stacks_;
  EventsEncoder events_;
  std::string message_;
  std::optional<std::uint64_t> block_start_ns_;  // of the last event of the block before
  std::uint64_t first_event_ns_ = 0;
  std::uint64_t last_ns_ = 0;
  std::uint64_t events_before_ = 0;
  std::uint64_t checkpointed_events_ = 0;
};

Encoder::Encoder(BlockSink sink, EncoderOptions options) : state_(std::make_unique<State>(std::move(sink), options)) {}

Encoder::~Encoder() = default;

void Encoder::begin(const StreamHeader& header) { state_->begin(header); }

void Encoder::event(const Event& event) { state_->event(event); }

void Encoder::end(std::uint64_t end_ns) { state_->end(end_ns); }

void Encoder::flush(std::uint64_t now_ns) { state_->flush(now_ns); }

void Encoder::checkpoint() { state_->checkpoint(); }

std::uint64_t Encoder::flushed_ns() const { return state_->flushed_ns; }

StreamState& Encoder::threads() { return state_->threads(); }

void write_opening(const BlockSink& sink, const StreamHeader& header, const Label& next) {
  Header opening{header, next.events_before};
  opening.stream.start_ns = next.first_ns;
  opening.stream.start_unix_ns = header.unix_ns(next.first_ns);
  BlockPacker packer(sink);
  pack_opening(packer, opening);
}

void write_end(const BlockSink& sink, const Label& last) {
  BlockPacker(sink).pack(label_at(BlockKind::end, last.last_ns, last.events_before + last.event_count), {});
}

}  // namespace waitscope::wscope
