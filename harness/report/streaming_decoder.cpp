#include "harness/report/streaming_decoder.hpp"

#include "harness/report/codec.hpp"
#include "harness/support/fields.hpp"

namespace assay {
namespace {

/// The JSON library's SAX interface. Its parser with a callback does the same, but takes half as long again.
class ReportListener {
 public:
  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  static bool binary(const Json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::value_t::array); }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) {
    return false;
  }

  bool key(const std::string& name) {
    auto& members = open_.back()->get_ref<Json::object_t&>();
    const std::size_t before = members.size();
    member_ = &members.try_emplace(members.end(), name)->second;  // Assay writes keys in order
    if (open_.size() == 1) section_ = name;
    if (open_.size() == 2 && section_ == "config") config_key_ = name;
    return members.size() > before;
  }

  bool end_array() {
    open_.pop_back();
    return true;
  }

  bool end_object() {
    open_.pop_back();
    if (open_.size() == 2 && section_ == "cases") take_last(cases_);
    if (open_.size() == 3 && section_ == "config" && config_key_ == "experiments") take_last(experiments_);
    return true;
  }

  std::optional<Report> finish() {
    auto report = from_json<Report>(top_);
    if (report.config) report.config->experiments = std::move(experiments_);
    report.cases = std::move(cases_);
    return report;
  }

 private:
  template <class Value>
  Json& place(const Value& value) {
    if (open_.empty()) return top_ = Json(value);
    return open_.back()->is_array() ? open_.back()->emplace_back(value) : *member_ = Json(value);
  }

  template <class Value>
  bool add(const Value& value) {
    place(value);
    return true;
  }

  bool open(Json::value_t kind) {
    open_.push_back(&place(kind));
    return open_.size() <= max_nesting;
  }

  template <class Record>
  void take_last(std::vector<Record>& records) {
    auto& list = open_.back()->get_ref<Json::array_t&>();
    records.push_back(from_json<Record>(list.back()));
    list.pop_back();
  }

  Json top_;
  std::vector<Json*> open_;
  Json* member_ = nullptr;
  std::string section_, config_key_;
  std::vector<CaseRecord> cases_;
  std::vector<StoredExperiment> experiments_;
};

}  // namespace

std::optional<Report> decode_streaming(std::string_view text) {
  try {
    ReportListener listener;
    return Json::sax_parse(text, &listener, Json::input_format_t::json, true, true) ? listener.finish() : std::nullopt;
  } catch (const fields::Mismatch&) {
  } catch (const Json::exception&) {
  }
  return std::nullopt;
}

}  // namespace assay
