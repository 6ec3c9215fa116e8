// The parts of tare._native. Records go to Python as dictionaries, which the package gives types.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace tare::python {

namespace nb = nanobind;

void bind_sessions(nb::module_& module);
void bind_raw_arrays(nb::module_& module);
void bind_caches(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_allocators(nb::module_& module);

/// Takes each field as `"name"_a = value`.
template <typename... Fields>
nb::object record(Fields&&... fields) {
  return nb::handle(&PyDict_Type)(std::forward<Fields>(fields)...);
}

template <typename Items, typename Convert>
nb::list list_of(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) {
    list.append(convert(item));
  }
  return list;
}

}  // namespace tare::python
