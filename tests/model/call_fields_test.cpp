#include "model/call_fields.hpp"

#include <gtest/gtest.h>

namespace waitscope {
namespace {

TEST(CallFields, AreReadAtTheExitIfTheySaySoOrAreAResult) {
  for (const char* label : {"order->id@exit", "retval", "retval1", "str(retval->name)", "*retval"}) {
    EXPECT_TRUE(is_read_at_exit(label)) << label;
  }
  for (const char* label : {"order->id", "size@entry", "retvals", "job->retval", "on_exit"}) {
    EXPECT_FALSE(is_read_at_exit(label)) << label;
  }
}

TEST(CallFields, BelongToTheObjectIfTheyStartFromItsPointer) {
  const auto owned_of = [](const std::vector<std::string>& labels) {
    FunctionCall call{.object = 0x1000};
    for (const std::string& label : labels) call.fields.push_back({label});
    std::string owned;
    for (const std::string& label : labels) owned += belongs_to_object(call, label) ? label + " " : "";
    return owned;
  };
  EXPECT_EQ(owned_of({"size", "retval->id", "stats.count", "sk->queued", "msg->len", "str(sk->name)@exit"}),
            "sk->queued str(sk->name)@exit ");
  EXPECT_EQ(owned_of({"n", "order.ID"}), "order.ID ");
  EXPECT_EQ(owned_of({"count_", "count_@exit", "retval"}), "count_ count_@exit ");
}

}  // namespace
}  // namespace waitscope
