// The report of a pytest run.

#include "harness/driver/provenance.hpp"
#include "harness/driver/subject.hpp"
#include "harness/export/replaceable.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/project.hpp"
#include "python/native/harness/bindings.hpp"

namespace assay::python {
namespace {

class TestReport {
 public:
  TestReport(const Path& file, const Path& project) : file_(file), place_(std::in_place, file) {
    add_project_of(project / "any");
  }

  /// Until the tests are collected, nobody knows whether this run will write a report. If it crashes before that, an
  /// earlier one must not be left to be taken for its own.
  void hide_earlier() {
    if (is_stream(file_) || !std::filesystem::exists(file_) || !looks_like_report(read_file(file_))) return;
    shown_at_ = std::filesystem::canonical(file_);
    std::filesystem::rename(shown_at_, hidden_at());
  }

  void restore_earlier() {
    if (!shown_at_.empty()) std::filesystem::rename(hidden_at(), shown_at_);
    shown_at_.clear();
  }

  void begin() {
    restore_earlier();
    place_.value().make_room();
    const Environment none{.device = {.name = no_device_name}, .software = this_software()};
    writer_.emplace(Report{.file = file_, .complete = false, .subject = subject_named(""), .environment = none}, 0);
    writer_->save_if_due();
  }

  /// A GPU's outranks the CPU's, and one with ceilings one without.
  void add_environment(const Environment& environment) {
    const auto rank = [](const Environment& each) {
      return std::tuple(!each.device.kind.empty(), !each.device.is_cpu(), each.timer.has_value());
    };
    if (Environment& own = writer().head().environment; rank(environment) > rank(own)) own = environment;
  }

  /// Where a test runs several times, a failure stands.
  void add_case(const CaseRecord& record) {
    if (failed_.contains(record.id)) return;
    if (record.failed()) failed_.insert(record.id);
    writer().add_case(position_of(record.id), record);
    writer().save_if_due();
  }

  /// The report says that the test crashed, until it is told otherwise.
  void start_test(const std::string& name) {
    if (failed_.contains(name)) return;
    writer().add_case(position_of(name), test_record(name, CaseStatus::error, "the test's process ended while it ran"),
                      false);
    writer().save_if_due();
  }

  /// A test gets a case of its own where its checks don't say all that became of it.
  void end_test(const std::string& name, std::optional<CaseStatus> status, const std::string& reason) {
    if (status) return add_case(test_record(name, *status, reason));
    if (positions_.contains(name) && !failed_.contains(name)) writer().drop_case(positions_.at(name));
  }

  void finish(bool is_complete, bool was_interrupted) {
    writer().head().complete = is_complete;
    was_interrupted ? writer().save() : writer().finish();
  }

  /// Lets other runs have the file.
  void release() { place_.reset(); }

 private:
  static CaseRecord test_record(const std::string& name, CaseStatus status, const std::string& reason) {
    return {.id = name, .name = name, .op = "test", .device = "cpu", .status = status, .reason = reason};
  }

  [[nodiscard]] Path hidden_at() const {
    return shown_at_.parent_path() / ("." + shown_at_.filename().string() + ".earlier");
  }
  std::size_t position_of(const std::string& id) { return positions_.try_emplace(id, positions_.size()).first->second; }
  ReportWriter& writer() { return writer_.value(); }

  Path file_, shown_at_;
  std::optional<ReportPlace> place_;
  std::optional<ReportWriter> writer_;
  std::map<std::string, std::size_t> positions_;
  std::set<std::string> failed_;
};

}  // namespace

void bind_test_report(nb::module_& module) {
  nb::class_<TestReport>(module, "TestReport")
      .def(nb::init<const Path&, const Path&>())
      .def("hide_earlier", &TestReport::hide_earlier)
      .def("restore_earlier", &TestReport::restore_earlier)
      .def("begin", &TestReport::begin)
      .def("add_environment", &TestReport::add_environment)
      .def("add_case", &TestReport::add_case)
      .def("start_test", &TestReport::start_test)
      .def("end_test", &TestReport::end_test, nb::arg(), nb::arg().none(), nb::arg())
      .def("finish", &TestReport::finish)
      .def("release", &TestReport::release);
}

}  // namespace assay::python
