#include "harness/export/exports.hpp"
#include "harness/report/entry.hpp"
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

std::string test_case(const Results& report, const CaseResult& result) {
  std::string body;
  if (result.failed()) {
    body = fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", result.status == "fail" ? "failure" : "error",
                       result.status, xml_text(result.reason), xml_text(replay_command(label_of(report), result.id)));
  } else if (!result.passed()) {
    body = fmt::format(R"(<skipped message="{}"/>)", xml_text(result.reason));
  } else if (result.timing) {
    body = fmt::format(R"(<properties><property name="median_ns" value="{}"/></properties>)", result.timing->median_ns);
  }
  return fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.4f}\">{}</testcase>\n", xml_text(result.op),
                     xml_text(result.id), result.seconds, body);
}

}  // namespace

std::string as_junit(const Reports& reports) {
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"assay\">\n";
  for (const Results& report : reports) {
    const auto count = [&](const char* status) {
      return std::ranges::count(report.cases, status, &CaseResult::status);
    };
    const int unfinished = report.complete ? 0 : 1;
    text += fmt::format("  <testsuite name=\"{} on {}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
                        xml_text(label_of(report)), xml_text(report.device), std::ssize(report.cases) + unfinished,
                        count("fail"), count("error") + count("timeout") + unfinished, count("skipped"));
    for (const CaseResult& result : report.cases) text += test_case(report, result);
    if (!report.complete) {
      text +=
          "    <testcase classname=\"assay\" name=\"complete\"><error message=\"the report is "
          "incomplete\"/></testcase>\n";
    }
    text += "  </testsuite>\n";
  }
  return text + "</testsuites>\n";
}

}  // namespace assay
