#include "harness/export/exports.hpp"
#include "harness/support/json.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// XML has no way to spell control characters, U+FFFE or U+FFFF.
std::string xml_text(const std::string& text) {
  std::string safe = printable(Json::parse(json_text(text)).get<std::string>());  // A file's name may not be UTF-8
  for (const char* banned : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = 0; (at = safe.find(banned, at)) != std::string::npos;) safe.replace(at, 3, "?");
  }
  std::string escaped;
  for (const char c : safe) {
    escaped +=
        std::string_view("<>&\"'\n").find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("&#{:d};", c);
  }
  return escaped;
}

std::string test_case(const Report& report, const CaseRecord& record) {
  std::string body;
  if (record.failed()) {
    // GitLab shows only the body, so the reason is in both.
    body = fmt::format(R"(<{0} type="{1}" message="{2}">{2}&#10;{3}</{0}>)",
                       record.status == CaseStatus::fail ? "failure" : "error", name_of(record.status),
                       xml_text(record.reason), xml_text(replay_command(report.label(), record.id)));
  } else if (!record.passed()) {
    body = fmt::format(R"(<skipped message="{}"/>)", xml_text(record.reason));
  } else if (record.timing) {
    body = fmt::format(R"(<properties><property name="median_ns" value="{}"/>)"
                       R"(<property name="gb_s" value="{}"/><property name="tflop_s" value="{}"/></properties>)",
                       record.timing->median_ns, record.timing->gb_s, record.timing->gop_s / 1000);
  }
  return fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.4f}\">{}</testcase>\n", xml_text(record.op),
                     xml_text(record.id), record.seconds, body);
}

constexpr std::string_view junit_opening = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"assay\">\n";

std::string as_junit(const Reports& reports, const CompareOptions& /*options*/) {
  std::string text(junit_opening);
  for (const Report& report : reports) {
    const auto count = [&](CaseStatus status) { return std::ranges::count(report.cases, status, &CaseRecord::status); };
    const int unfinished = report.complete ? 0 : 1;
    text +=
        fmt::format("  <testsuite name=\"{} on {}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
                    xml_text(report.label()), xml_text(report.environment.device.name),
                    std::ssize(report.cases) + unfinished, count(CaseStatus::fail),
                    count(CaseStatus::error) + count(CaseStatus::timeout) + count(CaseStatus::cant_judge) + unfinished,
                    count(CaseStatus::skipped));
    for (const CaseRecord& record : report.cases) text += test_case(report, record);
    if (!report.complete) {
      text +=
          "    <testcase classname=\"assay\" name=\"complete\"><error message=\"the report is "
          "incomplete\"/></testcase>\n";
    }
    text += "  </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

}  // namespace

ExportFormat junit_format() {
  return {"junit", as_junit, [](std::string_view file) { return file.starts_with(junit_opening); }};
}

}  // namespace assay
