#pragma once

// Made-up reports, with no more than the fields that every report has.

#include "tests/support/sandbox.hpp"

namespace assay::test {

inline Json case_with(const std::string& name, const std::string& status) {
  return {{"id", name + ":op:f32:forward:tuned"},
          {"name", name},
          {"op", "op"},
          {"dtype", "f32"},
          {"params", Json::object()},
          {"variant", "tuned"},
          {"pass", "forward"},
          {"device", "cuda:0"},
          {"status", status},
          {"checks", Json::array()}};
}

/// Five processes, `spread` apart.
inline Json timed_case(const std::string& name, double nanoseconds, double spread = 0.001) {
  Json entry = case_with(name, "pass");
  entry["timing"] = {{"mode", "cold"}, {"median_ns", nanoseconds}};
  for (int step = -2; step <= 2; ++step)
    entry["timing"]["process_medians_ns"].push_back(nanoseconds * (1 + spread * step));
  return entry;
}

inline Json report_with(const std::vector<Json>& cases, const std::string& device = "Card A") {
  return {{"version", 1},
          {"complete", true},
          {"cases", cases},
          {"environment", {{"device", {{"name", device}}}, {"ceilings", {{"copy_gb_s", 1000}}}}}};
}

}  // namespace assay::test
