// `tare allocators --check`. Each rule has a process of its own, so that a crash or a hang names
// it.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/device/allocator_check.h"
#include "tools/commands/commands.h"
#include "tools/commands/json_output.h"
#include "tools/commands/loaded_model.h"
#include "tools/formats/markup.h"

namespace tare::internal {
namespace {

constexpr unsigned most_seconds_for_a_rule = 20;

/// What a child leaves for its parent.
struct ChildsReport {
  bool is_given;
  bool is_a_breach;
  std::array<char, 1024> text;
};

std::optional<std::string> in_a_child(FunctionRef<std::optional<std::string>()> check) {
  void* page = mmap(nullptr, sizeof(ChildsReport), PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  TARE_CHECK(page != MAP_FAILED, "cannot map a page: {}", std::generic_category().message(errno));
  const std::shared_ptr<ChildsReport> report(
      static_cast<ChildsReport*>(page),
      [](ChildsReport* start) { munmap(start, sizeof(ChildsReport)); });
  const pid_t child = fork();
  TARE_CHECK(child >= 0, "cannot start a process: {}", std::generic_category().message(errno));
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    alarm(most_seconds_for_a_rule);
    std::optional<std::string> breach;
    try {
      breach = check();
    } catch (const std::exception& error) {
      breach = error.what();
    }
    breach.value_or("").copy(report->text.data(), report->text.size() - 1);
    report->is_a_breach = breach.has_value();
    report->is_given = true;
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (report->is_given) {
    return report->is_a_breach ? std::optional<std::string>(report->text.data()) : std::nullopt;
  }
  if (!WIFSIGNALED(status)) {
    return fmt::format("it ended the process, with status {}", WEXITSTATUS(status));
  }
  return WTERMSIG(status) == SIGALRM
             ? fmt::format("it hung for {} seconds", most_seconds_for_a_rule)
             : fmt::format("it crashed: {}", sigdescr_np(WTERMSIG(status)));
}

}  // namespace

int check_allocators_command(const Arguments& arguments) {
  const auto subjects = [&] {
    return allocators_to_check(chosen_devices(arguments).front(), arguments.allocator);
  };
  // A device cannot be used in a child once its parent has, so only then are the subjects listed.
  constexpr size_t most_subjects = 2;
  std::array<std::vector<RuleVerdict>, most_subjects> verdicts;
  for (size_t index = 0; index < most_subjects; ++index) {
    verdicts[index] = check_each_rule([&](const ContractRule& rule) {
      return in_a_child([&] {
        const std::vector<AllocatorVerdict> all = subjects();
        return index < all.size() ? breach_by(all[index], chosen_devices(arguments).front(), rule)
                                  : std::nullopt;
      });
    });
  }

  Json listed = Json::array();
  std::string text;
  bool passed = true;
  for (size_t index = 0; const AllocatorVerdict& subject : subjects()) {
    const char* kind = subject.kind == MemoryKind::host ? "host" : "device";
    text += fmt::format("{} ({})\n", printable(subject.name), kind);
    for (const auto& [rule, is_checked, breach] : verdicts.at(index++)) {
      passed = passed && !breach;
      if (is_checked) {
        listed.push_back({{"allocator", subject.name},
                          {"kind", kind},
                          {"rule", rule},
                          {"passed", !breach},
                          {"message", breach.value_or("")}});
        text += fmt::format("  {:<12}{}\n", rule, breach ? "BROKEN: " + printable(*breach) : "ok");
      }
    }
  }
  fmt::print("{}",
             arguments.json ? to_text({{"passed", passed}, {"checks", listed}}, 2) + "\n" : text);
  return passed ? 0 : 1;
}

}  // namespace tare::internal
