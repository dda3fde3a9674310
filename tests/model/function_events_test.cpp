#include "model/function_events.hpp"

#include <gtest/gtest.h>

#include <bit>

namespace waitscope {
namespace {

class FunctionEvents : public testing::Test {
 protected:
  static FunctionCall only_ran(std::string function) {
    FunctionCall call{.function = std::move(function), .start_ns = 1000, .end_ns = 1700};
    call.time_ns[STATE_RUNNING] = call.reasons_ns[index_of(Reason::running)] = 700;
    return call;
  }
  Event told(const FunctionCall& call, std::uint64_t now_ns = 5000) {
    return {now_ns, 0, 1, encoder_.encode(call, now_ns)};
  }
  void expect_to_survive(const FunctionCall& call) {
    const FunctionCall* decoded = decoder_.decode(told(call));
    ASSERT_NE(decoded, nullptr);
    EXPECT_TRUE(*decoded == call) << call.function;
  }

  std::uint32_t declared_ = 0;
  FunctionEncoder encoder_{
      [this](std::string name, const auto& fields) { return DeclaredType(declared_++, std::move(name), fields); }};
  FunctionDecoder decoder_;
};

TEST_F(FunctionEvents, KeepEveryMemberOfACallThatIsToldLate) {
  using enum FieldReading::Kind;
  FunctionCall call{.function = "shop::place<int, long>",
                    .start_ns = 100,
                    .end_ns = 4100,
                    .time_ns = {1000, 500, 0, 2500, 0},
                    .object = 0xffff888000001000,
                    .strand = 7,
                    .fields = {{"order->id@exit", {signed_number, static_cast<std::uint64_t>(-3)}},
                               {"size", {unsigned_number, UINT64_MAX}},
                               {"order", {pointer, 0x7f10}},
                               {"price", {real, std::bit_cast<std::uint64_t>(-1.5)}},
                               {"is_paid", {boolean, 1}},
                               {"name", {text, 99, std::string("a\0\\0\xff\\", 6) + std::string(250, 'x')}},
                               {"tier", {enumerator, 2, "GOLD"}},
                               {"retval", {none, 0, "optimized out"}}}};
  call.reasons_ns[index_of(Reason::running)] = 1000;
  call.reasons_ns[index_of(Reason::throttled)] = 500;
  call.reasons_ns[index_of(Reason::no_work)] = 2500;
  for (std::size_t outcome = 0; outcome < call_outcome_names.size(); ++outcome) {
    call.outcome = static_cast<FunctionCall::Outcome>(outcome);
    expect_to_survive(call);
  }
  expect_to_survive(only_ran("plain"));
  expect_to_survive({.function = "without times", .start_ns = 1, .end_ns = 2});
  expect_to_survive(only_ran(std::string(FunctionEncoder::max_name_bytes, 'n')));
}

TEST_F(FunctionEvents, ShareATypeWhateverTheirNamesAndLabels) {
  for (int number = 0; number < 1000; ++number) {
    FunctionCall call = only_ran("f" + std::to_string(number));
    call.fields = {{"p->m" + std::to_string(number), {}}};
    expect_to_survive(call);
  }
  EXPECT_EQ(declared_, 1U);
}

TEST_F(FunctionEvents, CutAVeryLongNameAndFitAPage) {
  FunctionCall call = only_ran(std::string(9000, 'n'));
  call.fields.assign(FunctionEncoder::max_fields, {"label", {FieldReading::Kind::text, 0, std::string(32, 't')}});
  const Event event = told(call);
  EXPECT_LT(std::get<TypedEvent>(event.payload).record.size(), 4000U);
  EXPECT_EQ(decoder_.decode(event)->function, std::string(FunctionEncoder::max_name_bytes - 3, 'n') + "...");
  EXPECT_EQ(decoder_.decode(event)->fields, call.fields);
}

TEST_F(FunctionEvents, AreNotMadeOfARecordThatIsCutOrBeginsBeforeTheClock) {
  Event event = told(only_ran("f"));
  event.time_ns = 3500;
  EXPECT_EQ(decoder_.decode(event), nullptr);
  event.time_ns = 5000;
  auto& record = std::get<TypedEvent>(event.payload).record;
  while (!record.empty()) {
    record = record.first(record.size() - 1);
    EXPECT_EQ(decoder_.decode(event), nullptr);
  }
}

}  // namespace
}  // namespace waitscope
