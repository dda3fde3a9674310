#include "base/json_strings.hpp"

#include <nlohmann/json.hpp>

namespace waitscope {
namespace {

class JsonStringWalk final : public nlohmann::json::json_sax_t {
 public:
  explicit JsonStringWalk(const JsonStringVisitor& visit) : visit_(visit) {}

  bool string(std::string& value) override {
    visit_(depth_, key_, value);
    return true;
  }
  bool key(std::string& name) override {
    key_ = name;
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return go_to(depth_ + 1); }
  bool start_array(std::size_t /*size*/) override { return go_to(depth_ + 1); }
  bool end_object() override { return go_to(depth_ - 1); }
  bool end_array() override { return go_to(depth_ - 1); }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const std::string& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  bool go_to(std::size_t depth) {
    depth_ = depth;
    return true;
  }

  const JsonStringVisitor& visit_;
  std::size_t depth_ = 0;
  std::string key_;
};

}  // namespace

bool visit_json_strings(std::string_view text, const JsonStringVisitor& visit) {
  JsonStringWalk walk(visit);
  return nlohmann::json::sax_parse(text.begin(), text.end(), &walk);
}

}  // namespace waitscope
