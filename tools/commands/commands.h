// The subcommands. Each prints its result and returns the exit status, or throws.
#pragma once

#include "tools/commands/arguments.h"

namespace tare::internal {

/// The one exit status that is no error.
inline constexpr int answers_differ = 1;

int run_command(const Arguments& arguments);
int info_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int plan_command(const Arguments& arguments);
int verify_command(const Arguments& arguments);
int record_command(const Arguments& arguments);
int diff_command(const Arguments& arguments);
int allocators_command(const Arguments& arguments);
int check_allocators_command(const Arguments& arguments);
int devices_command(const Arguments& arguments);

}  // namespace tare::internal
