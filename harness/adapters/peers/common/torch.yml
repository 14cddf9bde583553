# PyPI's torch for Linux cannot be imported without gigabytes of CUDA.
channels: [conda-forge]
dependencies: [python=3.11, pytorch=2.13.0=cpu_generic*, numpy=2.4.6, pip]
