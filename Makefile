PYTHON ?= python3
BIN := .venv/bin
ZOO ?= zoo

.PHONY: install demo starter package bench time-to-dice gpu-check study study-cpu test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-warn-conflicts --constraint constraints.txt --editable '.[dev,label]'
	$(BIN)/pip install --quiet --no-deps --constraint constraints.txt monailabel
	touch $@

demo: install
	$(BIN)/fewlabel demo

STARTER ?= knee atrium
bundle_of_knee := bundles/eranet_meniscus
bundle_of_atrium := bundles/stamp_left_atrium

starter: $(addprefix starter-,$(STARTER))

# Trains in build/, where it can be interrupted and continued, and then replaces the shipped starter.
starter-%: install
	$(BIN)/python -m monai.bundle run training --output_dir build/$* $(OPTIONS) \
		--config_file "['$(bundle_of_$*)/configs/train.yaml','$(bundle_of_$*)/configs/starter.yaml']"
	cd build/$* && cp -r configs models metrics.json run.json LICENSE ../../$(bundle_of_$*)/starters/$*/
	rm -r build/$*

package: install
	$(BIN)/fewlabel package "$(RUN)" --output_dir "$(ZOO)"

bench: install
	$(BIN)/python -m tests.benchmarks $(OPTIONS)

# Ours beside nnU-Net and PyMIC; docs/other-tools.md says what DATA and PEERS hold.
time-to-dice: install
	$(BIN)/python -m tests.benchmarks.time_to_dice $(if $(DATA),--data "$(DATA)") $(if $(PEERS),--peers "$(PEERS)") $(OPTIONS)

# The most informative first. The table is written after each, so the check may be cut short.
gpu-check: install
	$(BIN)/python -m tests.benchmarks gpu_tests stamp_cold_training eranet_cold_training stamp_step eranet_step \
		--device cuda --output $@.json --data "$(or $(DATA),$(error Give a data set with test labels as DATA=DIR))" $(OPTIONS)

# DATA holds the four data sets of docs/results.md. Each line adds to its table, the most informative first.
compare = $(BIN)/fewlabel compare "$(or $(DATA),$(error Give the folder of the data sets as DATA=DIR))/$(1)" --output_dir "$@/$(1)" $(OPTIONS)
ACDC := --bundle eranet --slice_axis 2
EQUAL_TIME := --methods default,labels_only+docs/equal_time.yaml --against labels_only+equal_time
SHORT := --device cpu --seeds 2

study: install
	$(call compare,la2018) --overlays none --labeled 2,8
	$(call compare,acdc) --overlays none $(ACDC) --labeled 14
	$(call compare,la2018) --overlays none --seeds 1 --labeled 1,4,16
	$(call compare,acdc) --overlays none $(ACDC) --seeds 1 --labeled 2,6
	$(call compare,hippocampus) --overlays none --labeled 2,8
	$(call compare,heart) --overlays none --labeled 1,3
	$(call compare,la2018) --overlays none --seeds 1 --labeled 8,16 --methods paper
	$(call compare,la2018) --overlays none --seeds 1 --labeled 2,8 --methods no_feedback,no_pretraining,no_augmentation
	$(call compare,la2018) --overlays none --seeds 1 --labeled 8 --methods mean_teacher,ua_mt,rlsss,self_training,cutmix_teacher
	$(call compare,la2018) --overlays none --seeds 1 --labeled 24,40,80 --methods default,labels_only

study-cpu: install
	$(call compare,la2018) $(SHORT) --minutes 3 --labeled 2 --methods default,algorithm_1,no_feedback,labels_only
	$(call compare,la2018) $(SHORT) --minutes 3 --labeled 8
	$(call compare,hippocampus) $(SHORT) --minutes 2 --labeled 2,8
	$(call compare,heart) $(SHORT) --minutes 3 --labeled 3
	$(call compare,acdc) --device cpu $(ACDC) --seeds 2 --labeled 2,6,14 $(EQUAL_TIME)

# A process for each core gets more done than one process with several threads.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
