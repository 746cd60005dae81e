# Each target installs what it needs into .venv and .tools.
# Only Python, make and git are assumed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
CORES := $(shell getconf _NPROCESSORS_ONLN)

.PHONY: demo test test-model test-servers soak bench lint

demo: .venv/local.stamp  ## the embedded model fixes a failing test; no key needed
	@scripts/system-packages.sh bwrap rg
	$(BIN)/reins demo --model local

test: lint .tools/mcp.stamp .tools/harbor.stamp  ## lint, types and every test that needs no real model
	@scripts/system-packages.sh bwrap rg chromium
	$(BIN)/pytest -n $(CORES) -q

test-model: .venv/dev.stamp .venv/local.stamp  ## the few tests that run SmolLM2-135M-Instruct
	$(BIN)/pytest -m model -q

test-servers: .venv/dev.stamp .venv/local.stamp  ## Reins against real Ollama and llama-server
	@scripts/system-packages.sh bwrap rg
	scripts/install-servers.sh .tools
	$(BIN)/pytest tests/servers -m servers -q $(ARGS)

soak: .venv/dev.stamp  ## the long form of the abuse tests
	$(BIN)/pytest tests/test_soak.py tests/workspace/test_applying.py --full-soak --timeout 0 -n $(CORES) -q

bench: .venv/dev.stamp  ## Reins beside Claude Code, Codex and pi, against a mock; Linux only
	@scripts/system-packages.sh bwrap rg node npm
	benchmarks/peers/install.sh .tools/peers $(BIN)/uv
	$(BIN)/python benchmarks/peers/bench.py --peers .tools/peers $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Reins needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/dev.stamp: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable . --group dev
	@touch $@

.venv/local.stamp: pyproject.toml | $(BIN)/uv
	@scripts/system-packages.sh libgomp
	$(INSTALL) --editable '.[local]'
	@touch $@

.tools/mcp.stamp:  # real MCP servers for the tests
	@scripts/system-packages.sh node npm
	npm install --prefix .tools --silent --no-audit --no-fund --no-package-lock --ignore-scripts \
		@modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/server-filesystem@2026.8.31
	@touch $@

.tools/harbor.stamp: pyproject.toml | $(BIN)/uv  # Harbor needs a newer Python than Reins does
	$(BIN)/uv venv --quiet --clear --python "$$(scripts/newer-python.sh)" .tools/harbor
	$(BIN)/uv pip install --quiet --python .tools/harbor --editable '.[harbor]'
	@touch $@
