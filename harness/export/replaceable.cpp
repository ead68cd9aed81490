#include "harness/export/replaceable.hpp"

#include "harness/export/exports.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/output_file.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

constexpr std::size_t opening_bytes = 1024;

bool holds_nothing(const Path& file) {
  return file.empty() || is_stream(file) || !std::filesystem::exists(file) || std::filesystem::is_empty(file);
}

/// Nothing for a file of the user's own.
std::optional<FileKind> kind_of(const Path& file) {
  const MappedFile contents(file);
  const std::string_view bytes = contents.bytes();
  if (winners_format().recognises(bytes)) return FileKind::winners;
  if (std::ranges::any_of(export_formats(), [&](const ExportFormat& format) { return format.recognises(bytes); }))
    return FileKind::exported;
  // The first test spares reading a large report of this program's own, or a large file that is no JSON at all.
  const bool is_report =
      looks_like_report(std::string(bytes.substr(0, opening_bytes))) ||
      (bytes.substr(0, opening_bytes).find('{') != std::string_view::npos && looks_like_report(std::string(bytes)));
  return is_report ? std::optional(FileKind::report) : std::nullopt;
}

bool holds_unfinished_run(const Path& file) {
  if (holds_nothing(file) || kind_of(file) != FileKind::report) return false;
  if (read_file(file, opening_bytes).substr(0, opening_bytes).find("\n\"complete\": true,") != std::string::npos)
    return false;
  try {
    const Report report = parse_report(file, read_file(file), Samples::skip);
    return !report.complete && !report.ended && !report.cases.empty();
  } catch (const Failure&) {
    return true;  // A damaged report may still hold results
  }
}

}  // namespace

bool may_replace(const Path& file, FileKind with) {
  if (holds_nothing(file)) return true;
  const std::optional<FileKind> kind = kind_of(file);
  return kind == with || kind == FileKind::exported;
}

void require_replaceable(const Path& file, FileKind with) {
  if (may_replace(file, with)) return;
  const std::optional<FileKind> kind = kind_of(file);
  const char* what = !kind                      ? "neither a report nor an export"
                     : kind == FileKind::report ? "a report"
                                                : "a file of winners";
  throw bad_input("won't overwrite {}, which is {}; remove it, or name another file", file.string(), what);
}

ReportPlace::ReportPlace(Path file) : file_(std::move(file)), lock_(file_, FileLock::Waiting::no) {
  if (lock_.is_anothers())
    throw bad_input("another run is writing {}; wait for it, or give this one another file", file_.string());
}

void ReportPlace::make_room() const {
  require_replaceable(file_, FileKind::report);
  if (!holds_unfinished_run(file_)) return;
  const Path unfinished = std::filesystem::canonical(file_);
  Path kept;
  for (int number = 1; kept.empty() || std::filesystem::exists(kept); ++number) {
    const std::string name =
        fmt::format("{}.{}.unfinished{}", unfinished.stem().string(), number, unfinished.extension().string());
    kept = unfinished.parent_path() / name;
  }
  std::filesystem::rename(unfinished, kept);
  print_error(fmt::format("{} held an unfinished run, which is kept as {}", file_.string(), kept.filename().string()));
}

}  // namespace assay
