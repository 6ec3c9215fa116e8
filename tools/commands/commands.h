// The subcommands. Each prints its result and returns the exit status, or throws.
#pragma once

#include "tools/arguments.h"

namespace tare::internal {

int run_command(const Arguments& arguments);
int info_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int plan_command(const Arguments& arguments);
int allocators_command(const Arguments& arguments);
int devices_command(const Arguments& arguments);

}  // namespace tare::internal
