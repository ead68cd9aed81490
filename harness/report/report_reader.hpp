#pragma once

#include <functional>

#include "harness/report/report.hpp"

namespace assay {

/// Whether a reader needs each timing's `samples_ns`.
enum class Samples { read, skip };

/// Refuses what is not a valid report, naming the line and column.
Report read_report(const Path& file);
Report parse_report(const Path& file, std::string bytes, Samples samples = Samples::read);

/// Several at a time, where there are cores for it.
std::vector<Report> read_reports(const std::vector<std::string>& files, Samples samples = Samples::read);

/// The same, keeping only what `take` makes of each. That is called from several threads.
void for_each_report(const std::vector<std::string>& files, Samples samples,
                     const std::function<void(std::size_t index, Report report)>& take);

/// With each folder replaced by the `.json` files in it and below it, in the order of their names.
std::vector<std::string> report_files(const std::vector<std::string>& files_or_folders);

/// Whether a file's contents are meant as a report, valid or not.
bool looks_like_report(std::string bytes);

}  // namespace assay
