# The environment that every rule names. nestcount.post-deploy.sh installs the package into it.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
