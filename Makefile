# A thin wrapper around the CMake presets: release, debug, asan, asan-cpu, tsan and dist.
PRESET ?= release
BUILD := $(if $(filter release,$(PRESET)),build,build/$(PRESET))
SETUP := tools/scripts/setup
PYTEST := -m pytest --build=$(BUILD)
MARKS := not slow$(if $(filter asan-cpu,$(PRESET)), and not slow_if_sanitized)
RACE_TESTS := build/tsan/bin/tare_tests --gtest_filter='*Concurrent*:*Thread*'

.PHONY: all command demo test test-races test-arm test-slow lint format docs models benchmark wheel gpu-bundle clean

all:
	@$(SETUP) build test python pjrt $(if $(filter asan%,$(PRESET)),clang)
	cmake --preset $(PRESET) -DTARE_BUILD_TESTS=ON -DTARE_PYTHON=ON \
	  -DPython_EXECUTABLE=$(CURDIR)/build/python/bin/python --log-level=NOTICE
	cmake --build --preset $(PRESET)

# The library and the command alone, which need no test library.
command:
	@$(SETUP) build
	test -f $(BUILD)/build.ninja || cmake --preset $(PRESET) -DTARE_BUILD_TESTS=OFF
	cmake --build --preset $(PRESET) --target tare_command

demo: command
	$(BUILD)/bin/tare run models/shapes models/shapes/picture.png --draw $(BUILD)/demo.png

test: all
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $$(nproc) --progress
	build/python/bin/python $(PYTEST) -m "$(MARKS)" --numprocesses=$$(nproc) --dist=worksteal

test-races:
	@$(SETUP) build test clang
	cmake --preset tsan --log-level=NOTICE
	cmake --build --preset tsan --target tare_tests
	$(RACE_TESTS) --gtest_list_tests | grep -c '^  '  # GoogleTest passes when nothing matches.
	$(RACE_TESTS) --gtest_brief=1

test-arm:
	@$(SETUP) build python arm
	cmake --preset arm --log-level=NOTICE
	cmake --build --preset arm --target tare_command tare_tests tare_benchmarks
	build/arm/emulated/bin/tare_tests --gtest_brief=1 --gtest_filter='Simd/*'
	build/arm/emulated/bin/tare verify models/shapes
	build/python/bin/python -m pytest --build=build/arm/emulated -m "not slow" -n $$(nproc) tests/ops \
	  -k "not in_one_process"  # Under qemu, a process grows by tens of MiB with each session.

test-slow: all models
	@$(SETUP) programs
	build/torch/bin/python $(PYTEST) -m slow
	$(MAKE) test PRESET=asan
	$(MAKE) test-races
	$(MAKE) test-arm
	$(MAKE) lint PRESET=debug

models:
	@$(SETUP) torch
	build/torch/bin/python models/export.py
	build/torch/bin/python models/quantize.py

benchmark: all models
	@$(SETUP) peers programs
	build/torch/bin/python benchmarks/compare.py --tare $(BUILD)/bin/tare
	build/python/bin/python benchmarks/quantized.py --tare $(BUILD)/bin/tare
	build/python/bin/python benchmarks/noise.py --tare $(BUILD)/bin/tare
	build/torch/bin/python benchmarks/plans.py --tare $(BUILD)/bin/tare
	build/torch/bin/python benchmarks/speech.py --tare $(BUILD)/bin/tare
	build/python/bin/python benchmarks/budgets.py --tare $(BUILD)/bin/tare
	build/python/bin/python benchmarks/glue.py --tare $(BUILD)/bin/tare
	build/python/bin/python benchmarks/large_graphs.py --tare $(BUILD)/bin/tare
	build/python/bin/python benchmarks/refusals.py --tare $(BUILD)/bin/tare
	PYTHONPATH=$(BUILD)/package build/python/bin/python benchmarks/python_call.py --tare $(BUILD)/bin/tare
	PYTHONPATH=$(BUILD)/package build/python/bin/python benchmarks/overhead.py --tare $(BUILD)/bin/tare
	PYTHONPATH=$(BUILD)/package build/python/bin/python benchmarks/programs.py
	PYTHONPATH=$(BUILD)/package build/python/bin/python benchmarks/decoder.py

wheel: all
	rm -rf $(BUILD)/wheels
	tools/scripts/make-wheel $(BUILD) $(BUILD)/wheels

gpu-bundle: all
	rm -rf $(BUILD)/gpu-bundle
	tools/scripts/make-gpu-bundle $(BUILD) $(BUILD)/gpu-bundle

lint: all
	@$(SETUP) lint
	tools/scripts/lint $(BUILD)

format:
	@$(SETUP) python lint
	tools/scripts/lint --fix

docs: all
	sed -i '/^| Operator | From opset |/,$$d' docs/operators.md
	$(BUILD)/bin/operator_table >> docs/operators.md

clean:
	rm -rf build
