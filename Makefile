PYTHON ?= python3
BIN := .venv/bin
# Container images often set this, and each of the many processes that are started would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint soak constraints

demo: .venv/installed
	$(BIN)/pillsight demo $(ARGS)

# Many tests wait for a simulated belt, so there are more processes than cores. Libraries' idle threads would spin.
test: export OPENBLAS_NUM_THREADS = 1
test: export OPENCV_FOR_THREADS_NUM = 1
test: .venv/installed
	scripts/install-test-tools
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder --max-worker-restart 0 $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/installed
	scripts/install-test-tools
	$(BIN)/pytest -m slow --capture no --override-ini faulthandler_timeout=7200 $(ARGS)

# uv would pin a backports-strenum that pip refuses on Python 3.11 and later.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.10 --no-header --no-annotate \
		--no-emit-package backports-strenum --quiet --output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[desktop,dev]"
	touch $@
