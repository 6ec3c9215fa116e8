/* An operator and its kernel that know only the release's C headers, and fill in all of their
 * fenced tables. com.example.Head gives the first `count` floats of x, times `scale`, as doubles.
 */
#include <tare/c_op.h>

#include "fenced.h"

static const char* output_types(void* context, const tare_node* node, uint64_t input_count,
                                const int32_t* inputs, int32_t* outputs) {
  (void)context, (void)node, (void)input_count;
  outputs[0] = TARE_FLOAT64;
  return inputs[1] == TARE_INT64 ? NULL : "expected a count of type int64";
}

static const char* output_shapes(void* context, const tare_node* node, uint64_t input_count,
                                 const tare_operand* inputs, tare_operand* outputs) {
  (void)context, (void)node, (void)input_count;
  outputs[0].shape[0] = *(const int64_t*)inputs[1].data;
  return inputs[0].rank == 1 && outputs[0].shape[0] <= inputs[0].shape[0] ? NULL : "x is too short";
}

static const char* refusal(void* context, const tare_node* node, uint64_t input_count,
                           const int32_t* types) {
  (void)node, (void)input_count;
  return types[0] == TARE_FLOAT32 ? NULL : context;
}

static const char* create(void* context, const tare_node* node, void** state) {
  (void)context;
  if (node->opset != 2 || node->attribute_count != 1 ||
      strcmp(node->attributes[0].name, "scale") != 0) {
    return "expected version 2, with the attribute 'scale'";
  }
  *state = malloc(sizeof(float));
  if (*state == NULL) {
    return "out of memory";
  }
  *(float*)*state = node->attributes[0].floats[0];
  return NULL;
}

static uint64_t scratch_bytes(void* state, uint64_t input_count, const tare_operand* inputs) {
  (void)state, (void)input_count;
  return (uint64_t)inputs[0].shape[0] * sizeof(double);
}

static const char* run(void* scale, const tare_kernel_call* call) {
  const float* x = call->inputs[0].data;
  double* scaled = call->scratch;
  for (int64_t index = 0; index < call->inputs[0].shape[0]; ++index) {
    scaled[index] = x[index] * *(const float*)scale;
  }
  memcpy(call->outputs[0].data, scaled, (size_t)call->outputs[0].shape[0] * sizeof(double));
  return NULL;
}

const tare_operator* tare_plugin_operator(uint32_t index) {
  if (index > 0) {
    return NULL;
  }
  return FENCED(tare_operator, .abi_version = TARE_ABI_VERSION, .op = "com.example.Head",
                .since = 2, .required_inputs = 2, .optional_inputs = 1, .outputs = 1,
                .shape_inputs = 2, .output_types = output_types, .output_shapes = output_shapes);
}

const tare_kernel* tare_plugin_kernel(uint32_t index) {
  if (index > 0) {
    return NULL;
  }
  return FENCED(tare_kernel, .abi_version = TARE_ABI_VERSION, .op = "com.example.Head",
                .name = "frozen", .device = TARE_ON_CPU, .priority = 50,
                .context = "takes only float32", .run = run, .refusal = refusal, .create = create,
                .destroy = free, .scratch_bytes = scratch_bytes);
}
