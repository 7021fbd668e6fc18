PYTHON ?= python3
BIN := .venv/bin
RSCLASS := $(BIN)/rsclass

# What each other platform runs: the demo, every command's example, every method, the stored
# models and the faults.
PORTABLE := tests/project/test_platform.py tests/test_staging.py \
	tests/raster/test_jpeg2000.py tests/raster/test_tile_writer.py \
	tests/raster/test_stac.py::test_links_are_signed_and_signed_again_when_they_expire \
	tests/raster/test_products.py::test_a_product_opens_as_it_is_downloaded \
	tests/model/test_model_file.py::test_format_version_1_keeps_its_labels \
	'tests/project/test_docs.py::test_commands_run[README.md]' \
	'tests/project/test_docs.py::test_commands_run[docs/reference.md]'
# Between them, these call every kernel. test-arm names any that they miss.
KERNEL_TESTS := tests/kernels/test_kernels.py tests/methods/test_neighbours.py \
	tests/methods/test_transform.py tests/raster/test_tiff.py tests/methods/test_trees.py \
	tests/methods/test_forest.py::test_a_tree_is_the_librarys_on_the_same_draw \
	tests/methods/test_forest.py::test_trees_of_overlapping_classes_are_bounded \
	'tests/methods/test_svm_fitting.py::test_margins_are_libsvms[shape4-rbf-10-1-yes]' \
	tests/methods/test_mlp_fitting.py::test_weights_and_the_last_epoch_are_the_librarys \
	tests/raster/test_maps.py::test_areas_are_true_hectares \
	tests/series/test_composite.py::test_a_shared_type_and_scale_are_kept_and_others_converted \
	tests/api/test_change.py::test_a_shift_between_the_images_is_no_change \
	tests/api/test_change.py::test_magnitude_normalised_and_report \
	tests/model/test_model_file.py::test_format_version_1_keeps_its_labels \
	tests/methods/test_learners.py::test_hamming_neighbours_include_every_tie \
	'tests/methods/test_learners.py::test_through_the_commands[forest trees=9]' \
	tests/methods/test_rules.py::test_concave_regions_from_a_file_include_their_edges \
	tests/methods/test_clustering.py::test_kmeans_equals_lloyd_from_the_same_start \
	tests/features/test_features.py::test_windows_match_scipy_and_leave_nodata_out \
	tests/api/test_smooth.py::test_the_sieve_follows_the_majority_filter_and_takes_hectares \
	tests/api/test_unmix.py::test_nodata_and_wild_pixels_stay_empty \
	tests/api/test_areas.py::test_zones_that_overlap_and_cross_tiles \
	tests/api/test_polygons.py::test_areas_in_degrees_are_those_of_the_map \
	tests/api/test_polygons.py::test_a_shapefile_is_the_one_that_gdal_writes \
	tests/api/test_change.py::test_magnitude_normalised_and_report
PYTEST := -m pytest -n auto --dist loadgroup

.PHONY: demo test test-windows test-lowest test-newest test-bounds test-arm lint bench docs

demo: .venv/installed
	mkdir -p demo
	$(RSCLASS) train sample_data/olinda.tif -l sample_data/training.geojson -m auto -o demo/olinda.rsc --overwrite
	$(RSCLASS) classify sample_data/olinda.tif --model demo/olinda.rsc -o demo/olinda.tif --quicklook demo/olinda.png --overwrite
	$(RSCLASS) accuracy demo/olinda.tif -l sample_data/validation.geojson --report demo/olinda.html --overwrite
	@echo "Open demo/olinda.png or demo/olinda.html, or drag demo/olinda.tif into QGIS."

test: .venv/installed-dev
	$(BIN)/python $(PYTEST)

# These three make their own Pythons. Windows needs Wine; it and the newest need micromamba.
test-windows:
	PYTHON=$(PYTHON) .ci/windows-python $(PYTEST) -m 'not linux' $(PORTABLE) tests/cli

test-lowest: PORTABLE += tests/report/test_quicklook.py tests/report/test_train_report.py
test-lowest test-newest: test-%:
	folder=$$(PYTHON=$(PYTHON) .ci/environment $*) && "$$folder/python/bin/python" $(PYTEST) $(PORTABLE) tests/kernels

test-bounds: .venv/installed-dev
	RSCLASS_CHECK_BOUNDS=1 $(BIN)/python $(PYTEST) $(PORTABLE) $(KERNEL_TESTS)

# Needs QEMU and micromamba. Compiling under QEMU is too slow for CI.
test-arm: export RSCLASS_CALLS := build/kernel-calls
test-arm: .venv/installed-dev
	rm -rf $(RSCLASS_CALLS)
	PYTHONPATH=tests/kernels $(BIN)/python -m pytest -p replay $(KERNEL_TESTS)
	PYTHON=$(PYTHON) PYTHONPATH=. .ci/arm-python tests/kernels/replay.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# CASES='forest*' runs some of them. Peers that are not installed are skipped.
bench: .venv/installed .venv-peers/installed
	$(BIN)/python -m benchmarks $(CASES)

docs: .venv/installed
	$(BIN)/python docs/make_reference.py > docs/reference.md

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# scikit-learn-intelex exists for x86-64 only.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet exactextract geopandas lightgbm matplotlib odc-stac rasterio scikit-learn spectral 'scikit-learn-intelex; platform_machine == "x86_64" and sys_platform == "linux"'
	touch $@
