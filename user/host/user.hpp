#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace waitscope {

/// Who a command runs as.
struct User {
  std::string name;  // empty, like the home, for a uid without an account
  std::string home;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

struct AccountSources {
  std::string passwd = "/etc/passwd";
  std::string group = "/etc/group";
  std::string getent = "/usr/bin/getent";  // it need not exist
};

/// By name or uid. A uid without an account, as containers have, gets the gid of the same number.
User find_user(const std::string& typed, const AccountSources& sources = {});

/// By that file alone; empty if it does not list the uid.
std::string home_of(const std::string& uid, const std::string& passwd);

/// Gives up our identity and capabilities for good. Returns 0 or an errno.
int become(const User& user);

}  // namespace waitscope
