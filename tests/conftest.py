import os

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory):
    """The tests start with a cold cache of their own, unless RESIZELAB_CACHE_DIR names one."""
    os.environ.setdefault("RESIZELAB_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    os.environ["JUPYTER_DATA_DIR"] = str(tmp_path_factory.mktemp("jupyter"))  # `resizelab lab` signs notebooks there


@pytest.fixture(scope="module")
def browser():
    import jupyterlab_driver as driver

    if not os.environ.get("CI"):  # in CI a missing browser is a failure
        pytest.importorskip("playwright")
        if not driver.CHROMIUM:
            pytest.skip("no Chromium on PATH: install it, or set CHROMIUM")
    with driver.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    import jupyterlab_driver as driver

    lab = driver.Lab(tmp_path_factory.mktemp("lab"), browser)
    yield lab
    lab.close()
