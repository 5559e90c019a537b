"""Using trained weights: predictions, ONNX files and reports."""
