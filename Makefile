PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Or each process of the tests would translate its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test docs lint lint-page wheel lowest

# Train for about a minute, then rank. A second call finds the run finished, and only ranks.
demo: $(READY)
	$(BIN)/kozyri train quick --out runs/demo --resume
	$(BIN)/kozyri rank runs/demo greedy random

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal

# mypy, grimp and mkdocstrings name a package after its folder, so they look at the clone through a link called kozyri.
LINK = scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && ln -s "$(CURDIR)" "$$scratch/kozyri"

# The manual, into build/site. A broken link, anchor or reference fails it.
docs: $(READY)
	$(LINK) && PYTHONPATH="$$scratch" $(BIN)/mkdocs build

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(LINK) && \
	cd "$$scratch" && "$(CURDIR)/$(BIN)/mypy" --config-file kozyri/pyproject.toml \
		--cache-dir "$(CURDIR)/.mypy_cache" -p kozyri && \
	PYTHONPATH=. "$(CURDIR)/$(BIN)/python" kozyri/.ci/check_imports.py

lint-page:
	npm install --prefix .ci/page --no-package-lock --silent
	.ci/page/node_modules/.bin/tsc --project .ci/page
	cd play/web && ../../.ci/page/node_modules/.bin/biome ci --error-on-warnings

wheel: $(READY)
	$(BIN)/python .ci/check_wheel.py

lowest:
	$(PYTHON) .ci/lowest.py

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev,docs,openspiel]'
	touch $@
