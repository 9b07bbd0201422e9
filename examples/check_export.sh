#!/bin/sh
# Checks an export against what PyTorch computed. Save that beside the export:
#
#   np.savez("torch.npz", input=x.numpy(), output=model(x).detach().numpy())
#
# Further arrays, named after inner values of the ONNX model, locate the first node that diverges.
# Usage: check_export.sh model.onnx torch.npz
exec onnxedit compare "$1" --input "$2" --expect "$2" --layers
