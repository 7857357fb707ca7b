# The Python package and its tests. pip builds the package; see python/build_backend.py.
EXTRA_DIST += pyproject.toml python/build_backend.py python/portable_wheel.py \
	python/kernwatt/__init__.py python/kernwatt/__main__.py python/kernwatt/_bench.py \
	python/kernwatt/_installation.py python/kernwatt/_library.py python/kernwatt/_model.py \
	python/kernwatt/_profile.py python/kernwatt/_range.py python/kernwatt/_recording.py \
	python/kernwatt/_run.py python/kernwatt/_store.py python/kernwatt/_tables.py \
	python/kernwatt/_tracer.py python/kernwatt/_training.py python/kernwatt/huggingface.py \
	python/kernwatt/lightning.py python/kernwatt/py.typed \
	tests/python/conftest.py tests/python/fake_gpu.py \
	tests/python/installed.py \
	tests/python/test_callbacks.py tests/python/test_processes.py tests/python/test_profile.py \
	tests/python/test_tables.py
