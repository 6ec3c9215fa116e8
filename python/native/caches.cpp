#include "python/native/caches.h"

#include "core/tensor/views.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"

namespace tare::python {
namespace {

/// From an array of [tokens, batch, heads, size] that nothing else has.
void make_cache(HeldCache* cache, nb::handle by_tokens) {
  const Tensor rows = to_tensor(by_tokens, Access::read);
  const Shape& shape = rows.shape();
  std::construct_at(cache, internal::view_as(rows, {shape[1], shape[2], shape[0], shape[3]},
                                             Layout::tokens_first));
}

nb::object cache_by_tokens(const HeldCache& cache) {
  const Shape& shape = cache->shape();
  return to_array(internal::view_as(*cache, {shape[2], shape[0], shape[1], shape[3]}));
}

nb::tuple cache_shape(const HeldCache& cache) {
  const Shape& shape = cache->shape();
  return nb::make_tuple(shape[0], shape[1], shape[2], shape[3]);
}

}  // namespace

void bind_caches(nb::module_& module) {
  nb::class_<HeldCache>(module, "Cache")
      .def("__init__", make_cache)
      .def("by_tokens", cache_by_tokens)
      .def("shape", cache_shape);
}

}  // namespace tare::python
