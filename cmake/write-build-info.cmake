# Runs in every build, since a commit changes the revision without changing any source. The output keeps its time
# stamp unless its text changes.

set(revision unknown)
set(dirty false)
if(EXISTS ${source}/.git)
  execute_process(COMMAND git -C ${source} rev-parse --short=12 HEAD
                  OUTPUT_VARIABLE head RESULT_VARIABLE failed ERROR_QUIET OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND git -C ${source} --no-optional-locks status --porcelain OUTPUT_VARIABLE changes ERROR_QUIET)
  if(NOT failed)
    set(revision ${head})
  endif()
  if(changes)
    set(dirty true)
  endif()
endif()
configure_file(${template} ${output} @ONLY)
