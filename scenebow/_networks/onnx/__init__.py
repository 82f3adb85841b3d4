"""DINOv2 and CLIP on a CPU, as ONNX graphs that are built from their weights."""
