name: resizelab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch>=2.14=cpu*  # a second version, beside the one that constraints.txt pins
  - cxx-compiler  # Inductor builds its CPU kernels with it
  - numpy
  - scipy
  - pillow
  - py-opencv
  - matplotlib-base
  - pandas
  - jupyterlab
  - ipywidgets
  - anywidget
  - nbclient
  - nbconvert-core
  - cloudpickle
  - psutil
  - platformdirs
  - tqdm
  - distributed
  - pytest
  - hypothesis
  - pip
  - pip:
      - -e .  # the helper package, and ziamath, which conda-forge lacks
