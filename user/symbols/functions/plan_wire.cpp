#include "symbols/functions/plan_wire.hpp"

#include <algorithm>
#include <protozero/buffer_string.hpp>
#include <protozero/exception.hpp>
#include <protozero/varint.hpp>
#include <type_traits>

#include "model/stack.hpp"

namespace waitscope {
namespace {

/// In all lists of a plan together. An element takes far more memory than it takes bytes of the message.
constexpr std::uint64_t max_wire_elements = 4 << 20;
constexpr std::size_t max_wire_text_bytes = 64 << 10;

/// Writes or reads values as varints, without tags: both ends are the same program.
class PlanWire {
 public:
  PlanWire() = default;
  explicit PlanWire(std::string_view bytes) : is_reading_(true), rest_(bytes) {}

  template <typename... Values>
  void pass(Values&... values) {
    (pass_one(values), ...);
  }
  std::string take() { return std::move(written_); }
  bool is_used_up() const { return rest_.empty(); }

 private:
  std::uint64_t pass_number(std::uint64_t number) {
    if (!is_reading_) {
      protozero::add_varint_to_buffer(&written_, number);
      return number;
    }
    const char* at = rest_.data();
    number = protozero::decode_varint(&at, at + rest_.size());
    rest_.remove_prefix(static_cast<std::size_t>(at - rest_.data()));
    return number;
  }

  std::size_t pass_count(std::size_t count) {
    count = pass_number(count);
    if (is_reading_ && (count > rest_.size() || (elements_ += count) > max_wire_elements)) throw protozero::exception();
    return count;
  }

  template <typename Number>
    requires std::is_scalar_v<Number>
  void pass_one(Number& value) {
    value = static_cast<Number>(
        protozero::decode_zigzag64(pass_number(protozero::encode_zigzag64(static_cast<std::int64_t>(value)))));
  }

  void pass_one(std::string& text) {
    const std::size_t size = pass_number(std::min(text.size(), max_wire_text_bytes));
    if (!is_reading_) {
      written_.append(text, 0, size);
      return;
    }
    if (size > std::min(rest_.size(), max_wire_text_bytes)) throw protozero::exception();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  template <typename Element>
  void pass_one(std::vector<Element>& list) {
    const std::size_t count = pass_count(list.size());
    for (std::size_t i = 0; i < count; ++i) pass_one(is_reading_ ? list.emplace_back() : list[i]);
  }

  void pass_one(FieldType& type) {
    std::vector<std::pair<std::uint64_t, std::string>> names(type.enumerators.begin(), type.enumerators.end());
    pass(type.kind, type.bytes, names);
    type.enumerators.insert(names.begin(), names.end());
  }

  void pass_one(ProbeSite& site) {
    auto role = static_cast<std::uint8_t>(site.role);
    pass(site.offset, site.semaphore, site.landing, site.order, role, site.flags, site.frame_register,
         site.frame_offset, site.copy, site.steps);
    if (role > SITE_MARK) throw protozero::exception();
    site.role = static_cast<site_role>(role);
  }

  void pass_one(FunctionPlan& it) {
    pass(it.name, it.signature, it.target, it.refusal, it.inlined_copies, it.missed_copies, it.turn_offset, it.sites,
         it.landing_steps, it.field_types);
  }
  void pass_one(std::pair<std::uint64_t, std::string>& it) { pass(it.first, it.second); }
  void pass_one(field_step& it) { pass(it.op, it.field, it.size, it.shift, it.operand); }
  void pass_one(FieldProblem& it) { pass(it.field, it.cause, it.hint); }
  void pass_one(FilePlan& it) { pass(it.functions, it.matches, it.nearest, it.problems, it.trouble, it.has_symbols); }
  void pass_one(FunctionTarget& it) { pass(it.kind, it.typed, it.path, it.pattern, it.end_name); }
  void pass_one(FieldQuery& it) { pass(it.label, it.expression, it.at_exit, it.allowed, it.operand); }
  void pass_one(PlanRequest& it) { pass(it.query.targets, it.query.fields, it.lists_only); }

  bool is_reading_ = false;
  std::string_view rest_;
  std::uint64_t elements_ = 0;
  std::string written_;
};

bool are_sound_steps(const std::vector<field_step>& steps) {
  return steps.size() <= MAX_FIELD_STEPS && std::ranges::all_of(steps, [](const field_step& step) {
           return step.op != STEP_END && step.op <= STEP_REQUIRE && step.field < MAX_FIELDS;
         });
}

bool is_sound_function(const FunctionPlan& function, const FunctionQuery& query) {
  const auto is_sound_site = [](const ProbeSite& site) {
    return site.frame_register < SITE_REGISTERS && are_sound_steps(site.steps);
  };
  const auto is_sound_type = [](const FieldType& type) { return type.kind <= FieldReading::Kind::enumerator; };
  return function.target < query.targets.size() && function.name.size() <= max_frame_text_bytes &&
         (function.refusal.empty() || function.sites.empty()) && function.field_types.size() == query.fields.size() &&
         std::ranges::all_of(function.field_types, is_sound_type) && are_sound_steps(function.landing_steps) &&
         std::ranges::all_of(function.sites, is_sound_site);
}

}  // namespace

std::string encode_plan_request(PlanRequest request) {
  PlanWire wire;
  wire.pass(request);
  return wire.take();
}

PlanRequest decode_plan_request(std::string_view bytes) {
  PlanRequest request;
  PlanWire(bytes).pass(request);
  return request;
}

std::string encode_file_plan(FilePlan plan) {
  PlanWire wire;
  wire.pass(plan);
  return wire.take();
}

std::optional<FilePlan> decode_file_plan(std::string_view bytes, const FunctionQuery& query) {
  FilePlan plan;
  PlanWire wire(bytes);
  try {
    wire.pass(plan);
  } catch (const protozero::exception&) {
    return {};
  }
  const bool is_sound =
      wire.is_used_up() && plan.functions.size() <= FilePlan::max_functions &&
      std::ranges::all_of(plan.functions, [&](const FunctionPlan& it) { return is_sound_function(it, query); }) &&
      std::ranges::all_of(plan.problems, [&](const FieldProblem& it) { return it.field < query.fields.size(); });
  return is_sound ? std::optional(std::move(plan)) : std::nullopt;
}

}  // namespace waitscope
