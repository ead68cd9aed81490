#include "harness/judge/problem_host.hpp"

namespace assay {
namespace {

std::optional<ProblemHost>& the_host() {
  static std::optional<ProblemHost> host;
  return host;
}

}  // namespace

void set_problem_host(ProblemHost host) { the_host() = std::move(host); }

const ProblemHost& problem_host() {
  if (!the_host())
    throw bad_input("judging needs the program of the Python package; run `python -m assay` in place of this one");
  return *the_host();
}

}  // namespace assay
