"""A model as an ONNX graph, which serves it with no daskrr."""
