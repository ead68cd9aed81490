#include "harness/tune/tuner.hpp"

#include "harness/compare/single_best.hpp"

namespace assay {
namespace {

/// For each position in the plan that has some.
using Challengers = std::map<std::size_t, std::vector<Params>>;

/// Rough times name the likely single configurations. Each must then pass, and be timed in earnest, on every shape.
Challengers challengers_in(const SearchContext& context) {
  constexpr std::size_t max_challengers = 3;
  std::vector<const CaseRecord*> records;
  std::map<const CaseRecord*, std::size_t> positions;
  for (const auto& [position, record] : context.records) positions[records.emplace_back(&record)] = position;
  Challengers challengers;
  for (const TunedShapes& shapes : tuned_shapes(records)) {
    if (shapes.size() < 2) continue;
    std::vector<SingleConfiguration> likely = rank_singles(shapes);
    likely.erase(std::ranges::find_if(likely, &SingleConfiguration::passed_everywhere), likely.end());
    likely.resize(std::min(likely.size(), max_challengers));
    for (const CaseRecord* shape : shapes) {
      for (const SingleConfiguration& single : likely) {
        const Attempt* known = shape->tuning->find(single.configuration);
        if (known == nullptr || !known->passed()) challengers[positions[shape]].push_back(single.configuration);
      }
    }
  }
  return challengers;
}

}  // namespace

void tune(const SearchContext& context, SearchOptions options, double budget_seconds) {
  constexpr int max_challenges = 4;
  const WallClock clock;
  const std::size_t count = context.plan.cases.size();
  const auto on_every_device = [&](const std::function<void(Supervisor&)>& job) {
    context.workers.work(job, context.while_waiting, WorkerPool::Afterwards::stay);
  };

  const double searching_seconds = budget_seconds * (count > 1 ? 0.8 : 1);
  std::size_t taken = 0;
  on_every_device([&](Supervisor& supervisor) {
    while (taken < count) {
      const double turns = std::ceil(static_cast<double>(count - taken) / static_cast<double>(context.workers.size()));
      Search(context, taken++, supervisor, options, (searching_seconds - clock.seconds()) / turns).run();
      context.progress.advance();
    }
  });

  for (int round = 0; round < max_challenges && (round == 0 || clock.seconds() < budget_seconds); ++round) {
    Challengers challengers = challengers_in(context);
    on_every_device([&](Supervisor& supervisor) {
      while (!challengers.empty()) {
        const double seconds = (budget_seconds - clock.seconds()) / static_cast<double>(challengers.size());
        const auto next = challengers.extract(challengers.begin());
        Search(context, next.key(), supervisor, options, seconds).challenge(next.mapped());
      }
    });
  }
}

}  // namespace assay
