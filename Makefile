# Each command sets up what it needs in .venv.
# With PYTHON=/path/to/python it uses that environment as it is, and installs nothing.

BUILD ?= build
MESON_OPTIONS ?=
PYTEST_OPTIONS ?=
SOAK_SECONDS ?= 60
JOBS ?= $(shell nproc)
# On a GPU each pytest worker and each of its children has a context. With a few dozen, new ones fail.
TEST_JOBS ?= $(shell echo $$(($(JOBS) < 4 ? $(JOBS) : 4)))

# The newest major CUDA version that the driver takes, or nothing where there is no GPU.
DRIVER_CUDA := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9][0-9]*\).*/\1/p' | head -n 1)
GPU_GROUP := $(if $(DRIVER_CUDA),gpu-cuda$(if $(filter 12,$(DRIVER_CUDA)),12,13))
FRAMEWORK_GROUP := $(or $(GPU_GROUP),no-gpu)
TEST_GROUPS := test $(FRAMEWORK_GROUP)
# With no GPU to run them, one architecture is enough to show that the kernels compile.
ARCHITECTURES := $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),auto,90)

# $(call needs,GROUP...) are the prerequisites that install dependency groups of pyproject.toml.
ifdef PYTHON
needs =
override PYTHON := $(shell $(PYTHON) -c 'import sys; print(sys.executable)')
$(if $(PYTHON),,$(error PYTHON does not name a Python interpreter))
else
needs = $(patsubst %,.venv/installed-%,$(1))
PYTHON := $(CURDIR)/.venv/bin/python
endif

export PATH := $(shell dirname "$(PYTHON)"):$(PATH):/usr/local/cuda/bin
PY := "$(PYTHON)"
# Meson builds the package for the interpreter that runs it.
MESON := $(PY) -m mesonbuild.mesonmain
BUILD_PATH := $(shell realpath -m "$(BUILD)")
IN_BUILD := STREAMPOL_BUILD_DIR="$(BUILD_PATH)" PYTHONPATH="$(BUILD_PATH)/bindings/python$${PYTHONPATH:+:$$PYTHONPATH}"

# $(call configure,TESTS,BENCHMARKS)
configure = $(MESON) setup --reconfigure "$(BUILD)" -Dpython=true -Dtests=$(1) -Dbenchmarks=$(2) \
	-Dgpu_architectures=$(ARCHITECTURES) $(MESON_OPTIONS)
compile = $(MESON) compile -C "$(BUILD)" -j $(JOBS)

# $(call sanitized,NAME,SANITIZERS) runs the C tests in a build of their own. It leaves out what would
# only take time: the CUDA kernels, which the driver double does not run, and the host's other SIMD targets.
define build_sanitized
$(MESON) setup --reconfigure "$(BUILD)-$(1)" -Dtests=true -Db_sanitize=$(2) -Db_lundef=false \
	-Doptimization=0 -Dc_args=-g1 -Dgpu_architectures=90 -Dgpu_kernels=false -Dhost_simd=false $(MESON_OPTIONS)
$(MESON) compile -C "$(BUILD)-$(1)" -j $(JOBS)
endef
define sanitized
$(call build_sanitized,$(1),$(2))
$(MESON) test -C "$(BUILD)-$(1)" --print-errorlogs --timeout-multiplier 4
endef

comma := ,
C_FOLDERS := abi benchmarks bindings examples include kernels libsrc tests
find_sources = find $(C_FOLDERS) -type f -regextype posix-extended -regex '.*\.($(1))'

.NOTPARALLEL:
.PHONY: help demo test test-build test-sanitizers abi-check abi-freeze soak bench bench-compare docs lint wheel sanitize-gpu tools clean

help: ## List these commands
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1:\2/p' Makefile | awk -F: '{ printf "make %-16s %s\n", $$1, $$2 }'
	@echo 'Add PYTHON=/path/to/python to use that environment as it is, in place of .venv.'

demo: $(call needs,build) ## Run, check and time reductions and scopes, on the GPU if there is one (FILE=x.npy)
	$(call configure,false,false)
	$(compile)
	$(IN_BUILD) $(PY) -m streampol demo $(if $(FILE),-- "$(FILE)")

test: test-build test-sanitizers abi-check ## Run the next three

test-build: $(call needs,$(TEST_GROUPS)) ## Run the C and Python tests (PYTEST_OPTIONS="-k name")
	$(call configure,true,false)
	$(compile)
	$(MESON) test -C "$(BUILD)" --print-errorlogs
	$(IN_BUILD) $(PY) -m pytest -n $(TEST_JOBS) --dist loadfile $(PYTEST_OPTIONS)

test-sanitizers: $(call needs,build) ## Run the C tests under ASan, UBSan and TSan
	$(call sanitized,asan,address$(comma)undefined)
	$(call sanitized,tsan,thread)

abi-check: $(call needs,build) ## Compare the library with the baseline of every release
	$(MESON) setup --reconfigure "$(BUILD)-abi" -Ddebug=true -Doptimization=g -Dcuda=disabled -Dhost_simd=false
	$(MESON) compile -C "$(BUILD)-abi" -j $(JOBS)
	$(PY) -B abi/check.py "$(BUILD)-abi/libsrc/libstreampol.so.1"

abi-freeze: $(call needs,test) ## Make the baseline of this version, to release it
	$(call configure,true,false)
	$(compile)
	$(IN_BUILD) $(PY) -B abi/check.py --freeze

soak: $(call needs,build $(GPU_GROUP)) ## Mix every feature in 32 threads and 1000 tasks, from Python and under TSan (SOAK_SECONDS=60)
	$(call configure,true,false)
	$(compile)
	$(IN_BUILD) $(PY) tests/soak/soak.py --seconds $(SOAK_SECONDS)
	$(call build_sanitized,tsan,thread)
	"$(BUILD)-tsan/tests/soak/soak" 30

bench: $(call needs,bench $(GPU_GROUP)) ## Compare with CUB, PyTorch and CuPy, or with NumPy on the host (BENCH="name ...")
	$(call configure,false,true)
	$(compile)
	$(IN_BUILD) $(PY) -m benchmarks.run $(BENCH)

bench-compare: $(call needs,bench $(GPU_GROUP)) ## Compare the cost of a call at two commits (BASE=main, and NEW=HEAD)
	$(if $(BASE),,$(error say which commit to compare with, as in: make bench-compare BASE=main))
	$(PY) -B -m benchmarks.calls.compare "$(BASE)" "$(or $(NEW),HEAD)" $(addprefix --meson-option=,$(MESON_OPTIONS))

# Sphinx imports the package for its docstrings, so the quickest build serves.
# It starts afresh, because a warning about a page that it has cached would not come again.
docs: $(call needs,docs $(FRAMEWORK_GROUP)) ## Build the site in build-docs/html, and fail on any warning
	$(MESON) setup --reconfigure "$(BUILD)-docs" -Dpython=true -Doptimization=0 -Dcuda=disabled -Dhost_simd=false
	$(MESON) compile -C "$(BUILD)-docs" -j $(JOBS)
	PYTHONPATH="$(BUILD_PATH)-docs/bindings/python" $(PY) -B -m sphinx --quiet --fresh-env --fail-on-warning \
		--conf-dir docs --doctree-dir "$(BUILD)-docs/doctrees" . "$(BUILD)-docs/html"
	@echo "Open $(BUILD_PATH)-docs/html/docs/index.html"

lint: $(call needs,lint) ## Run ruff, mypy, clang-format and clang-tidy
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(call find_sources,c|h|cpp|hpp|cu|cuh) -exec clang-format --dry-run --Werror {} +
	$(MESON) setup --reconfigure "$(BUILD)-lint" -Dpython=true -Dtests=true -Dbenchmarks=true $(MESON_OPTIONS)
	$(call find_sources,c|cpp|cu) -exec $(PY) .ci/tidy -j $(JOBS) "$(BUILD)-lint" {} +

# TOOLCHAIN is a conda environment that has what packaging/toolchain.yml lists. By default it is made here.
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
TOOLCHAIN ?= $(BUILD_PATH)-wheel/toolchain
TOOL := $(TOOLCHAIN)/bin/$(shell uname -m)-conda-linux-gnu

$(TOOLCHAIN)/bin/nvcc:
	$(if $(CONDA),,$(error make wheel needs micromamba, mamba or conda, to install packaging/toolchain.yml))
	$(CONDA) env create --yes --prefix "$(TOOLCHAIN)" --file packaging/toolchain.yml

wheel: $(call needs,wheel) $(TOOLCHAIN)/bin/nvcc ## Build and audit dist/*.whl: manylinux_2_28, for every GPU and for drivers 12 and 13
	"$(TOOLCHAIN)/bin/nvcc" --version | grep 'release 12\.[89]' || \
		{ echo "The wheel needs CUDA 12.8 or 12.9: an older one lacks sm_120, and 13 does not serve driver 12" >&2; exit 1; }
	rm -f "$(BUILD)-wheel"/*.whl
	PATH="$(TOOLCHAIN)/bin:$$PATH" CC="$(TOOL)-cc" CXX="$(TOOL)-c++" NVCC_PREPEND_FLAGS="-ccbin=$(TOOL)-c++" \
		$(PY) -m build --wheel --no-isolation --outdir "$(BUILD)-wheel" -Cbuild-dir="$(BUILD_PATH)-wheel/meson" \
		-Ccompile-args=-j$(JOBS) -Csetup-args=-Dcuda=enabled -Csetup-args=-Dgpu_architectures=all \
		$(addprefix -Csetup-args=,$(MESON_OPTIONS))
	packaging/finish_wheel "$(BUILD)-wheel"/*.whl dist manylinux_2_28_$$(uname -m)

sanitize-gpu: $(call needs,test $(GPU_GROUP)) ## Run the kernels under compute-sanitizer's memcheck and racecheck
	$(if $(filter auto,$(ARCHITECTURES)),,$(error sanitize-gpu needs a GPU, and nvidia-smi lists none))
	$(call configure,true,false)
	$(compile)
	$(PY) -c 'import cupy'  # Without it the workload would be skipped, and so pass.
	for tool in memcheck racecheck; do \
		$(IN_BUILD) compute-sanitizer --tool $$tool --error-exitcode 1 \
			$(PY) -m pytest --timeout 0 tests/kernels/test_sanitizer.py $(PYTEST_OPTIONS) || exit 1; \
	done

# For CI, whose jobs run side by side and so must not install anything.
tools: $(call needs,$(TEST_GROUPS) lint docs build)

clean: ## Remove the builds and the caches; .venv stays
	rm -rf "$(BUILD)" $(foreach name,abi asan docs lint tsan wheel,"$(BUILD)-$(name)") dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

.venv/ready:
	python3 -m venv .venv
	$(PY) -m pip install --quiet 'pip>=25.1'
	touch $@

.venv/installed-%: pyproject.toml | .venv/ready
	$(PY) -m pip install --quiet --no-compile --group $*
	touch $@
