#pragma once

// The log of the users' code that this process loads. A worker writes each entry to a file of its driver's before the
// code runs, so that the log survives a crash. Any thread may add to it.

#include <optional>

#include "harness/support/files.hpp"

namespace assay {

struct Load {
  enum class Kind : char {
    code = 'c',       ///< Or a file that code has read
    installed = 'i',  ///< A package of an environment, or another of its files
    written = 'w',    ///< It is this process's own product, and no input
  };

  Kind kind;
  Path path;
  std::string stamp;  ///< When it was loaded
};

/// A plugin or a module. From now on, whatever is read in its folder counts too.
void log_module(const Path& file);
/// It counts if it lies in a project or beside a module, and is older than this process.
void log_read(const Path& file);
void log_written(const Path& file);
/// The shared objects that have come into the process since the last look. The first look logs none.
void log_new_libraries();

/// For a process that was forked from an older one: what has been written since is not its own product.
void restart_load_log();

/// Sends the entries so far, and all later ones, to this file.
void send_loads_to(const Path& file);
std::vector<Load> loads_so_far();
std::vector<Load> parse_loads(std::string_view log);

/// The package that holds a file, if pip installed that, or the file itself if it is another of an environment's.
std::optional<Path> installed_part_of(const Path& file);

std::vector<std::string> shared_objects();

/// It grows whenever one is added to those, and costs far less than listing them.
std::uint64_t count_library_loads();

}  // namespace assay
