# Each target sets up what it needs. ARGS="..." is passed on.
PYTHON ?= python3
BIN := .venv/bin
PINS := -c requirements/pins.txt
GAZEBO_PACKAGES := python=3.11 pip gz-sim9 gz-sim9-python gz-transport14-python gz-msgs11-python mesalib

# A sourced ROS installation must not mix with the wheels, nor one environment's wheels with
# another's: their bootstrapper sets the library path only where it has not run before.
unexport PYTHONPATH AMENT_PREFIX_PATH LD_LIBRARY_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: help venv demo test lint docs tf-env gazebo-env gazebo bench-env bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-12s%s\n", $$1, $$2}' Makefile

venv: .venv/.installed ## Build .venv from pinned versions, with the package in editable mode

demo: venv ## Train in the built-in arena
	$(BIN)/ros-ppo demo $(ARGS)

test: venv ## Run the tests
	$(BIN)/pytest $(ARGS)

lint: venv ## Run ruff and mypy
	$(BIN)/ruff check $(ARGS)
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: venv ## Generate docs/parameters.md from the settings
	$(BIN)/ros-ppo parameters > docs/parameters.md

tf-env: .venv/.tf-installed ## Add the messages of TF and Nav2 to .venv; needs cmake and g++

gazebo-env: .gazebo/.installed ## Build .gazebo with micromamba: Gazebo Ionic, 3 GB

gazebo: gazebo-env venv ## Train in Gazebo
	ROS_PPO_GAZEBO_PYTHON=.gazebo/bin/python $(BIN)/ros-ppo demo --sim gazebo $(ARGS)

bench-env: .venv/.bench-installed ## Add the benchmarks' peers to .venv

bench: bench-env ## Run the benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.installed: setup.py $(addprefix requirements/,pins.txt robot.txt learner.txt)
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10))' || { \
	  echo "error: ros_ppo needs Python 3.10 or later: name one with PYTHON=python3.12" >&2; \
	  exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install $(PINS) -e '.[standalone,test]' mypy ruff types-PyYAML
	touch $@

.venv/.bench-installed: .venv/.installed requirements/bench.txt
	$(BIN)/pip install $(PINS) -r requirements/bench.txt
	touch $@

.venv/.tf-installed: .venv/.installed $(shell find interfaces -type f)
	interfaces/build.sh .venv
	touch $@

.gazebo/bin/python:
	@command -v micromamba >/dev/null || { \
	  echo "error: Gazebo is installed with micromamba, which is not on the PATH: install it first" >&2; \
	  exit 1; }
	micromamba create -y -p "$(CURDIR)/.gazebo" -c conda-forge $(GAZEBO_PACKAGES)

# No pins here: NumPy and protobuf have to stay the builds that Gazebo's bindings came with.
.gazebo/.installed: setup.py requirements/robot.txt | .gazebo/bin/python
	.gazebo/bin/python -m pip install -e '.[ros-wheels]'
	touch $@
