#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace waitscope {

/// The reader of a pipe has gone, as `head` does. That ends a run, but is no failure.
class ClosedPipe : public Error {
 public:
  using Error::Error;
};

/// The output is whole, but not at its path. The hint says where it is.
class Displaced : public Error {
 public:
  using Error::Error;
};

/// A file that appears whole at `commit`, or not at all; until then, one of the same name stays as it was. It is
/// private (0600) and, under sudo, belongs to the user who ran it.
///
/// "-", pipes and character devices are streams: they get the bytes as they are flushed. Symbolic links are followed
/// only if they belong to root or to the user, so that nobody else can steer a write by root.
class OutputFile {
 public:
  /// Throws at once if the path cannot be written.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Buffered. Throws ClosedPipe if a pipe's reader has gone, and an Error for any other failure.
  void write(std::string_view bytes);
  void flush();
  /// Lets the folder's group read the file, if the folder is one that is shared with that group alone: it has the
  /// setgid bit or the group may write to it, and others may not.
  void share_as_folder();
  /// Puts the file in place before it is whole, for a format that can be read in part. Writing goes on.
  void publish();
  /// If the file or its folder has been deleted, moved or replaced meanwhile, the output is put at its path again or,
  /// failing that, somewhere else, and it throws Displaced.
  void commit();

  /// As it was typed.
  const std::string& path() const { return path_; }
  /// Of all that `write` has been given.
  std::uint64_t size() const { return size_; }
  bool is_stream() const { return name_.empty(); }
  bool is_terminal() const;
  /// For isatty, poll and the like; write through `write`.
  int fd() const { return file_.get(); }
  /// The folder that the file will appear in; -1 for a stream.
  int folder_fd() const { return is_stream() ? -1 : folder_.get(); }

 private:
  void open_path();
  void create_hidden();
  void sync();
  bool folder_is_at_path() const;
  void put_in_place();
  void save_again();
  void copy_to(const std::string& path) const;
  void write_through(std::string_view bytes);

  std::string path_;
  Fd folder_;
  Fd file_;
  Fd placed_;              // from `publish` on: its entry in the folder, wherever that is moved
  std::string name_;       // within the folder
  std::string temporary_;  // the name that it has meanwhile, if any
  std::string buffer_;
  std::uint64_t size_ = 0;
  bool is_shared_ = false;
};

}  // namespace waitscope
