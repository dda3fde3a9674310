#pragma once

#include "capture/data_source.hpp"
#include "capture/sources/functions/site_table.hpp"
#include "capture/table.hpp"

namespace waitscope {

/// The table in which the probes count functions' calls.
class FunctionRows {
 public:
  FunctionRows(Session& session, const SiteTable& sites) : session_(session), sites_(sites) {}

  void configure(probes_bpf& object);
  void attach(probes_bpf& object);
  bool needs_flip(std::uint32_t epoch, std::uint64_t age_ns) const;
  void empty_bank(std::uint32_t epoch);
  /// One that no probe has counted: it is under way, or will never return.
  void add_open(const Task& task, const FunctionCall& call);

 private:
  RowKey key_of(const Task& task, std::optional<std::uint32_t> cpu, const std::string& function,
                std::vector<CallField> fields) const;

  Session& session_;
  const SiteTable& sites_;
  const Grouping& by_ = *session_.options.functions.by;
  Table table_{};
  Snapshot* current_ = nullptr;
};

}  // namespace waitscope
