// `tare verify`.
#include <algorithm>
#include <cstdio>

#include "core/base/check.h"
#include "tools/commands/commands.h"
#include "tools/formats/markup.h"
#include "tools/formats/write_file.h"
#include "tools/verify/cases.h"
#include "tools/verify/check.h"

namespace tare::internal {
namespace {

/// A long list of passes is easier to read without their details.
constexpr size_t most_shown_in_full = 8;

void print_now(const std::string& text) {
  fmt::print("{}", text);
  static_cast<void>(std::fflush(stdout));
}

void keep_out_of_the_cases(const std::string& reduced,
                           std::span<const std::filesystem::path> data_sets) {
  for (const std::filesystem::path& data_set : data_sets) {
    std::error_code ignored;
    TARE_CHECK(!equivalent(data_set.parent_path(), reduced, ignored),
               "--reduce would replace {}, which is being checked; name another folder", reduced);
  }
}

/// For all cases together. Empty if one of them has no such list.
std::optional<Names> find_float32(Checker& checker,
                                  std::span<const std::filesystem::path> data_sets) {
  std::map<std::filesystem::path, std::vector<std::filesystem::path>> cases;
  for (const std::filesystem::path& data_set : data_sets) {
    cases[data_set.parent_path()].push_back(data_set);
  }
  Names all;
  bool has_all = true;
  for (const auto& [folder, own] : cases) {
    try {
      const std::optional<Names> found = checker.find_float32(own);
      has_all = has_all && found;
      std::ranges::copy_if(
          found.value_or(Names()), std::back_inserter(all),
          [&](const std::string& name) { return std::ranges::count(all, name) == 0; });
    } catch (...) {
      rethrow_within(folder.string());
    }
  }
  return has_all ? std::optional(all) : std::nullopt;
}

std::string advice_on(const std::optional<Names>& kept) {
  if (!kept) {
    return "no list of nodes in float32 makes every case pass";
  }
  if (kept->empty()) {
    return "no node needs float32";
  }
  std::string words;
  for (const std::string& name : *kept) {
    words += (words.empty() ? "" : ",") + name;
  }
  return "that is with --keep-float32 " + printable(words);
}

}  // namespace

int verify_command(const Arguments& arguments) {
  const std::vector<std::filesystem::path> data_sets = find_data_sets(arguments.cases);
  keep_out_of_the_cases(arguments.reduce, data_sets);
  Checker checker(arguments);
  const std::optional<Names> kept =
      arguments.find_float32 ? find_float32(checker, data_sets) : std::nullopt;
  std::vector<CaseResult> results;
  for (const std::filesystem::path& data_set : data_sets) {
    if (!arguments.json) {
      print_now(fmt::format("[{}/{}] {} ... ", results.size() + 1, data_sets.size(),
                            indented(data_set.lexically_normal().string()).substr(4)));
    }
    const CaseResult& result = results.emplace_back(checker.check(data_set));
    if (!arguments.json) {
      const bool in_full =
          !result.passed || arguments.verbose || data_sets.size() <= most_shown_in_full;
      print_now(
          fmt::format("{}\n{}", result.verdict(), in_full ? indented(result.message) + "\n" : ""));
    }
  }

  const bool passed = std::ranges::all_of(results, &CaseResult::passed);
  if (arguments.json) {
    Json report{{"passed", passed}, {"cases", Json::array()}};
    for (const CaseResult& result : results) {
      report["cases"].push_back(as_json(result));
    }
    if (arguments.find_float32) {
      report["keep_float32"] = kept ? Json(*kept) : Json();
      report["trials"] = checker.trial_count();
    }
    print_json(report);
  } else {
    print_now(fmt::format("\n{}\n", summary_of(results)));
    print_now(arguments.find_float32 ? advice_on(kept) + "\n" : "");
  }
  if (!arguments.junit.empty()) {
    write_file(arguments.junit, {as_junit(results)});
  }
  if (!arguments.html.empty()) {
    write_file(arguments.html, {as_html("tare verify", results)});
  }

  for (const CaseResult& result : results) {
    if (result.error == ErrorCode::out_of_memory) {
      throw OutOfMemory(result.name + ": " + result.message, 0, 0, 0);
    }
    if (result.error) {
      throw Error(*result.error, result.name + ": " + result.message);
    }
  }
  checker.expect_every_flag_used();
  return passed ? 0 : answers_differ;
}

}  // namespace tare::internal
