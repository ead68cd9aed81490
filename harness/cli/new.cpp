#include <algorithm>
#include <regex>

#include "harness/catalog/catalog.hpp"
#include "harness/cli/selection.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"

namespace assay {

Exit execute(const NewCommand& command) {
  namespace fs = std::filesystem;
  const Path folder = (Path(command.name) / "").parent_path();
  const std::string name = folder.filename().string();
  if (name.size() > 64 || !std::regex_match(name, std::regex("[A-Za-z][A-Za-z0-9_-]*"))) {
    throw bad_input("\"{}\" can't name a plugin: use a letter, then up to 63 letters, digits, '_' and '-'", name);
  }
  // CMake keeps these for its own targets.
  for (const char* reserved :
       {"all", "clean", "help", "install", "test", "package", "package_source", "preinstall", "edit_cache",
        "rebuild_cache", "ALL_BUILD", "INSTALL", "PACKAGE", "RUN_TESTS", "ZERO_CHECK"}) {
    if (name == reserved)
      throw bad_input("CMake reserves the target name \"{0}\"; choose another, such as {0}_op", name);
  }
  const std::vector<std::string> ops = op_names();
  if (std::ranges::find(ops, name) != ops.end())
    throw bad_input("an op is already named {}; choose another name", name);
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw bad_input("{} already exists, and is not an empty folder", folder.string());
  }
  const Path source = shipped_files() / "template";
  if (!fs::is_directory(source)) throw machine_limit("the plugin template is missing from {}", source.string());

  for (const fs::directory_entry& file : fs::directory_iterator(source)) {
    write_atomically(folder / file.path().filename(),
                     {std::regex_replace(read_file(file.path()), std::regex("my_op"), name)});
  }
  const Path prefix = own_program().parent_path().parent_path();
  write_standard_output(fmt::format(
      "Wrote the plugin project {0}. To build and check it:\n\n  cd {0}\n  cmake -B build -DCMAKE_PREFIX_PATH={1}\n"
      "  cmake --build build\n  {2} run config.json --plugin build/lib{3}.so\n",
      shell_word(folder.string()), shell_word(prefix.string()), shell_word(own_program().string()), name));
  return Exit::ok;
}

}  // namespace assay
