#include "harness/cli/filter.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>

#include "harness/support/clock.hpp"
#include "harness/support/failure.hpp"

namespace assay {
namespace {

std::string pcre_error_text(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

PCRE2_SPTR code_units(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.c_str()); }

class IdPattern {
 public:
  explicit IdPattern(std::string text) : text_(std::move(text)) {
    // These make it read patterns as ECMAScript does.
    constexpr std::uint32_t dialect =
        PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF | PCRE2_DOLLAR_ENDONLY;
    constexpr std::uint32_t max_steps = 500'000;
    const std::shared_ptr<pcre2_compile_context> context(pcre2_compile_context_create(nullptr),
                                                         pcre2_compile_context_free);
    pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_BAD_ESCAPE_IS_LITERAL);
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(code_units(text_), text_.size(), dialect, &error, &offset, context.get()),
                pcre2_code_free);
    if (!code_) throw bad_input("--filter {} is not a valid regular expression: {}", text_, pcre_error_text(error));
    pcre2_set_match_limit(limits_.get(), max_steps);
  }

  bool operator()(const std::string& id) {
    constexpr double max_seconds = 3;  // Over all ids, each of which may stay just within the limit of steps
    const WallClock clock;
    const int result = pcre2_match(code_.get(), code_units(id), id.size(), 0, 0, match_.get(), limits_.get());
    seconds_ += std::min(clock.seconds(), 1.0);
    if (result >= PCRE2_ERROR_NOMATCH && seconds_ < max_seconds) return result >= 0;
    throw bad_input("--filter {} takes too long to match; avoid a repetition within a repetition, as in (.+)+", text_);
  }

 private:
  std::string text_;
  std::shared_ptr<pcre2_code> code_;
  std::shared_ptr<pcre2_match_context> limits_{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  std::shared_ptr<pcre2_match_data> match_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  double seconds_ = 0;
};

}  // namespace

std::function<bool(const std::string& id)> id_filter(const std::string& pattern) {
  constexpr std::size_t longest = 4096;
  if (pattern.size() > longest) throw bad_input("--filter is longer than {} characters", longest);
  return IdPattern(pattern);
}

}  // namespace assay
