# conda-forge supplies Python; pip installs the dependencies that pyproject.toml lists.
name: fine-tuning-mechanics
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - pip:
      - --editable .[test]
