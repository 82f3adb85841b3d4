"""Pretrained networks, on ONNX Runtime or on PyTorch. Nothing else imports those."""
