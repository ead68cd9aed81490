#pragma once

// Each command's options and its entry point. Only main.cpp knows the command-line parser.

#include <string>
#include <vector>

#include "harness/support/failure.hpp"

namespace assay {

struct SelectionOptions {
  std::vector<std::string> configs;
  std::string out = "assay-report.json";
  std::string device = "auto";
  std::string filter;
  std::string experiment;
};

struct RunCommand {
  SelectionOptions selection;
  std::string dump;
  bool no_timing = false;
  bool resume = false;
};

struct SanitizeCommand {
  SelectionOptions selection;
  std::vector<std::string> tools{"memcheck"};
};

struct ReplayCommand {
  std::string report;
  std::string id;
  std::string out;
  std::string device;
  std::string dump;
  bool no_timing = false;
};

struct ListCommand {
  bool json = false;
  std::string experiments_of;
};

struct DescribeCommand {
  std::string op;
};

struct NewCommand {
  std::string name;
};

Exit execute(const RunCommand& command);
Exit execute(const SanitizeCommand& command);
Exit execute(const ReplayCommand& command);
Exit execute(const ListCommand& command);
Exit execute(const DescribeCommand& command);
Exit execute(const NewCommand& command);

}  // namespace assay
