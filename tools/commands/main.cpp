// The tare command: its flags, and its exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "core/base/byte_size.h"
#include "core/base/check.h"
#include "tare/allocator.h"
#include "tools/commands/commands.h"
#include "tools/formats/markup.h"

namespace tare::internal {
namespace {

enum ExitStatus : uint8_t { bad_input = 2, no_memory = 3, no_device = 4 };

/// Without quotes, a shell makes two words of the size in `--memory-limit 2 GiB`.
std::vector<std::string> with_sizes_joined(std::vector<std::string> words) {
  const auto is_size = [](const std::string& text) {
    try {
      return parse_bytes(text, gibibyte) > 0;
    } catch (const Error&) {
      return false;
    }
  };
  auto word = std::ranges::find(words, "--memory-limit");
  std::error_code ignored;
  if (words.end() - word > 2 && is_size(word[1] + " " + word[2]) &&
      !std::filesystem::exists(word[2], ignored)) {
    word[1] += " " + word[2];
    words.erase(word + 2);
  }
  return words;
}

/// CLI11 would take a negative number, or one that is too large, as some other.
uint64_t parse_seed(const std::string& text) {
  uint64_t seed = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, seed);
  TARE_CHECK(parsed.ec == std::errc() && parsed.ptr == end,
             "--seed: expected a whole number from 0 to 2^64 - 1, but got '{}'", text);
  return seed;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", TARE_VERSION);
    app_.require_subcommand(1);

    CLI::App& run = add_running_command("run", "Run a model once", run_command);
    run.add_option("-o,--output", arguments_.output, "Write one .npy for each output")
        ->type_name("DIR");
    run.add_option("--draw", arguments_.draw, "Paint boxes and masks on the input picture")
        ->type_name("PNG");
    run.add_option("--min-score", arguments_.min_score,
                   "List and paint detections from this score up")
        ->capture_default_str();

    run.add_flag("--each", arguments_.each,
                 "Take each INPUT as a request of its own, and share them out among the GPUs")
        ->excludes("--draw")
        ->excludes("--batch-axis");

    add_model_command("info", "Describe a model, and list the operators that a device lacks",
                      info_command);

    CLI::App& bench =
        add_running_command("bench", "Measure load time, latency and memory", bench_command);
    add_shape_flag(bench);
    bench.add_option("--runs", arguments_.runs, "Timed runs, after a first one")
        ->check(CLI::Range(1, 10'000'000))
        ->capture_default_str();
    bench.add_flag("--profile", arguments_.profile, "Add a table of time by operator");
    bench.add_option("--trace", arguments_.trace, "Write a trace of one run, for Perfetto")
        ->type_name("FILE");

    CLI::App& plan = add_running_command("plan", "Say what memory a run will need", plan_command);
    add_shape_flag(plan);
    plan.add_flag("--max-batch", arguments_.max_batch,
                  "Find the largest batch within the limit, or within the free memory");
    plan.add_flag("--steps", arguments_.steps, "Print the instructions that a run will replay");
    plan.add_option("--svg", arguments_.svg, "Draw time against address")->type_name("FILE");

    add_verify();
    add_record();
    add_diff();

    CLI::App& allocators = add_command("allocators", "List every allocator, and why it won or lost",
                                       allocators_command);
    add_allocator_flag(allocators);
    allocators.add_flag("--check", arguments_.checks_allocators,
                        "Hold the winner, or --allocator, to the rules for allocators");
    add_memory_flags(add_command(
        "devices", "List every device, with its total, free and allowed memory", devices_command));
  }

  int run(int count, const char* const* words) {
    try {
      std::vector<std::string> all = with_sizes_joined({words + 1, words + count});
      std::ranges::reverse(all);  // As CLI11 wants them.
      app_.parse(all);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const std::vector<CLI::App*> chosen = app_.get_subcommands();
      TARE_CHECK(!chosen.empty() || count < 2, "there is no command '{}'; see `tare --help`",
                 words[1]);
      fail(ErrorCode::invalid_argument, "{}; see `tare {}--help`", error.what(),
           chosen.empty() ? "" : chosen.front()->get_name() + " ");
    }
    std::vector<Registration> plugins;
    std::ranges::transform(arguments_.plugins, std::back_inserter(plugins), load_plugin);
    return command_(arguments_);
  }

 private:
  using Command = int (*)(const Arguments&);

  CLI::App& add_command(const char* name, const char* description, Command command) {
    CLI::App& app = *app_.add_subcommand(name, description);
    app.callback([this, command] { command_ = command; });
    app.add_flag("--json", arguments_.json, "Print one JSON document and nothing else");
    CLI::Option* device =
        app.add_option("--device", arguments_.device, "cpu, cuda, cuda:N or tpu:N")
            ->capture_default_str();
    app.add_option("--num-gpus", arguments_.num_gpus,
                   "0 for the CPU; more than 1 mirrors the model")
        ->excludes(device);
    app.add_option("--tpu", arguments_.tpu, "`local` mirrors the model on this machine's TPUs")
        ->type_name("ADDRESS")
        ->excludes(device);
    app.add_option("--plugin", arguments_.plugins,
                   "Load allocators and operators from a shared library")
        ->type_name("LIB")
        ->allow_extra_args(false);
    return app;
  }

  CLI::App& add_model_command(const char* name, const char* description, Command command) {
    CLI::App& app = add_command(name, description, command);
    app.add_option("MODEL", arguments_.model,
                   "An ONNX file, or a folder that holds one or a Caffe2 pair")
        ->required();
    return app;
  }

  void add_verify() {
    CLI::App& app = add_command(
        "verify", "Check cases against their recorded answers, or another device", verify_command);
    app.add_option("CASE", arguments_.cases,
                   "A model beside test_data_set_N/, or a folder to search")
        ->required();
    add_session_flags(app);
    add_comparing_flags(app);
    app.add_option("--against", arguments_.against, "Compare with this device's answers instead")
        ->type_name("DEVICE");
    app.add_option("--reduce", arguments_.reduce,
                   "Write the first wrong step and its inputs as a case")
        ->type_name("DIR");
    app.add_flag("--force", arguments_.force, "Let --reduce replace a case");
    app.add_flag("--find-float32", arguments_.find_float32,
                 "Search for a few nodes to keep in float32, with which the cases pass");
    CLI::Option* checks = app.add_flag("--check-memory", arguments_.check_memory,
                                       "Fail if the peak has grown since it was recorded");
    app.add_option("--memory-slack", arguments_.memory_slack, "By how much it may grow")
        ->type_name("PERCENT")
        ->check(CLI::Range(0.0, 1e6))
        ->capture_default_str()
        ->needs(checks);
    app.add_option("--junit", arguments_.junit, "Write a JUnit report")->type_name("FILE");
  }

  void add_record() {
    CLI::App& app = add_model_command("record", "Store today's answers and peak memory as a case",
                                      record_command);
    add_input_flags(app);
    add_shape_flag(app);
    add_session_flags(app);
    app.add_option("-o,--output", arguments_.output, "The case's folder")
        ->type_name("CASE")
        ->required();
    app.add_flag("--each", arguments_.each, "Make a data set of each INPUT");
    app.add_flag("--force", arguments_.force, "Replace the case if it exists");
  }

  void add_diff() {
    CLI::App& app = add_command("diff", "Run two exports, and name the first node where they part",
                                diff_command);
    app.add_option("OLD", arguments_.model, "The export to compare with")->required();
    app.add_option("NEW", arguments_.newer_model, "The export under test")->required();
    add_input_flags(app);
    add_shape_flag(app);
    add_session_flags(app);
    add_comparing_flags(app);
  }

  void add_comparing_flags(CLI::App& app) {
    CompareArguments& flags = arguments_.comparing;
    app.add_option("--rtol", flags.rtol, "Relative tolerance; default 1e-3, and 1e-4 for boxes")
        ->type_name("[OUTPUT=]X")
        ->allow_extra_args(false);
    app.add_option("--atol", flags.atol,
                   "Absolute tolerance; by default it follows rtol and the output's size")
        ->type_name("[OUTPUT=]X")
        ->allow_extra_args(false);
    app.add_option("--skip", flags.skipped, "Leave this output unchecked")
        ->type_name("OUTPUT")
        ->allow_extra_args(false);
    app.add_flag("--exact-order", flags.exact_order,
                 "Compare detections row by row, and not as sets");
    app.add_option("--boxes", flags.boxes, "The output that holds a detector's boxes")
        ->type_name("OUTPUT");
    app.add_option("--scores", flags.scores, "The one that holds its scores")->type_name("OUTPUT");
    app.add_option("--labels", flags.labels, "The one that holds its labels")->type_name("OUTPUT");
    app.add_option("--masks", flags.masks, "The one that holds its masks")->type_name("OUTPUT");
    app.add_option("--least-overlap", flags.least_overlap,
                   "Of two boxes that are a pair; default 0.5");
    app.add_option("--score-threshold", flags.score_threshold,
                   "Forgive a missing or extra detection at this score");
    app.add_option("--score-margin", flags.score_margin, "How near to it; default 0.001");
    app.add_option("--html", arguments_.html, "Write a page with pictures and plots")
        ->type_name("FILE");
    app.add_flag("-v,--verbose", arguments_.verbose, "Leave nothing out of a long report");
  }

  CLI::App& add_running_command(const char* name, const char* description, Command command) {
    CLI::App& app = add_model_command(name, description, command);
    add_input_flags(app);
    add_session_flags(app);
    app.add_option("--batch-axis", arguments_.batch_axis,
                   "Split the inputs along this axis, among the GPUs");
    return app;
  }

  void add_session_flags(CLI::App& app) {
    app.add_option("--threads", arguments_.threads, "Default: the cores that this process may use")
        ->check(CLI::Range(1, 1024));
    add_memory_flags(app);
    app.add_flag("--fit", arguments_.fit, "Trade time for memory until --memory-limit holds");
    CLI::Option* cache = app.add_option("--weights-cache", arguments_.weights_cache,
                                        "Keep packed weights in this folder")
                             ->type_name("DIR");
    app.add_flag("--map-weights", arguments_.map_weights,
                 "Use the cache's pages, which processes then share")
        ->needs(cache);
    app.add_option("--timeout", arguments_.timeout, "Stop a run that takes longer")
        ->type_name("SECONDS");
    app.add_option_function<std::string>(
           "--seed", [this](const std::string& text) { arguments_.seed = parse_seed(text); },
           "Make the random operators repeat their numbers")
        ->type_name("N");
    app.add_flag("--tf32", arguments_.tf32, "Let a GPU round the inputs of matrix products");
    app.add_flag("--no-graphs", arguments_.no_graphs, "Launch a GPU's kernels one by one");
    app.add_option("--precision", arguments_.precision,
                   "Store weights and activations in this type where it is safe")
        ->check(CLI::IsMember({"float32", "float16", "bfloat16"}));
    add_list(app, "--keep-float32", arguments_.keep_float32, "Except in these nodes")
        ->type_name("NODE,...");
    add_list(app, "--engine", arguments_.engines, "Use these engines wherever they can serve")
        ->type_name("NAME,...");
    app.add_flag("!--no-optimize", arguments_.optimize,
                 "Run the graph node by node, as the file has it");
  }

  void add_input_flags(CLI::App& app) {
    app.add_option("INPUT", arguments_.inputs, "FILE or NAME=FILE: .npy, .npz, .pb, PNG or JPEG");
    PictureArguments& picture = arguments_.picture;
    app.add_option("--resize", picture.resize, "Resize pictures first")->type_name("HEIGHTxWIDTH");
    add_list(app, "--mean", picture.mean, "Subtract this from pictures in [0, 1]")
        ->type_name("R,G,B");
    add_list(app, "--std", picture.deviation, "Then divide them by this")->type_name("R,G,B");
    app.add_flag("--bgr", picture.bgr, "Put blue first, before --mean and --std apply");
  }

  void add_allocator_flag(CLI::App& app) {
    app.add_option("--allocator", arguments_.allocator, "Use this allocator, whatever its priority")
        ->type_name("NAME");
  }

  void add_memory_flags(CLI::App& app) {
    app.add_option("--memory-limit", arguments_.memory_limit,
                   "For each device: 512MiB, 2GB, 1.5g, 40% or bytes")
        ->type_name("SIZE");
    CLI::Option* grows = app.add_flag_callback(
        "--allow-growth", [this] { arguments_.allow_growth = true; },
        "Take GPU memory as it is needed (the default)");
    app.add_flag_callback(
           "--no-allow-growth", [this] { arguments_.allow_growth = false; },
           "Take all of the limit at the start")
        ->excludes(grows);
    add_allocator_flag(app);
  }

  void add_shape_flag(CLI::App& app) {
    app.add_option("--shape", arguments_.shapes, "Make a seeded input of this shape")
        ->type_name("NAME=1x3x224x224")
        ->allow_extra_args(false);
  }

  /// A list in one word, so that it does not swallow the files after it.
  template <typename T>
  static CLI::Option* add_list(CLI::App& app, const char* flag, std::vector<T>& list,
                               const char* description) {
    return app.add_option(flag, list, description)->delimiter(',')->allow_extra_args(false);
  }

  CLI::App app_{"An inference runtime that treats memory as part of its contract", "tare"};
  Arguments arguments_;
  Command command_ = nullptr;
};

int report(const char* message, ExitStatus status) {
  static_cast<void>(std::fprintf(stderr, "error: %s\n", printable(message).c_str()));
  return status;
}

int run_and_report(int count, const char* const* words) {
  try {
    const int status = CommandLine().run(count, words);
    TARE_CHECK(std::fflush(stdout) == 0 && std::ferror(stdout) == 0,
               "cannot write to standard output");
    return status;
  } catch (const OutOfMemory& error) {
    return report(error.what(), no_memory);
  } catch (const std::bad_alloc&) {
    return report("the system has no memory left", no_memory);
  } catch (const Error& error) {
    return report(error.what(), error.code() == ErrorCode::device ? no_device : bad_input);
  } catch (const std::exception& error) {
    return report(error.what(), bad_input);
  }
}

}  // namespace
}  // namespace tare::internal

int main(int count, char** words) {
  // A closed pipe or a limit on file size is then an error like any other.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return tare::internal::run_and_report(count, words);
}
