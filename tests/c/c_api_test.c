/* The C interface, from C99. It runs the test that it is given the name of, in a folder that holds
 * model.onnx: from x of [n, 2] and a bias that is by default (10, 20), y = x + bias and z = -x. */
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/c_api.h>

static void expect(int holds, const char* text, int line) {
  if (!holds) {
    (void)fprintf(stderr, "line %d: expected %s; last error: %s\n", line, text, tare_last_error());
    abort();
  }
}

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == TARE_OK)
#define FAILS(call, status, words) \
  EXPECT((call) == (status) && strstr(tare_last_error(), words) != NULL)
#define REFUSED(call, words) FAILS(call, TARE_INVALID_ARGUMENT, words)

static const uint64_t mebibyte = UINT64_C(1) << 20U;
static const int64_t two_by_two[] = {2, 2};
static const float counting[] = {1, 2, 3, 4};
static const float biased[] = {11, 22, 13, 24};
static const float negated[] = {-1, -2, -3, -4};

static tare_session* load(const tare_session_options* options) {
  tare_session* session = NULL;
  OK(tare_session_create("model.onnx", options, &session));
  return session;
}

static tare_tensor_info describe(const tare_tensor* tensor) {
  tare_tensor_info info = {.struct_size = sizeof info};
  OK(tare_tensor_describe(tensor, &info));
  return info;
}

static tare_tensor* matrix(const float* values) {
  tare_tensor* tensor = NULL;
  OK(tare_tensor_create(TARE_FLOAT32, two_by_two, 2, &tensor));
  memcpy(describe(tensor).data, values, sizeof counting);
  return tensor;
}

static void expect_and_destroy(tare_tensor* tensor, const float* values) {
  const tare_tensor_info info = describe(tensor);
  EXPECT(info.type == TARE_FLOAT32 && info.gpu == -1 && info.bytes == sizeof counting);
  EXPECT(info.rank == 2 && info.sizes[0] == 2 && info.sizes[1] == 2);
  for (int index = 0; index < 4; ++index) {
    EXPECT(((const float*)info.data)[index] == values[index]);
  }
  tare_tensor_destroy(tensor);
}

static tare_status run(const tare_session* session, const tare_tensor* x,
                       const tare_run_options* options, tare_tensor** outputs) {
  const tare_named_tensor input = {"x", x};
  return tare_session_run(session, &input, 1, options, outputs, 2);
}

static void expect_right_answers(const tare_session* session) {
  tare_tensor* x = matrix(counting);
  tare_tensor* outputs[2];
  OK(run(session, x, NULL, outputs));
  expect_and_destroy(outputs[0], biased);
  expect_and_destroy(outputs[1], negated);
  expect_and_destroy(x, counting);
}

static void ports_are_as_the_model_declares_them(void) {
  tare_session* session = load(NULL);
  tare_session_info info = {.struct_size = sizeof info};
  tare_port port = {.struct_size = sizeof port};
  OK(tare_session_describe(session, &info));
  EXPECT(info.input_count == 2 && info.output_count == 2 && info.limit_bytes == 0);
  OK(tare_session_input(session, 0, &port));
  EXPECT(strcmp(port.name, "x") == 0 && port.type == TARE_FLOAT32 && !port.has_default);
  EXPECT(port.rank == 2 && port.sizes[0] == -1 && port.sizes[1] == 2);
  OK(tare_session_input(session, 1, &port));
  EXPECT(strcmp(port.name, "bias") == 0 && port.has_default);
  OK(tare_session_output(session, 1, &port));
  EXPECT(strcmp(port.name, "z") == 0);
  REFUSED(tare_session_output(session, 2, &port), "the model has 2");
  tare_session_destroy(session);
}

static void outputs_outlive_their_session(void) {
  tare_session* session = load(NULL);
  tare_tensor* x = matrix(counting);
  tare_tensor* outputs[2];
  OK(run(session, x, NULL, outputs));
  tare_session_destroy(session);
  tare_tensor_destroy(x);
  OK(tare_trim());
  expect_and_destroy(outputs[0], biased);
  expect_and_destroy(outputs[1], negated);
}

static void the_callers_memory_is_used_where_it_lies(void) {
  float values[4] = {0};
  float room[6] = {0};
  const int64_t six = 6;
  tare_tensor* x = NULL;
  tare_tensor* buffer = NULL;
  OK(tare_tensor_wrap(TARE_FLOAT32, two_by_two, 2, values, sizeof values, "cpu", &x));
  OK(tare_tensor_wrap(TARE_FLOAT32, &six, 1, room, sizeof room, "cpu", &buffer));
  memcpy(values, counting, sizeof values);

  tare_session* session = load(NULL);
  const tare_named_tensor for_z = {"z", buffer};
  const tare_run_options options = {
      .struct_size = sizeof options, .output_buffers = &for_z, .output_buffer_count = 1};
  tare_tensor* outputs[2];
  OK(run(session, x, &options, outputs));
  EXPECT(describe(outputs[1]).data == room);
  expect_and_destroy(outputs[0], biased);
  expect_and_destroy(outputs[1], negated);
  tare_tensor_destroy(x);
  tare_tensor_destroy(buffer);
  tare_session_destroy(session);
}

static void impossible_tensors_are_refused(void) {
  float values[5];
  const int64_t negative[] = {-1};
  const int64_t vast[] = {INT64_C(1) << 62U, 8};
  tare_tensor* tensor = NULL;
  REFUSED(tare_tensor_create(8, two_by_two, 2, &tensor), "not an element type");
  REFUSED(tare_tensor_create(256 + TARE_FLOAT32, two_by_two, 2, &tensor), "not an element type");
  REFUSED(tare_tensor_create(TARE_FLOAT32, two_by_two, 13, &tensor), "rank is 13");
  REFUSED(tare_tensor_create(TARE_FLOAT32, NULL, 2, &tensor), "'sizes' is null");
  EXPECT(tare_tensor_create(TARE_FLOAT32, negative, 1, &tensor) == TARE_INVALID_ARGUMENT);
  EXPECT(tare_tensor_create(TARE_FLOAT32, vast, 1, &tensor) != TARE_OK);
  EXPECT(tare_tensor_create(TARE_FLOAT32, vast, 2, &tensor) != TARE_OK);
  REFUSED(tare_tensor_wrap(TARE_FLOAT32, vast, 1, values, 16, "cpu", &tensor), "too many");
  REFUSED(tare_tensor_wrap(TARE_FLOAT32, two_by_two, 2, values, 15, "cpu", &tensor), "15 bytes");
  REFUSED(tare_tensor_wrap(TARE_FLOAT32, two_by_two, 2, NULL, 16, "cpu", &tensor), "is null");
  REFUSED(tare_tensor_wrap(TARE_FLOAT32, two_by_two, 2, (char*)values + 1, 16, "cpu", &tensor),
          "not aligned");
  EXPECT(tensor == NULL);

  OK(tare_tensor_create(TARE_INT64, NULL, 0, &tensor));
  EXPECT(describe(tensor).rank == 0 && describe(tensor).bytes == 8);
  tare_tensor_destroy(tensor);
}

static void null_pointers_are_refused(void) {
  tare_session* session = load(NULL);
  tare_tensor* outputs[2];
  tare_plan plan = {.struct_size = sizeof plan};
  tare_registration* registration = NULL;
  uint64_t bytes = 0;
  const tare_named_shape nameless = {NULL, two_by_two, 2};
  REFUSED(tare_session_create(NULL, NULL, &session), "'model' is null");
  REFUSED(tare_session_create("model.onnx", NULL, NULL), "'session' is null");
  REFUSED(tare_session_describe(session, NULL), "'info' is null");
  REFUSED(tare_session_input(session, 0, NULL), "'port' is null");
  REFUSED(run(NULL, NULL, NULL, outputs), "'session' is null");
  REFUSED(run(session, NULL, NULL, outputs), "'tensor' is null");
  REFUSED(run(session, NULL, NULL, NULL), "'outputs' is null");
  REFUSED(tare_session_run(session, NULL, 1, NULL, outputs, 2), "'inputs' is null");
  REFUSED(tare_session_plan(session, &nameless, 1, &plan), "'name' is null");
  REFUSED(tare_session_max_batch(session, NULL, 0, NULL), "'batch' is null");
  REFUSED(tare_plan_memory(NULL, NULL, &plan), "'model' is null");
  REFUSED(tare_tensor_create(TARE_FLOAT32, NULL, 0, NULL), "'tensor' is null");
  REFUSED(tare_tensor_describe(NULL, NULL), "'tensor' is null");
  REFUSED(tare_memory_info(NULL, &bytes, &bytes), "'device' is null");
  REFUSED(tare_memory_info("cpu", &bytes, NULL), "'total_bytes' is null");
  REFUSED(tare_gpu_count(NULL), "'count' is null");
  REFUSED(tare_explain_allocators("cpu", NULL, NULL), "'visit' is null");
  REFUSED(tare_load_plugin(NULL, &registration), "'library' is null");
  tare_tensor_destroy(NULL);
  tare_session_destroy(NULL);
  tare_session_destroy(session);
}

static void the_precision_and_its_exceptions_are_checked(void) {
  const char* const names[] = {"absent"};
  tare_session_options options = {.struct_size = sizeof options, .precision = TARE_INT32};
  tare_session* session = NULL;
  REFUSED(tare_session_create("model.onnx", &options, &session), "float16 or bfloat16");
  options.precision = TARE_BFLOAT16;
  tare_session_destroy(load(&options));
  options.keep_float32 = names;
  options.keep_float32_count = 1;
  REFUSED(tare_session_create("model.onnx", &options, &session), "no node 'absent'");
}

static void weights_are_mapped_only_from_a_cache(void) {
  tare_session_options options = {.struct_size = sizeof options, .fit = 1, .map_weights = 1};
  tare_session* session = NULL;
  tare_plan plan = {.struct_size = sizeof plan};
  REFUSED(tare_session_create("model.onnx", &options, &session), "needs --weights-cache");
  options.weights_cache = "cache";
  tare_session_destroy(load(&options));
  OK(tare_plan_memory("model.onnx", &options, &plan));
  EXPECT(plan.streamed_bytes == 0 && plan.least_fit_bytes > 0 &&
         plan.least_fit_bytes <= plan.total_bytes);
}

static void structs_are_held_to_their_size(void) {
  struct {
    tare_session_options known;
    int64_t later;
  } options = {.later = 0};
  struct {
    tare_plan known;
    int64_t later;
    int64_t beyond;
  } plan = {.later = 7, .beyond = 7};
  tare_session* session = NULL;
  REFUSED(tare_session_create("model.onnx", &options.known, &session), "struct_size");
  options.known.struct_size = offsetof(tare_session_options, no_graphs) - 1;
  REFUSED(tare_session_create("model.onnx", &options.known, &session), "struct_size");
  options.known.struct_size += 1; /* As the first release had it. */
  tare_session_destroy(load(&options.known));
  options.known.struct_size = sizeof options;
  session = load(&options.known);
  options.later = 1;
  FAILS(tare_session_create("model.onnx", &options.known, &session), TARE_UNSUPPORTED, "newer");

  plan.known.struct_size = offsetof(tare_plan, streamed_bytes) - 1;
  REFUSED(tare_session_plan(session, NULL, 0, &plan.known), "struct_size");
  EXPECT(plan.known.total_bytes == 0);
  plan.known.struct_size = sizeof plan - sizeof plan.beyond;
  OK(tare_session_plan(session, NULL, 0, &plan.known));
  EXPECT(plan.known.total_bytes > 0 && plan.later == 0 && plan.beyond == 7);
  EXPECT(plan.known.struct_size == sizeof plan - sizeof plan.beyond);
  tare_session_destroy(session);
}

static void each_kind_of_failure_has_its_status(void) {
  tare_session* session = NULL;
  const tare_session_options on_a_gpu = {.struct_size = sizeof on_a_gpu, .device = "cuda:99"};
  REFUSED(tare_session_create("absent.onnx", NULL, &session), "absent.onnx");
  FAILS(tare_session_create("invalid.onnx", NULL, &session), TARE_INVALID_MODEL, "nowhere");
  FAILS(tare_session_create("unsupported.onnx", NULL, &session), TARE_UNSUPPORTED, "Unheard");
  EXPECT(tare_session_create("model.onnx", &on_a_gpu, &session) == TARE_DEVICE_ERROR);
  EXPECT(session == NULL);

  session = load(NULL);
  tare_tensor* x = matrix(counting);
  tare_tensor* outputs[2] = {NULL, NULL};
  const tare_named_tensor twice[] = {{"x", x}, {"x", x}};
  REFUSED(tare_session_run(session, NULL, 0, NULL, outputs, 2), "'x' is missing");
  REFUSED(tare_session_run(session, twice, 2, NULL, outputs, 2), "'x' twice");
  REFUSED(tare_session_run(session, twice, 1, NULL, outputs, 1), "the model has 2");
  EXPECT(outputs[0] == NULL && outputs[1] == NULL);
  tare_tensor_destroy(x);
  tare_session_destroy(session);
}

static tare_status run_rows(const tare_session* session, int64_t rows) {
  const int64_t sizes[] = {rows, 2};
  tare_tensor* x = NULL;
  tare_tensor* outputs[2] = {NULL, NULL};
  OK(tare_tensor_create(TARE_FLOAT32, sizes, 2, &x));
  memset(describe(x).data, 0, describe(x).bytes);
  const tare_status status = run(session, x, NULL, outputs);
  tare_tensor_destroy(x);
  tare_tensor_destroy(outputs[0]);
  tare_tensor_destroy(outputs[1]);
  return status;
}

static int32_t count_down(void* left) { return --*(int*)left < 0; }

static void a_run_stops_when_it_is_told_to(void) {
  const tare_session_options patient = {.struct_size = sizeof patient, .timeout_ms = 600000};
  tare_session* session = load(&patient);
  tare_tensor* x = matrix(counting);
  const tare_named_tensor input = {"x", x};
  tare_tensor* outputs[2] = {NULL};
  int left = 1;
  const tare_run_options options = {
      .struct_size = sizeof options, .should_stop = count_down, .stop_context = &left};
  FAILS(tare_session_run(session, &input, 1, &options, outputs, 2), TARE_CANCELLED, "cancelled");
  left = 2;
  OK(tare_session_run(session, &input, 1, &options, outputs, 2));
  expect_and_destroy(outputs[0], biased);
  expect_and_destroy(outputs[1], negated);
  tare_tensor_destroy(x);
  tare_session_destroy(session);
}

static void plans_foretell_runs(void) {
  const int64_t sizes[] = {1000, 2};
  const tare_named_shape shape = {"x", sizes, 2};
  const tare_session_options options = {.struct_size = sizeof options,
                                        .memory_limit = mebibyte,
                                        .expected_shapes = &shape,
                                        .expected_shape_count = 1};
  tare_session* session = load(&options);
  tare_session_info info = {.struct_size = sizeof info};
  tare_plan plan = {.struct_size = sizeof plan};
  tare_plan unloaded = plan;
  OK(tare_session_plan(session, &shape, 1, &plan));
  OK(tare_plan_memory("model.onnx", &options, &unloaded));
  OK(run_rows(session, 1000));
  OK(tare_session_describe(session, &info));
  EXPECT(plan.exact && plan.inputs_bytes == 8000 && plan.total_bytes == info.peak_bytes);
  EXPECT(unloaded.total_bytes == info.peak_bytes && info.limit_bytes == mebibyte);

  int64_t batch = 0;
  int64_t unloaded_batch = 0;
  OK(tare_session_max_batch(session, NULL, 0, &batch));
  OK(tare_max_batch("model.onnx", &options, &unloaded_batch));
  EXPECT(unloaded_batch == batch);
  OK(run_rows(session, batch));
  FAILS(run_rows(session, batch + 1), TARE_OUT_OF_MEMORY, "1 MiB");
  expect_right_answers(session);
  tare_session_destroy(session);
}

static void* run_and_fail(void* session) {
  EXPECT(*tare_last_error() == '\0');
  for (int turn = 0; turn < 200; ++turn) {
    expect_right_answers(session);
    REFUSED(tare_gpu_count(NULL), "'count'");
  }
  return NULL;
}

static void threads_share_a_session_but_not_their_errors(void) {
  tare_session* session = load(NULL);
  pthread_t threads[4];
  REFUSED(tare_configure_device("abacus", NULL), "abacus");
  for (int index = 0; index < 4; ++index) {
    EXPECT(pthread_create(&threads[index], NULL, run_and_fail, session) == 0);
  }
  for (int index = 0; index < 4; ++index) {
    EXPECT(pthread_join(threads[index], NULL) == 0);
  }
  EXPECT(strstr(tare_last_error(), "abacus") != NULL);
  tare_session_destroy(session);
}

static void note_winner(void* name, const tare_allocator_verdict* verdict) {
  if (verdict->selected && verdict->kind == TARE_MEMORY_HOST) {
    (void)snprintf(name, 32, "%s", verdict->name);
  }
}

static int wins(const char* device, const char* name) {
  char winner[32] = "";
  OK(tare_explain_allocators(device, note_winner, winner));
  return strcmp(winner, name) == 0;
}

static void a_plugin_serves_until_it_is_unregistered(void) {
  tare_registration* registration = NULL;
  REFUSED(tare_load_plugin("absent.so", &registration), "absent.so");
  OK(tare_load_plugin("plugin.so", &registration));
  EXPECT(wins("cpu", "guard_page"));
  tare_session* session = load(NULL);
  tare_unregister(registration);
  EXPECT(wins("cpu", "system") || wins("cpu", "numa"));
  expect_right_answers(session);
  tare_session_destroy(session);
}

static void a_devices_limit_is_set_once(void) {
  tare_device_options options = {.struct_size = sizeof options, .memory_limit = 64 * mebibyte};
  tare_device_info info = {.struct_size = sizeof info};
  OK(tare_describe_device("cpu", &info));
  EXPECT(info.limit_bytes == 0 && strstr(info.description, "cores") != NULL);
  OK(tare_configure_device("cpu", &options));
  OK(tare_describe_device("cpu", &info));
  EXPECT(info.limit_bytes == 64 * mebibyte);
  options.memory_limit = 32 * mebibyte;
  REFUSED(tare_configure_device("cpu", &options), "32 MiB");
  options.growth = 3;
  REFUSED(tare_configure_device("cpu", &options), "growth is 3");
}

/* The simulator has GPUs of 6 GiB and 1 GiB. */
static void cuda_devices_are_measured_in_64_bits(void) {
  const tare_device_options options = {
      .struct_size = sizeof options, .growth = TARE_GROWTH_OFF, .memory_limit = 64 * mebibyte};
  const tare_session_options on_the_second = {.struct_size = sizeof on_the_second,
                                              .device = "cuda:1"};
  tare_device_info info = {.struct_size = sizeof info};
  int32_t count = 0;
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
  OK(tare_gpu_count(&count));
  OK(tare_memory_info("cuda:0", &free_bytes, &total_bytes));
  EXPECT(count == 2 && total_bytes == 6144 * mebibyte && free_bytes > UINT32_MAX);
  EXPECT(wins("cuda:0", "pinned"));

  OK(tare_configure_device("cuda:1", &options));
  tare_session* session = load(&on_the_second);
  OK(tare_describe_device("cuda:1", &info));
  EXPECT(info.simulated && info.total_bytes == 1024 * mebibyte && info.held_bytes == 64 * mebibyte);
  tare_session_destroy(session);
}

static void cuda_tensors_pass_from_run_to_run(void) {
  const tare_session_options options = {.struct_size = sizeof options, .device = "cuda:1"};
  const tare_run_options stay = {.struct_size = sizeof stay, .outputs_on_device = 1};
  tare_session* session = load(&options);
  tare_tensor* x = matrix(negated);
  tare_tensor* first[2];
  OK(run(session, x, &stay, first));
  const tare_tensor_info z = describe(first[1]);
  EXPECT(z.gpu == 1);

  tare_tensor* view = NULL;
  tare_tensor* second[2];
  OK(tare_tensor_wrap(z.type, z.sizes, 2, z.data, z.bytes, "cuda:1", &view));
  OK(run(session, view, NULL, second));
  expect_and_destroy(second[0], biased);
  expect_and_destroy(second[1], negated);
  tare_tensor_destroy(view);
  tare_tensor_destroy(first[0]);
  tare_tensor_destroy(first[1]);
  tare_tensor_destroy(x);
  tare_session_destroy(session);
}

static void a_model_loads_from_bytes_that_then_go(void) {
  static char content[1024];
  FILE* file = fopen("model.onnx", "rb");
  EXPECT(file != NULL);
  const size_t bytes = fread(content, 1, sizeof content, file);
  EXPECT(fclose(file) == 0 && bytes < sizeof content);
  tare_session* session = NULL;
  FAILS(tare_session_create_from_bytes(content, bytes / 2, NULL, &session), TARE_INVALID_MODEL,
        "cut off");
  FAILS(tare_session_create_from_bytes(NULL, 0, NULL, &session), TARE_INVALID_MODEL, "empty");
  REFUSED(tare_session_create_from_bytes(NULL, bytes, NULL, &session), "'model' is null");
  OK(tare_session_create_from_bytes(content, bytes, NULL, &session));
  memset(content, 0, sizeof content);

  tare_tensor* x = matrix(counting);
  tare_tensor* outputs[2] = {NULL};
  OK(run(session, x, NULL, outputs));
  expect_and_destroy(outputs[0], biased);
  expect_and_destroy(outputs[1], negated);
  tare_tensor_destroy(x);
  tare_session_destroy(session);
}

static void metadata_is_as_the_model_has_it(void) {
  tare_session* session = load(NULL);
  tare_metadata said = {.struct_size = sizeof said};
  OK(tare_session_metadata(session, &said));
  EXPECT(strcmp(said.producer_name, "by hand") == 0 && strcmp(said.graph_name, "g") == 0);
  EXPECT(said.has_version && said.version == 3 && strcmp(said.description, "") == 0);
  EXPECT(said.property_count == 2 && strcmp(said.properties[0].key, "author") == 0);
  EXPECT(strcmp(said.properties[1].value, "cat,dog") == 0);
  REFUSED(tare_session_metadata(session, NULL), "'metadata' is null");
  tare_session_destroy(session);
}

static void only_the_chosen_outputs_are_given(void) {
  const char* name = "z";
  const uint64_t seed = 0;
  const tare_session_options options = {
      .struct_size = sizeof options, .seed = &seed, .outputs = &name, .output_count = 1};
  tare_session* session = load(&options);
  tare_tensor* x = matrix(counting);
  const tare_named_tensor input = {"x", x};
  tare_tensor* output = NULL;
  OK(tare_session_run(session, &input, 1, NULL, &output, 1));
  expect_and_destroy(output, negated);
  tare_tensor_destroy(x);
  tare_session_destroy(session);
  name = "w";
  REFUSED(tare_session_create("model.onnx", &options, &session), "no output named 'w'");
}

#define TEST(name) {#name, name}

static const struct {
  const char* name;
  void (*run)(void);
} tests[] = {
    TEST(ports_are_as_the_model_declares_them),
    TEST(a_model_loads_from_bytes_that_then_go),
    TEST(metadata_is_as_the_model_has_it),
    TEST(only_the_chosen_outputs_are_given),
    TEST(outputs_outlive_their_session),
    TEST(the_callers_memory_is_used_where_it_lies),
    TEST(impossible_tensors_are_refused),
    TEST(null_pointers_are_refused),
    TEST(the_precision_and_its_exceptions_are_checked),
    TEST(weights_are_mapped_only_from_a_cache),
    TEST(structs_are_held_to_their_size),
    TEST(each_kind_of_failure_has_its_status),
    TEST(a_run_stops_when_it_is_told_to),
    TEST(plans_foretell_runs),
    TEST(threads_share_a_session_but_not_their_errors),
    TEST(a_plugin_serves_until_it_is_unregistered),
    TEST(a_devices_limit_is_set_once),
    TEST(cuda_devices_are_measured_in_64_bits),
    TEST(cuda_tensors_pass_from_run_to_run),
};

int main(int count, char** words) {
  for (size_t index = 0; count == 2 && index < sizeof tests / sizeof *tests; ++index) {
    if (strcmp(tests[index].name, words[1]) == 0) {
      tests[index].run();
      return 0;
    }
  }
  (void)fprintf(stderr, "usage: tare_c_tests NAME_OF_A_TEST\n");
  return 2;
}
