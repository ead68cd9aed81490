#include "harness/report/rates.hpp"

namespace assay {

void add_rates(Json& entry, const Json& environment) {
  Json& timing = entry["timing"];
  const double nanoseconds = std::max(timing.at("median_ns").get<double>(), 1.0);
  const double gb_s = timing.at("bytes").get<double>() / nanoseconds;
  const double gop_s = timing.at("operations").get<double>() / nanoseconds;
  timing["gb_s"] = gb_s;
  timing["gop_s"] = gop_s;

  // A cpu variant in a run on a GPU has no ceilings of its own.
  const Json& device = environment.at("device");
  if ((entry.at("device") == "cpu") != (device.value("kind", "") == "cpu")) return;
  const Json& ceilings = environment.at("ceilings");
  const double unknown = INFINITY;
  const double memory_share = gb_s / ceilings.value("copy_gb_s", unknown);
  const double arithmetic_share = gop_s / ceilings.value("f32_gop_s", unknown);
  timing["share_of_ceiling"] = std::max(memory_share, arithmetic_share);
  timing["ceiling"] = memory_share >= arithmetic_share ? "copy_gb_s" : "f32_gop_s";
  if (timing.at("mode") == "cold" && gb_s > device.value("peak_gb_s", unknown)) timing["above_peak"] = true;
}

}  // namespace assay
