#pragma once

#include "harness/engine/case_loop.hpp"

namespace assay {

/// Times a problem's own reference once a solution has passed, in processes that no solution has been in.
class Baselines {
 public:
  Baselines(std::size_t processes, bool with_compiled) : processes_(processes), with_compiled_(with_compiled) {}

  /// Lists them in the judgement of a case that has a time.
  void add_to(CaseRecord& record, const Request& request, std::size_t experiment, const CaseRunner& runner);

 private:
  Speedup measure(Request request, const char* variant, const CaseRunner& runner) const;

  std::size_t processes_;
  bool with_compiled_;
  std::map<std::size_t, std::vector<Speedup>> by_experiment_;
};

}  // namespace assay
