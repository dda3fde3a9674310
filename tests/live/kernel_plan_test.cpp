#include "capture/kernel_plan.hpp"

#include <gmock/gmock.h>

namespace waitscope::test {
namespace {

using testing::HasSubstr;

FilePlan kernel_plan_of(const std::string& pattern, const std::vector<std::string>& fields = {}) {
  return plan_kernel_functions({{parse_function_target("kernel:" + pattern)}, parse_field_queries(fields, {})});
}

TEST(KernelPlan, TypesFieldsByTheKernelsBtf) {
  using Kind = FieldReading::Kind;
  const FilePlan plan =
      kernel_plan_of("vfs_read", {"count", "file->f_path.dentry->d_name.name", "file->f_inode->i_sb->s_id", "retval"});
  ASSERT_EQ(plan.functions.size(), 1);
  const FunctionPlan& function = plan.functions.front();
  EXPECT_EQ(function.signature, "ssize_t vfs_read(struct file *file, char *buf, size_t count, loff_t *pos)");
  EXPECT_THAT(plan.problems, testing::IsEmpty());
  std::vector<Kind> kinds;
  for (const FieldType& type : function.field_types) kinds.push_back(type.kind);
  EXPECT_THAT(kinds, testing::ElementsAre(Kind::unsigned_number, Kind::text, Kind::text, Kind::signed_number));
  EXPECT_EQ(function.sites.at(0).steps.at(0).size, 2);
  EXPECT_EQ(function.sites.at(1).steps.at(0).size, KERNEL_RESULT);
}

TEST(KernelPlan, SaysWhatItCannotDo) {
  EXPECT_THAT(kernel_plan_of("snprintf").functions.at(0).refusal, HasSubstr("variable number of arguments"));
  EXPECT_THAT(kernel_plan_of("vfs_raed").nearest, testing::Contains("kernel:vfs_read"));
  // Some of these have no `count`, and none has the other.
  const FilePlan plan = kernel_plan_of("vfs_re*", {"count", "jiffies"});
  ASSERT_EQ(plan.problems.size(), 1);
  EXPECT_THAT(plan.problems.front().cause, HasSubstr("has no argument 'jiffies'"));
}

}  // namespace
}  // namespace waitscope::test
