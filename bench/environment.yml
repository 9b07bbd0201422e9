# The exporters that make the corpus, and the peer tools that ./dev bench times.
name: onnxedit-bench
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - torchvision
  - transformers=4.57
  - onnx=1.22
  - onnxruntime=1.24.2=*cpu
  - pip
