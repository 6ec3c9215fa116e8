/* A program that knows only the release's C header, and calls each of its functions. Every struct
 * that can grow is fenced, so a library with longer ones must keep within the size it is given.
 *
 * It runs beside allocator_plugin.so and model.onnx, where y = -x for x of [n, 2]. */
#include <stdio.h>
#include <tare/c_api.h>

#include "fenced.h"

static void expect(int holds, const char* text, int line) {
  if (!holds) {
    (void)fprintf(stderr, "line %d: expected %s; last error: %s\n", line, text, tare_last_error());
    abort();
  }
}

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == TARE_OK)

static const uint64_t mebibyte = UINT64_C(1) << 20U;
static const int64_t three_rows[] = {3, 2};
static const tare_named_shape x_shape = {"x", three_rows, 2};

static tare_session* load(const tare_session_options* options) {
  tare_session* session = NULL;
  OK(tare_session_create("model.onnx", options, &session));
  return session;
}

static const tare_session_info* session_info(const tare_session* session) {
  tare_session_info* info = EMPTY(tare_session_info);
  OK(tare_session_describe(session, info));
  return info;
}

static const tare_tensor_info* tensor_info(const tare_tensor* tensor) {
  tare_tensor_info* info = EMPTY(tare_tensor_info);
  OK(tare_tensor_describe(tensor, info));
  return info;
}

/* Checks the answer, if there is one. */
static tare_status run(const tare_session* session, const tare_run_options* options) {
  float values[] = {1, 2, 3, 4, 5, 6};
  tare_tensor* x = NULL;
  tare_tensor* y = NULL;
  OK(tare_tensor_wrap(TARE_FLOAT32, three_rows, 2, values, sizeof values, "cpu", &x));
  const tare_status status =
      tare_session_run(session, &(tare_named_tensor){"x", x}, 1, options, &y, 1);
  if (status == TARE_OK) {
    const tare_tensor_info* info = tensor_info(y);
    EXPECT(info->type == TARE_FLOAT32 && info->gpu == -1 && info->bytes == sizeof values);
    EXPECT(info->rank == 2 && info->sizes[0] == 3 && info->sizes[1] == 2);
    for (int index = 0; index < 6; ++index) {
      EXPECT(((const float*)info->data)[index] == -values[index]);
    }
  }
  tare_tensor_destroy(x);
  tare_tensor_destroy(y);
  return status;
}

static void empty_options_are_the_defaults(void) {
  OK(tare_configure_device("cpu", EMPTY(tare_device_options)));
  tare_session* by_default = load(NULL);
  tare_session* session = load(EMPTY(tare_session_options));
  OK(run(by_default, NULL));
  OK(run(session, EMPTY(tare_run_options)));
  EXPECT(session_info(session)->limit_bytes == 0);
  EXPECT(memcmp(session_info(session), session_info(by_default), sizeof(tare_session_info)) == 0);
  tare_session_destroy(by_default);
  tare_session_destroy(session);
}

static void a_session_takes_its_options_and_keeps_to_its_plan(void) {
  const tare_session_options* options =
      FENCED(tare_session_options, .threads = 1, .device = "cpu", .memory_limit = mebibyte,
             .allocator = "system", .expected_shapes = &x_shape, .expected_shape_count = 1,
             .no_optimize = 1, .allow_tf32 = 1, .timeout_ms = 600000);
  tare_session* session = load(options);
  tare_plan* plan = EMPTY(tare_plan);
  tare_plan* unloaded = EMPTY(tare_plan);
  OK(tare_session_plan(session, &x_shape, 1, plan));
  OK(tare_plan_memory("model.onnx", options, unloaded));
  OK(run(session, NULL));
  const tare_session_info* info = session_info(session);
  EXPECT(info->input_count == 1 && info->output_count == 1 && info->limit_bytes == mebibyte);
  EXPECT(plan->exact && plan->inputs_bytes == 24 && plan->total_bytes == info->peak_bytes);
  EXPECT(memcmp(plan, unloaded, sizeof *plan) == 0);

  int64_t batch = 0;
  int64_t unloaded_batch = 0;
  OK(tare_session_max_batch(session, NULL, 0, &batch));
  OK(tare_max_batch("model.onnx", options, &unloaded_batch));
  EXPECT(batch > 3 && batch == unloaded_batch);
  tare_session_destroy(session);
}

static void ports_are_described(void) {
  tare_session* session = load(NULL);
  tare_port* port = EMPTY(tare_port);
  OK(tare_session_input(session, 0, port));
  EXPECT(strcmp(port->name, "x") == 0 && port->type == TARE_FLOAT32 && !port->has_default);
  EXPECT(port->rank == 2 && port->sizes[0] == -1 && port->sizes[1] == 2);
  OK(tare_session_output(session, 0, port));
  EXPECT(strcmp(port->name, "y") == 0);
  EXPECT(tare_session_output(session, 1, port) == TARE_INVALID_ARGUMENT && *tare_last_error());
  tare_session_destroy(session);
}

static int32_t read_flag(void* flag) { return *(int32_t*)flag; }

static void a_run_takes_its_options(void) {
  tare_session* session = load(NULL);
  tare_tensor* buffer = NULL;
  OK(tare_tensor_create(TARE_FLOAT32, three_rows, 2, &buffer));
  const tare_named_tensor for_y = {"y", buffer};
  int32_t stop = 1;
  const tare_run_options* options =
      FENCED(tare_run_options, .output_buffers = &for_y, .output_buffer_count = 1,
             .should_stop = read_flag, .stop_context = &stop);
  EXPECT(run(session, options) == TARE_CANCELLED);
  stop = 0;
  OK(run(session, options));
  EXPECT(((const float*)tensor_info(buffer)->data)[5] == -6);
  tare_tensor_destroy(buffer);
  tare_session_destroy(session);
}

static void devices_are_described(void) {
  tare_device_info* info = EMPTY(tare_device_info);
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
  int32_t gpus = -1;
  OK(tare_configure_device("cpu", FENCED(tare_device_options, .memory_limit = 64 * mebibyte)));
  OK(tare_describe_device("cpu", info));
  OK(tare_memory_info("cpu", &free_bytes, &total_bytes));
  OK(tare_gpu_count(&gpus));
  OK(tare_trim());
  EXPECT(info->limit_bytes == 64 * mebibyte && info->total_bytes == total_bytes);
  EXPECT(free_bytes <= total_bytes && gpus >= 0 && *info->description && *tare_version());
}

static void note_winner(void* name, const tare_allocator_verdict* verdict) {
  if (verdict->selected) {
    (void)snprintf(name, 32, "%s", verdict->name);
  }
}

static int wins(const char* name) {
  char winner[32] = "";
  OK(tare_explain_allocators("cpu", note_winner, winner));
  return strcmp(winner, name) == 0;
}

static void* allocate(void* live, const tare_allocation_request* request) {
  void* block = NULL;
  ++*(int*)live;
  return posix_memalign(&block, request->alignment, request->bytes) == 0 ? block : NULL;
}

static void deallocate(void* live, void* block, const tare_allocation_request* request) {
  (void)request;
  --*(int*)live;
  free(block);
}

static void an_allocator_of_its_own_serves(void) {
  int live = 0;
  tare_registration* registration = NULL;
  OK(tare_register_allocator(FENCED(tare_allocator, .abi_version = TARE_ABI_VERSION, .name = "own",
                                    .priority = 50, .traits = TARE_PER_TENSOR, .context = &live,
                                    .allocate = allocate, .deallocate = deallocate),
                             &registration));
  tare_tensor* tensor = NULL;
  OK(tare_tensor_create(TARE_INT64, three_rows, 2, &tensor));
  EXPECT(wins("own") && live == 1);
  tare_tensor_destroy(tensor);
  tare_unregister(registration);
  EXPECT(!wins("own") && live == 0);
}

static void a_plugin_loads(void) {
  tare_registration* registration = NULL;
  OK(tare_load_plugin("allocator_plugin.so", &registration));
  EXPECT(wins("counting"));
  tare_unregister(registration);
}

int main(void) {
  devices_are_described(); /* First, since a device's options are set only once. */
  empty_options_are_the_defaults();
  a_session_takes_its_options_and_keeps_to_its_plan();
  ports_are_described();
  a_run_takes_its_options();
  an_allocator_of_its_own_serves();
  a_plugin_loads();
  return 0;
}
