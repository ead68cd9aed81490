# CTest runs this for each assay_add_tests(), with program, config, prefix, plugins, arguments and reports set.

execute_process(COMMAND "${program}" list --experiments "${config}" ${plugins}
                OUTPUT_VARIABLE labels RESULT_VARIABLE failed ERROR_QUIET OUTPUT_STRIP_TRAILING_WHITESPACE)
if(failed)
  # One test that fails with the reason, instead of no tests and a green run.
  add_test("${prefix}" "${program}" list --experiments "${config}" ${plugins})
  return()
endif()

string(REPLACE "\n" ";" labels "${labels}")
foreach(label IN LISTS labels)
  add_test("${prefix}.${label}" "${program}" run "${config}" --experiment "${label}"
           --out "${reports}/${prefix}.${label}.json" ${plugins} ${arguments})
endforeach()
