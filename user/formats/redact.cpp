#include "formats/redact.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cerrno>
#include <unordered_map>

#include "abi/call_args.hpp"
#include "abi/call_signature.hpp"
#include "abi/event_fields.hpp"
#include "base/error.hpp"
#include "base/siphash.hpp"
#include "formats/redact_fields.hpp"
#include "formats/redact_functions.hpp"
#include "model/function_events.hpp"
#include "model/owner_table.hpp"
#include "model/reason_events.hpp"
#include "model/scope_names.hpp"
#include "model/stack.hpp"

namespace waitscope {
namespace {

/// Makes tokens under a key that is never stored.
class Tokens {
 public:
  Tokens() {
    if (getrandom(key_.data(), sizeof key_, 0) != sizeof key_) {
      throw errno_error("cannot make a key for --redact", errno, "allow the getrandom call");
    }
  }

  /// Ten characters, so that it fits where the kernel keeps a task's name.
  std::string name(std::string_view text) const {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
    std::string token(text.empty() ? 0 : 10, ' ');
    std::uint64_t hash = siphash(key_, text);
    for (char& letter : token) {
      letter = letters[hash % letters.size()];
      hash /= letters.size();
    }
    return token;
  }

  /// Small numbers stay, of either sign.
  std::uint64_t word(std::uint64_t value) const { return value + 0x1000 < 0x11000 ? value : identity(value) >> 17U; }

  /// Tells only which numbers are equal, and which are 0.
  std::uint64_t identity(std::uint64_t value) const {
    return value == 0 ? 0 : siphash(key_, {reinterpret_cast<const char*>(&value), sizeof value});
  }

  std::string wording(std::string_view text) const { return is_plain_wording(text) ? std::string(text) : name(text); }

  std::string path(std::string_view text) const {
    std::string tokens;
    for (;;) {
      const std::string_view part = text.substr(0, text.find('/'));
      tokens += part == "." || part == ".." ? std::string(part) : name(part);
      if (part.size() == text.size()) return tokens;
      tokens += '/';
      text.remove_prefix(part.size() + 1);
    }
  }

  /// The kernel's own file names stay, since they tell how to raise a limit.
  std::string limit_file(std::string_view text) const {
    constexpr auto files = std::to_array<std::string_view>(
        {"/cpu.max", "/cpu.cfs_quota_us", "/memory.max", "/memory.high", "/memory.limit_in_bytes",
         "/memory.memsw.limit_in_bytes", "/io.max", "/blkio.throttle.read_bps_device",
         "/blkio.throttle.write_bps_device", "/blkio.throttle.read_iops_device", "/blkio.throttle.write_iops_device",
         "/cgroup.freeze", "/freezer.state"});
    for (const std::string_view file : files) {
      if (text.ends_with(file)) return path(text.substr(0, text.size() - file.size())) + std::string(file);
    }
    return path(text);
  }

  /// Keeps what kind of thing a descriptor is open on, and that a socket has two ends.
  std::string descriptor(std::string_view text) const {
    constexpr auto kinds =
        std::to_array<std::string_view>({"pipe", "socket", "anon_inode", "TCP", "TCPv6", "UDP", "UDPv6", "UNIX",
                                         "UNIX-STREAM", "UNIX-DGRAM", "NETLINK", "namespace"});
    const std::string_view kind = text.substr(0, text.find(":["));
    if (!text.ends_with(']') || std::ranges::find(kinds, kind) == kinds.end()) return path(text);
    const std::string_view inside = text.substr(kind.size() + 2, text.size() - kind.size() - 3);
    const std::size_t arrow = inside.find("->");
    std::string tokens = std::string(kind) + ":[" + name(inside.substr(0, arrow));
    if (arrow != std::string_view::npos) tokens += "->" + name(inside.substr(arrow + 2));
    return tokens + "]";
  }

 private:
  SipKey key_{};
};

/// The kernel's and libc's names are public, and tell a lock from an idle wait.
bool has_public_name(const Frame& frame) {
  return (frame.in_kernel && frame.module == "[kernel]") || is_in_runtime(frame);
}

/// Makes each reason's record anew, so that tokens are whole, and no byte is left that is not a field's.
class ReasonRedactor {
 public:
  explicit ReasonRedactor(const Tokens& tokens) : tokens_(tokens) {}

  /// It is valid until the next call.
  TypedEvent redacted(const Event& event) {
    const auto& original = std::get<TypedEvent>(event.payload);
    if (const ReasonSpan* span = decoder_.decode(event)) {
      const TypedEvent made = encoder_.encode(without_secrets(*span), event.time_ns);
      if (is_laid_out_alike(*original.type, *made.type)) return {.type = original.type, .record = made.record};
    }
    blank_.resize(original.record.size());
    return {.type = original.type, .record = blank_};
  }

 private:
  ReasonSpan without_secrets(ReasonSpan span) const {
    Obstacle& on = span.on;
    // A sleep may be known only by its function, and that may be a module's.
    const bool names_hidden_frame = span.stack && std::ranges::any_of(span.stack->frames, [&](const Frame& frame) {
                                      return frame.in_kernel && frame.name == on.kind && !has_public_name(frame);
                                    });
    on.kind = names_hidden_frame ? tokens_.name(on.kind) : tokens_.wording(on.kind);
    on.name = span.form == ReasonSpan::Form::exec ? tokens_.name(on.name) : tokens_.descriptor(on.name);
    on.device = tokens_.wording(on.device);
    on.limit = tokens_.wording(on.limit);
    on.limit_file = tokens_.limit_file(on.limit_file);
    span.object = tokens_.identity(span.object);
    span.behind.comm = tokens_.name(span.behind.comm);
    span.behind.cgroup = tokens_.path(span.behind.cgroup);
    return span;
  }

  bool is_laid_out_alike(const EventType& theirs, const EventType& ours) {
    return theirs.big_endian == ours.big_endian &&
           their_layouts_.layout_of(theirs).fields == our_layouts_.layout_of(ours).fields;
  }

  const Tokens& tokens_;
  ReasonDecoder decoder_;
  std::uint32_t declared_ = 0;
  ReasonEncoder encoder_{[this](std::string name, const std::vector<DeclaredType::Field>& fields) {
    return DeclaredType(declared_++, std::move(name), fields);
  }};
  FieldReader their_layouts_;
  FieldReader our_layouts_;
  std::vector<std::byte> blank_;
};

/// The same for calls of functions.
class FunctionRedactor {
 public:
  explicit FunctionRedactor(const Tokens& tokens)
      : tokens_{[&](std::string_view text) { return tokens.name(text); },
                [&](std::uint64_t value) { return tokens.word(value); }} {}

  /// It is valid until the next call.
  TypedEvent redacted(const Event& event) {
    const auto& original = std::get<TypedEvent>(event.payload);
    if (const FunctionCall* told = decoder_.decode(event)) {
      redact_function_call(call_ = *told, tokens_);
      if (const auto made = rewriter_.rewrite(original, call_, event.time_ns)) return *made;
    }
    blank_.resize(original.record.size());
    return {.type = original.type, .record = blank_};
  }

 private:
  CallTokens tokens_;
  FunctionDecoder decoder_;
  FunctionRewriter rewriter_;
  FunctionCall call_;
  std::vector<std::byte> blank_;
};

class Redactor : public EventSink {
 public:
  Redactor(EventSink& sink, Scope narrower) : sink_(sink), narrower_(std::move(narrower)) {}

  void begin(const StreamHeader& original) override {
    StreamHeader header = original;
    header.machine.hostname = tokens_.name(header.machine.hostname);
    header.machine.version.clear();  // some builds sign it with a user and a host
    Scope& scope = header.scope;
    if (!narrower_.comms.empty()) scope.comms = narrower_.comms;
    if (!narrower_.cgroups.empty()) scope.cgroups = narrower_.cgroups;
    for (std::string& comm : scope.comms) {
      const CommPattern pattern = parse_comm_pattern(comm);
      comm = tokens_.name(pattern.text) + (pattern.is_prefix ? "*" : "");
    }
    for (std::string& cgroup : scope.cgroups) cgroup = tokens_.path(cgroup);
    for (const NameKind& kind : name_kinds) {
      if (!(narrower_.*kind.list).empty()) scope.*kind.list = narrower_.*kind.list;
      for (std::string& name : scope.*kind.list) name = tokens_.path(name);
    }
    for (std::string& word : scope.command) word = tokens_.path(word);
    sink_.begin(header);
  }

  void event(const Event& original) override {
    Event event = original;
    const auto* typed = std::get_if<TypedEvent>(&original.payload);
    if (typed != nullptr && !typed->record.empty() && holds_reasons(*typed->type)) {
      event.payload = reasons_.redacted(original);
    } else if (typed != nullptr && !typed->record.empty() && holds_function_calls(*typed->type)) {
      event.payload = functions_.redacted(original);
    } else {
      std::visit([&](auto& payload) { redact(payload); }, event.payload);
    }
    const StackRef stack = redacted(event.stack);
    event.stack = stack.get();
    sink_.event(event);
  }

  void end(std::uint64_t end_ns) override { sink_.end(end_ns); }

 private:
  // Each payload is listed, so that a new one does not compile until someone has decided what it gives away.
  void redact(OneOf<TaskFound, Switch, Wake, Migrate, Gap, Loss> auto& /*numbers*/) {}
  void redact(CallExit& exit) { exit.detail = redacted(exit.detail); }

  /// Other tracers keep every register, and a spare one often holds eight bytes of some name.
  void redact(CallEnter& entry) {
    entry.detail = redacted(entry.detail);
    entry.args = without_spare_registers(entry.call, entry.args);
    const Signature& signature = signature_of(entry.call);
    for (std::size_t index = 0; index < signature.count; ++index) {
      const Parameter& parameter = signature.parameters[index];
      const bool is_opaque = parameter.kind == ArgKind::pointer || parameter.kind == ArgKind::path ||
                             parameter.kind == ArgKind::mode ||
                             (parameter.kind == ArgKind::word && parameter.name != "flags");
      if (is_opaque) entry.args[index] = tokens_.word(entry.args[index]);
    }
  }

  void redact(TaskUpdate& update) {
    task_ = *update.task;
    task_.in_scope = task_.in_scope && narrower_.has_task(task_);
    task_.comm = tokens_.name(task_.comm);
    task_.process_comm = tokens_.name(task_.process_comm);
    task_.cgroup = tokens_.path(task_.cgroup);
    task_.owner.reset();
    update.task = &task_;
  }

  void redact(OwnerUpdate& update) {
    const auto& [pod_namespace, pod, container] = update.cgroup->owner;
    owned_ = {tokens_.path(update.cgroup->path),
              {tokens_.name(pod_namespace), tokens_.name(pod), tokens_.name(container)}};
    update.cgroup = &owned_;
  }

  void redact(Throttle& throttle) {
    limit_ = *throttle.limit;
    limit_.cgroup = tokens_.path(limit_.cgroup);
    limit_.file = tokens_.limit_file(limit_.file);
    throttle.limit = &limit_;
  }

  const CallDetail* redacted(const CallDetail* original) {
    if (original == nullptr) return nullptr;
    detail_ = *original;
    for (ArgText& text : detail_.texts) {
      text.text = text.kind == ArgText::Kind::path ? tokens_.path(text.text) : tokens_.descriptor(text.text);
    }
    detail_.written_args = tokens_.name(detail_.written_args);
    return &detail_;
  }

  StackRef redacted(const Stack* original) {
    constexpr std::size_t max_remembered_bytes = std::size_t{16} << 20U;
    if (original == nullptr) return nullptr;
    if (stacks_.bytes() > max_remembered_bytes) {
      redacted_stacks_.clear();
      stacks_ = {};
    }
    StackRef& remembered = redacted_stacks_[original->hash];
    if (remembered) return remembered;
    std::vector<Frame> frames(original->frames.begin(), original->frames.end());
    for (Frame& frame : frames) {
      if (has_public_name(frame)) {
        frame.module.erase(0, frame.module.rfind('/') + 1);
        continue;
      }
      frame.name = tokens_.name(frame.name);
      frame.module = tokens_.path(frame.module).substr(0, max_frame_text_bytes);
    }
    return remembered = stacks_.intern(frames, original->cut);
  }

  /// A task's name, such as kworker/0:1, must get the token that it has in the task table.
  std::string field_token(const FieldValue& field) const {
    const bool is_path = field.kind == FieldValue::Kind::string && !field.name.ends_with("comm");
    return is_path ? tokens_.path(field.text) : tokens_.name(field.text);
  }

  void redact(TypedEvent& tracepoint) {
    std::span<const FieldValue> fields = decoder_.fields(tracepoint);
    bytes_.clear();
    if (tracepoint.record.empty()) {
      for (const FieldValue& field : genuine_fields(tracepoint, fields)) {
        if (!bytes_.empty()) bytes_ += ' ';
        bytes_ += std::string(field.name) + "=" + (field.is_number() ? field.to_string() : field_token(field));
      }
      if (bytes_.empty()) bytes_ = tokens_.name(tracepoint.text);
      tracepoint.text = bytes_;
      return;
    }
    // A record that cannot be taken apart may hold anything.
    if (!fields.empty())
      bytes_.assign(reinterpret_cast<const char*>(tracepoint.record.data()), tracepoint.record.size());
    bytes_.resize(tracepoint.record.size());
    for (const FieldValue& field : fields) {
      if (field.size == 0 || std::size_t{field.offset} + field.size > bytes_.size()) continue;
      if (field.is_number()) {
        // A call's own tracepoint has its registers, whether it uses them or not.
        if (tracepoint.type->name.starts_with("sys_enter_") && tokens_.word(field.number) != field.number) {
          bytes_.replace(field.offset, field.size, field.size, '\0');
        }
        continue;
      }
      std::string token = field_token(field);
      token.resize(field.size);
      if (field.kind == FieldValue::Kind::string) token.back() = '\0';
      bytes_.replace(field.offset, field.size, token);
    }
    tracepoint.record = std::as_bytes(std::span(bytes_));
    tracepoint.text = {};
  }

  EventSink& sink_;
  Scope narrower_;
  Tokens tokens_;
  ReasonRedactor reasons_{tokens_};
  FunctionRedactor functions_{tokens_};
  FieldReader decoder_;
  StackTable stacks_;
  std::unordered_map<std::uint64_t, StackRef> redacted_stacks_;  // by the original's hash
  // What the event that is being passed on points to.
  Task task_;
  OwnedCgroup owned_;
  Limit limit_;
  CallDetail detail_;
  std::string bytes_;
};

}  // namespace

std::unique_ptr<EventSink> make_redactor(EventSink& sink, Scope narrower) {
  return std::make_unique<Redactor>(sink, std::move(narrower));
}

Scope without_names(Scope scope) {
  scope.comms.clear();
  scope.cgroups.clear();
  for (const NameKind& kind : name_kinds) (scope.*kind.list).clear();
  return scope;
}

}  // namespace waitscope
