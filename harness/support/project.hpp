#pragma once

// A user's project, and how to speak of its files without naming the folders above it. Those hold users', hosts' and
// customers' names, and reports get published.

#include <optional>

#include "harness/support/files.hpp"

namespace assay {

/// Absolute, with the links among its folders resolved.
Path resolved(const Path& path);

/// Whether a resolved path is that folder, or lies below it.
bool is_within(const Path& path, const Path& folder);

/// The nearest folder, from this one upwards, that holds `.git`, `pyproject.toml` or `setup.py`.
std::optional<Path> marked_project(const Path& folder);

/// That of the file's folder. Without one it is the working directory if that holds the file, or else the file's
/// folder.
Path project_of(const Path& file);

/// Counts the file's project among those of this process, as that of the working directory always is.
void add_project_of(const Path& file);
std::vector<Path> known_projects();

/// The path from the folder `base` to `target`. A folder above a project goes by a short hash of its name, as in
/// "../<3fa2>/project/kernels.py", which is enough to find it again on this machine.
std::string published_path(const Path& base, const Path& target);

/// The file that such a path, or any other, leads to from `base`.
Path path_at(const Path& base, const std::string& path);

/// A published path from the folder `from`, as a report in the folder `to` must spell it.
std::string relocated(const std::string& path, const Path& from, const Path& to);

/// With paths inside a known project made relative to it, and the folders above it and the home folder left out.
std::string without_outer_folders(std::string text);

}  // namespace assay
