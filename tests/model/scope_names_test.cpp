#include "model/scope_names.hpp"

#include <gmock/gmock.h>

#include "support/error_of.hpp"

namespace waitscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ScopeNames : public testing::Test {
 protected:
  static std::string id(const std::string& start) { return start + std::string(64 - start.size(), '0'); }

  /// The last names of the paths that a scope selects, cut to the part that tells them apart.
  std::vector<std::string> selected(const Scope& typed) const {
    const Scope scope = with_settled_names(typed, seen);
    std::vector<std::string> names;
    for (const auto& [path, owner] : seen) {
      if (scope.has_cgroup(path, owner)) names.push_back(path.substr(path.rfind('/') + 1, 5));
    }
    return names;
  }
  std::string refusal(const Scope& scope) const {
    return test::error_of([&] { with_settled_names(scope, seen); });
  }

  SeenCgroups seen{{"/docker/" + id("db123"), {"", "", "cache"}},
                   {"/docker/" + id("db124"), {"", "", "app"}},
                   {"/pods/a/" + id("aaaa1"), {"shop", "web-1", "app"}},
                   {"/pods/a/" + id("aaaa2"), {"shop", "web-1", ""}},
                   {"/pods/b/" + id("bbbb1"), {"shop", "web-2", "app"}},
                   {"/pods/c/" + id("cccc1"), {"test", "web-1", "proxy"}},
                   {"/system.slice/dbus.service", {}},
                   {"/system.slice/redis.service/inner", {}},
                   {"/system.slice/vpn@a\\x2db.service", {}},
                   {"/user.slice/user@0.service/user.slice/dbus.service", {}}};
};

TEST_F(ScopeNames, APodHasAllItsContainersUnlessOneIsNamed) {
  EXPECT_THAT(selected({.pods = {"shop/web-1"}}), ElementsAre("aaaa1", "aaaa2"));
  EXPECT_THAT(selected({.pods = {"web-2", "test/*"}}), ElementsAre("bbbb1", "cccc1"));
  EXPECT_THAT(selected({.pods = {"web-*"}, .containers = {"app"}}), ElementsAre("aaaa1", "bbbb1"));
  EXPECT_THAT(selected({.pods = {"web-1"}, .containers = {"proxy"}}), ElementsAre("cccc1"));
}

TEST_F(ScopeNames, AContainerGoesByItsNameAsShownOrByItsId) {
  EXPECT_THAT(selected({.containers = {"cache", "shop/web-2/app"}}), ElementsAre("db123", "bbbb1"));
  EXPECT_THAT(selected({.containers = {"/app", "aaaa2"}}), ElementsAre("db124", "aaaa2"));
  EXPECT_THAT(selected({.containers = {"*/app"}}), ElementsAre("db124", "aaaa1", "bbbb1"));
}

TEST_F(ScopeNames, AUnitHasAllBelowIt) {
  EXPECT_THAT(selected({.units = {"redis.service", "vpn@a-b.service"}}), ElementsAre("inner", "vpn@a"));
  EXPECT_THAT(selected({.units = {"user.slice"}}), ElementsAre("dbus."));
}

TEST_F(ScopeNames, NamesAreSettledSoAsToOutlastARestart) {
  EXPECT_THAT(with_settled_names({.pods = {"web-2"}}, seen).pods, ElementsAre("shop/web-2"));
  EXPECT_THAT(with_settled_names({.containers = {"bbbb", "proxy"}}, seen).containers,
              ElementsAre("shop/web-2/app", "test/web-1/proxy"));
  EXPECT_THAT(with_settled_names({.pods = {"web-*"}, .containers = {"proxy"}}, seen).containers, ElementsAre("proxy"));
}

TEST_F(ScopeNames, ALaterNamesakeStaysOutOfScope) {
  const Scope scope = with_settled_names({.containers = {"cache"}}, seen);
  EXPECT_TRUE(scope.has_cgroup("/docker/" + id("eeee"), {"", "", "cache"}));
  EXPECT_FALSE(scope.has_cgroup("/pods/d/" + id("dddd"), {"shop", "web-3", "cache"}));
}

TEST_F(ScopeNames, AnAmbiguousNameSaysWhatToType) {
  EXPECT_EQ(refusal({.pods = {"web-1"}}),
            "--pod web-1 could mean shop/web-1 or test/web-1 | type one in full, as in --pod shop/web-1, or '*/web-1' "
            "for all");
  EXPECT_THAT(refusal({.containers = {"app"}}), HasSubstr("/app, shop/web-1/app or shop/web-2/app"));
  EXPECT_THAT(refusal({.containers = {"db12"}}), HasSubstr("/cache or /app"));
  EXPECT_THAT(refusal({.units = {"dbus.service"}}), HasSubstr("--cgroup /system.slice/dbus.service"));
}

TEST_F(ScopeNames, AMissGetsTheNearestNames) {
  EXPECT_EQ(refusal({.pods = {"prod/web-2"}}), "no pod 'prod/web-2' is running | did you mean shop/web-2?");
  EXPECT_THAT(refusal({.pods = {"web"}}), HasSubstr("did you mean shop/web-1, shop/web-2 or test/web-1?"));
  EXPECT_THAT(refusal({.units = {"reids.service"}}), HasSubstr("did you mean redis.service?"));
  EXPECT_THAT(refusal({.containers = {"db1"}}), HasSubstr("it could be cache, app, shop/web-1/app or 2 more"));
  EXPECT_THAT(refusal({.pods = {"web-2"}, .containers = {"proxy"}}), HasSubstr("they narrow each other"));
  seen.clear();
  EXPECT_THAT(refusal({.pods = {"web"}}), HasSubstr("/var/log/pods"));
}

}  // namespace
}  // namespace waitscope
