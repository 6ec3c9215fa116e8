/* run_model.cpp in C99: loads a model under a memory budget, runs it on a grey picture, and prints
 * what comes out.
 *
 *   build/bin/run_model_c models/shapes
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tare/c_api.h>

enum { most_axes = 12 };

static void fail(const char* message) {
  (void)fprintf(stderr, "error: %s\n", message);
  exit(2); /* NOLINT(concurrency-mt-unsafe): no run is under way. */
}

static void check(tare_status status) {
  if (status != TARE_OK) {
    fail(tare_last_error());
  }
}

/* Where the model leaves a size open, it is one picture of 224 by 224. */
static tare_tensor* grey_picture(const tare_port* port) {
  int64_t sizes[most_axes];
  if (port->rank < 0 || port->rank > most_axes) {
    fail("the model does not say what it takes");
  }
  for (int32_t axis = 0; axis < port->rank; ++axis) {
    const int64_t usual = axis == 0 ? 1 : 224;
    sizes[axis] = port->sizes[axis] >= 0 ? port->sizes[axis] : usual;
  }
  tare_tensor* picture = NULL;
  tare_tensor_info info = {.struct_size = sizeof info};
  check(tare_tensor_create(TARE_FLOAT32, sizes, (size_t)port->rank, &picture));
  check(tare_tensor_describe(picture, &info));
  for (uint64_t index = 0; index < info.bytes / sizeof(float); ++index) {
    ((float*)info.data)[index] = 0.5F;
  }
  return picture;
}

static void print_output(const tare_session* session, size_t index, const tare_tensor* tensor) {
  tare_port port = {.struct_size = sizeof port};
  tare_tensor_info info = {.struct_size = sizeof info};
  check(tare_session_output(session, index, &port));
  check(tare_tensor_describe(tensor, &info));
  printf("%s: [", port.name);
  for (int32_t axis = 0; axis < info.rank; ++axis) {
    printf("%s%" PRId64, axis > 0 ? ", " : "", info.sizes[axis]);
  }
  printf("]\n");
}

int main(int count, char** words) {
  if (count != 2) {
    fail("name one model");
  }
  const tare_session_options options = {.struct_size = sizeof options,
                                        .memory_limit = UINT64_C(2) << 30U};
  tare_session* session = NULL;
  tare_session_info info = {.struct_size = sizeof info};
  tare_port port = {.struct_size = sizeof port};
  check(tare_session_create(words[1], &options, &session));
  check(tare_session_describe(session, &info));
  check(tare_session_input(session, 0, &port));

  tare_tensor* picture = grey_picture(&port);
  tare_tensor** outputs = calloc(info.output_count, sizeof(tare_tensor*));
  const tare_named_tensor input = {port.name, picture};
  check(tare_session_run(session, &input, 1, NULL, outputs, info.output_count));
  for (size_t index = 0; index < info.output_count; ++index) {
    print_output(session, index, outputs[index]);
    tare_tensor_destroy(outputs[index]);
  }
  check(tare_session_describe(session, &info));
  printf("peak memory: %" PRIu64 " bytes\n", info.peak_bytes);

  free(outputs);
  tare_tensor_destroy(picture);
  tare_session_destroy(session);
  return 0;
}
