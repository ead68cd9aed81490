#include "harness/export/replaceable.hpp"

#include "harness/export/exports.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/output_file.hpp"

namespace assay {

bool is_replaceable(const Path& file) {
  constexpr std::size_t opening_bytes = 1024;
  if (is_stream(file) || !std::filesystem::exists(file) || std::filesystem::is_empty(file)) return true;
  const MappedFile contents(file);
  const std::string_view bytes = contents.bytes();
  if (std::ranges::any_of(export_formats(), [&](const ExportFormat& format) { return format.recognises(bytes); }))
    return true;
  // The first test spares reading a large report of this program's own, or a large file that is no JSON at all.
  return looks_like_report(std::string(bytes.substr(0, opening_bytes))) ||
         (bytes.substr(0, opening_bytes).find('{') != std::string_view::npos && looks_like_report(std::string(bytes)));
}

void require_replaceable(const Path& file) {
  if (file.empty() || is_replaceable(file)) return;
  throw bad_input("won't overwrite {}, which is neither a report nor an export; remove it, or name another file",
                  file.string());
}

}  // namespace assay
