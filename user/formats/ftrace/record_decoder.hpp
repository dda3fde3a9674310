#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/ftrace/page_reader.hpp"
#include "formats/import/importer.hpp"

namespace waitscope::ftrace {

/// A `format` file of tracefs.
struct ListedFormat {
  std::string system;
  std::string text;
};

enum class RecordRole : std::uint8_t {
  unlisted,
  carried,
  sched_switch,
  waking,
  wakeup,
  wakeup_new,
  migrate,
  raw_enter,
  raw_exit,
  named_enter,
  named_exit,
  // These are carried too.
  new_task,
  fork,
  rename,
  exec,
  print,
};

constexpr std::uint32_t role_bit(RecordRole role) { return 1U << static_cast<unsigned>(role); }

/// Sets what those roles tell.
void set_facts(Facts& facts, std::uint32_t roles);

/// Reads the records of one file by its own formats, and hands them to an importer.
class RecordDecoder {
 public:
  /// The formats must outlive it.
  RecordDecoder(const std::vector<ListedFormat>& formats, const PageLayout& layout, Abi abi);
  RecordDecoder(const RecordDecoder&) = delete;
  RecordDecoder& operator=(const RecordDecoder&) = delete;
  ~RecordDecoder();

  /// A `role_bit` for each role that has a format.
  std::uint32_t listed_roles() const { return listed_roles_; }
  RecordRole role_of(std::string_view record) const { return roles_[id_of(record)]; }
  /// The same, but `print` only for a marker.
  RecordRole telling_role_of(std::string_view record) const;
  /// For a file that has each call twice.
  void carry_named_calls();

  /// The same for two records of one event, whose padding may differ.
  std::uint64_t fingerprint(std::string_view record);
  /// The record gives the tid of `at`. False if it has no format, or does not fit it.
  bool decode(import::Importer& importer, import::Origin at, std::string_view record);

 private:
  struct Kind;
  class Fields;

  std::uint16_t id_of(std::string_view record) const {
    return load_number<std::uint16_t>(&record.front(), layout_.big_endian);
  }
  std::uint32_t tid_of(std::string_view record) const;
  /// Null if the record has no format, or does not fit it.
  Kind* kind_of(std::string_view record);
  Kind& describe(std::uint16_t id);
  void decode_call(import::Importer& importer, const import::Origin& at, const Kind& kind, const Fields& fields) const;
  static void note_task_change(import::Importer& importer, const import::Origin& at, RecordRole role,
                               const Fields& fields);
  void carry(import::Importer& importer, const import::Origin& at, Kind& kind, std::string_view record) const;

  PageLayout layout_;
  Abi abi_;
  std::uint32_t listed_roles_ = 0;
  // These three go by id. A kind is made at its first record, since a file may list thousands that it never uses.
  std::vector<RecordRole> roles_;
  std::vector<const ListedFormat*> formats_;
  std::vector<std::unique_ptr<Kind>> kinds_;
};

}  // namespace waitscope::ftrace
