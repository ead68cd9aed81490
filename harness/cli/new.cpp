#include <algorithm>
#include <regex>

#include "harness/catalog/catalog.hpp"
#include "harness/cli/selection.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"

namespace assay {

namespace {

/// CMake keeps some for its own targets.
void require_cmake_name(const std::string& name) {
  for (const char* reserved :
       {"all", "clean", "help", "install", "test", "package", "package_source", "preinstall", "edit_cache",
        "rebuild_cache", "ALL_BUILD", "INSTALL", "PACKAGE", "RUN_TESTS", "ZERO_CHECK"}) {
    if (name == reserved)
      throw bad_input("CMake reserves the target name \"{0}\"; choose another, such as {0}_op", name);
  }
}

/// It names a function, which can't be a keyword or hide what the project imports.
void require_python_name(const std::string& name) {
  const std::regex taken(
      "False|None|True|and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|"
      "if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield|assay|torch|triton|tl|os|pytest");
  if (name.find('-') != std::string::npos || std::regex_match(name, taken)) {
    throw bad_input("\"{}\" can't name a Python function here; choose another, such as {}_op", name,
                    std::regex_replace(name, std::regex("-"), "_"));
  }
}

std::string python_steps() {
  return "  pip install torch triton numpy pytest\n  python -m assay run config.json\n  python -m pytest\n"
         "  python -m pytest --assay-gate main   # once that branch has a commit\n";
}

/// The Python package has no headers to build against.
std::string cmake_steps(const std::string& name) {
  const Program& program = own_program();
  const bool has_headers = program.launcher.empty();
  return fmt::format(
      "  cmake -B build -DCMAKE_PREFIX_PATH={}\n  cmake --build build\n  {} run config.json --plugin build/lib{}.so\n",
      has_headers ? shell_word(program.prefix.string()) : "PREFIX   # where Assay's C++ package is installed",
      has_headers ? shell_word(program.file.string()) : "assay", name);
}

}  // namespace

Exit execute(const NewCommand& command) {
  namespace fs = std::filesystem;
  const Path folder = (Path(command.name) / "").parent_path();
  const std::string name = folder.filename().string();
  if (name.size() > 64 || !std::regex_match(name, std::regex("[A-Za-z][A-Za-z0-9_-]*"))) {
    throw bad_input("\"{}\" can't name a plugin: use a letter, then up to 63 letters, digits, '_' and '-'", name);
  }
  command.python ? require_python_name(name) : require_cmake_name(name);
  const std::vector<std::string> ops = op_names();
  if (std::ranges::find(ops, name) != ops.end())
    throw bad_input("an op is already named {}; choose another name", name);
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw bad_input("{} already exists, and is not an empty folder", folder.string());
  }
  const Path source = shipped_files() / (command.python ? "python_template" : "template");
  if (!fs::is_directory(source)) throw machine_limit("the plugin template is missing from {}", source.string());

  const auto renamed = [&](const std::string& text) { return std::regex_replace(text, std::regex("my_op"), name); };
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(source)) {
    if (file.is_directory() || file.path().extension() == ".pyc") continue;
    write_atomically(folder / renamed(file.path().lexically_relative(source)), {renamed(read_file(file.path()))});
  }
  write_standard_output(fmt::format("Wrote the plugin project {0}. To check it:\n\n  cd {0}\n{1}",
                                    shell_word(folder.string()), command.python ? python_steps() : cmake_steps(name)));
  return Exit::ok;
}

}  // namespace assay
