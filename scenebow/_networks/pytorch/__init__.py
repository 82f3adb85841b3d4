"""Any timm model, on any device, and its inner layers."""
