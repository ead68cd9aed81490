#pragma once

// The files of the folder page/, which the build embeds.

namespace assay::page {

extern const char* const index_html;
extern const char* const style_css;
extern const char* const elements_js;
extern const char* const charts_js;
extern const char* const history_js;
extern const char* const tuning_js;
extern const char* const sections_js;

}  // namespace assay::page
